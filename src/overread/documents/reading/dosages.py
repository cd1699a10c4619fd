"""Doses, each bound to its drug, with how often it is taken and whether it is the old or the new one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from overread.documents.reading.texts import Mention, Text
from overread.language.clinical.terms import CONDITIONS, CONTENT, Term
from overread.language.clinical.units import AMOUNTS
from overread.language.quantities import Unit

NEAR = 8
"""Within this many terms of its drug, and in its sentence, a dose is surely that drug's."""
FAR = 45
CHANGES = ("increase", "decrease", "switch")
_KINDS = (*AMOUNTS, "mass/mass", "mass/area")
_TIMES_OF_DAY = ("morning", "noon", "evening")
_PASSED = ("light", "comma", "colon", "determiner", "from", "to", "preposition", "measure")


@dataclass(frozen=True)
class Dosage:
    mention: Mention
    """The amount."""
    drug: Term | None
    sure: bool
    """It stands close enough to its drug to accuse on."""
    per_day: Decimal | None = None
    total: bool = False
    """It is, or may be, a whole day's amount."""
    tablets: Decimal = Decimal(1)
    role: str = ""
    """``old`` or ``new`` in a change of dose, or ``limit``."""
    timing: tuple[Term, ...] = ()
    """The words that say how often and when."""
    day_sum: Decimal | None = None
    """The sum of the morning's and the evening's amounts, where they are given one by one."""

    @property
    def unit(self) -> Unit | None:
        return self.mention.term.figure.unit if self.mention.term.figure else None

    @property
    def amounts(self) -> tuple[Decimal, ...]:
        """Its readings, and a range's upper end."""
        figure = self.mention.term.figure
        return (*figure.numbers, *filter(None, [figure.upper])) if figure else ()

    @property
    def times(self) -> dict[str, Decimal]:
        """The tablets at each time of day, as far as it names any."""
        times = {term.key: Decimal(1) for term in self.timing if term.key in _TIMES_OF_DAY}
        for term in self.timing:
            if "-" in term.key:
                counts = zip((*_TIMES_OF_DAY, "night"), map(Decimal, term.key.split("-")), strict=False)
                times = {time: count for time, count in counts if count}
        return {"evening": times["night"]} if [*times] == ["night"] else times

    @property
    def daily(self) -> set[Decimal]:
        if self.day_sum is not None:
            return {self.day_sum}
        return {amount * self.tablets * self.per_day for amount in self.amounts} if self.per_day else set()


def unlisted_drugs(said: list[Mention], facts: list[Mention]) -> set[str]:
    """Words that the lexicon lacks, but that a record or the place before a dose shows to be drugs."""
    found = set()
    for mention in facts:
        if mention.at == 0 and mention.term.kind == "word" and mention.sentence.section == "medications":
            found.add(mention.term.key)
    for mention in said:
        before = mention.before(3)
        if has_dose_unit(mention.term) and before and before[0].kind == "word" and len(before[0].key) > 4:
            named = any(term.kind == "drug" for term in before + mention.after(2))
            if not named and not before[0].among("verb_endings", ending=True):
                found.add(before[0].key)
    return found


def read_dosages(text: Text, unlisted: set[str]) -> list[Dosage]:
    dosages: list[Dosage] = []
    drug: Mention | None = None
    distance = FAR
    for mention in text.mentions:
        term = mention.term
        distance += 1
        if _is_drug(term, unlisted):
            drug, distance = mention, 0
            continue
        previous = dosages[-1] if dosages else None
        # "How much lisinopril do you take?" "Ten."
        answer = distance <= 3 and len(mention.sentence.terms) == 1 and mention.sentence.turn > 0
        if term.kind != "number" or not (
            answer or has_dose_unit(term) or _is_bare_dose(mention, previous, unlisted)
        ):
            continue
        follower = _drug_after(mention, unlisted)
        leader = drug if drug and distance <= FAR // 2 else None
        adjoins = leader is not None and leader.sentence is mention.sentence and distance <= 1
        taken = previous is not None and leader is not None and previous.drug is leader.term
        linked = any(following.kind == "preposition" for following in mention.after(2))
        owns_next = follower is not None and not _has_own_dose(mention, follower)
        if (
            follower
            and (not adjoins or taken or (linked and owns_next))
            and (owns_next or not leader or taken)
        ):
            dosages.append(_describe(mention, follower, sure=True))
        elif leader:
            close = leader.sentence is mention.sentence and mention.at - leader.at <= NEAR
            dosages.append(_describe(mention, leader.term, sure=close or distance <= (6 if taken else 4)))
            distance = min(distance, 2)
        else:
            dosages.append(_describe(mention, None, sure=False))
    return list(_sum_days(_mark_changes(dosages)))


def _is_drug(term: Term, unlisted: set[str]) -> bool:
    return term.kind == "drug" or (term.kind == "word" and term.key in unlisted)


def has_dose_unit(term: Term) -> bool:
    unit = term.figure.unit if term.figure else None
    return unit is not None and unit.kind in _KINDS and unit.name not in ("kg", "lb", "l")


def _is_bare_dose(mention: Mention, previous: Dosage | None, unlisted: set[str]) -> bool:
    """ "Lisinopril twenty", "go up to forty", "and 500 at night"."""
    figure = mention.term.figure
    following = mention.after(1)
    if figure is None or figure.kind != "number" or figure.unit or figure.value == 1:
        return False
    if 1900 < figure.value < 2100 and figure.value != 2000:  # a year
        return False
    if _drug_after(mention, unlisted) and (following[0].words == ("of",) or figure.spoken):
        return figure.value > 2 and not any(term.key == "tablet" for term in mention.after(2))
    if [term.kind for term in mention.before(1)] == ["from"] and any(map(has_dose_unit, mention.after(2))):
        return True  # "from five to ten milligrams"
    if following and following[0].kind in CONTENT and following[0].kind != "frequency":
        return False
    lead = next(
        (term for term in mention.before(5) if term.kind not in (*_PASSED, "clause", "history")), None
    )
    if lead and _is_drug(lead, unlisted):
        return mention.before(1)[0].kind != "preposition" or mention.before(1)[0].among("dosing_at")
    if previous is None or not 0 < mention.term.start - previous.mention.term.end < 80:
        return bool(lead and lead.key in CHANGES and mention.before(1)[0].kind in ("to", "from"))
    timed = bool(following) and following[0].key in _TIMES_OF_DAY
    changed = lead is previous.mention.term and mention.before(1)[0].kind in ("to", "preposition")
    return timed or changed or bool(lead and lead.kind == "action")


def _drug_after(mention: Mention, unlisted: set[str]) -> Term | None:
    for term in mention.after(4):
        if _is_drug(term, unlisted):
            return term
        if term.kind not in ("preposition", "determiner", "light", "measure"):
            return None
    return None


def _has_own_dose(mention: Mention, drug: Term) -> bool:
    after = mention.after(6)
    return any(has_dose_unit(term) for term in after[after.index(drug) + 1 :][:1])


def _describe(mention: Mention, drug: Term | None, *, sure: bool) -> Dosage:
    after: list[Term] = []
    for term in mention.after(12):
        if has_dose_unit(term) or (term.kind == "drug" and term is not drug) or term.kind in ("but", "or"):
            break
        after.append(term)
    before: list[Term] = []
    for term in mention.before(NEAR):
        if has_dose_unit(term) or (term.kind == "drug" and term is not drug):
            break
        before.append(term)
    timing = [term for term in after if term.kind == "frequency"]
    timing = timing or [term for term in before[:2] if term.kind == "frequency" and not mention.text.entry]
    frequencies = [term.key for term in timing]
    per_day = mention.text.entry.per_day if mention.text.entry else None
    keys = {term.key for term in before + after[:3]}
    return Dosage(
        mention,
        drug,
        sure and not any(term.kind in CONDITIONS for term in mention.before(1)),
        per_day or _per_day(frequencies) or (Decimal(1) if "total" in keys else None),
        total="total" in keys or (frequencies == ["daily"] and not per_day),
        tablets=_tablets(mention, after),
        timing=tuple(timing),
        role="limit" if "limit" in keys else _role(mention, before),
    )


def _per_day(frequencies: list[str]) -> Decimal | None:
    counted = [key for key in frequencies if key[0].isdigit()]
    if counted:
        return sum(map(Decimal, counted[0].split("-")), Decimal(0))
    if times := set(frequencies) & set(_TIMES_OF_DAY):
        return Decimal(len(times))
    if "weekly" in frequencies[:1]:
        return Decimal(1) / 7
    return Decimal(1) if "daily" in frequencies else None


def _tablets(mention: Mention, after: list[Term]) -> Decimal:
    """ "Two tablets of 500 mg", "500 mg, half a tablet", "two 500 mg tablets"."""
    near = [*mention.before(4)[::-1], mention.term, *after[:7]]
    for at, term in enumerate(near):
        if term.key == "tablet":
            for count in near[max(0, at - 2) : at]:
                if (
                    count.kind == "number"
                    and count.figure
                    and not count.figure.unit
                    and 0 < count.figure.value <= 6
                ):
                    return count.figure.value
    return Decimal(1)


def _role(mention: Mention, before: list[Term]) -> str:
    if (before and before[0].kind == "from") or mention.term.stance == "no":
        return "old"
    for term in before:
        if term.kind == "past" or term.key == "stop":
            return "old"
        if term.key in CHANGES:
            # "Increase it by 10 mg" names a step, not a dose.
            return "limit" if before[0].among("by") else "new"
    return "old" if mention.text.entry and mention.term.past else ""


def _mark_changes(dosages: list[Dosage]) -> list[Dosage]:
    """After "from" comes the new dose; and once a drug has a new dose, the others before it are old."""
    marked = list(dosages)
    for at in range(1, len(marked)):
        earlier, later = marked[at - 1], marked[at]
        between = later.mention.before(3)
        if (
            earlier.drug is later.drug
            and earlier.mention.term in between
            and between[0].kind in ("to", "preposition")
        ):
            marked[at - 1], marked[at] = replace(earlier, role="old"), replace(later, role="new")
    newest: dict[str, Dosage] = {}
    for at in reversed(range(len(marked))):
        dosage = marked[at]
        if dosage.drug is None or dosage.role == "limit":
            continue
        successor = newest.get(dosage.drug.key)
        if successor and not dosage.role and successor.amounts != dosage.amounts:
            marked[at] = replace(dosage, role="old")
        elif dosage.role == "new" and dosage.sure:
            newest.setdefault(dosage.drug.key, dosage)
    return marked


def _sum_days(dosages: list[Dosage]) -> Iterator[Dosage]:
    parts: dict[tuple[int, str], list[Dosage]] = {}
    for dosage in dosages:
        if dosage.drug and any(term.key in _TIMES_OF_DAY for term in dosage.mention.around(2)):
            parts.setdefault((id(dosage.mention.sentence), dosage.drug.key), []).append(dosage)
    for dosage in dosages:
        day = parts.get((id(dosage.mention.sentence), dosage.drug.key if dosage.drug else ""), [])
        if 1 < len(day) <= len(_TIMES_OF_DAY) and dosage in day:
            even = len({part.amounts for part in day}) == 1
            total = sum((part.amounts[0] for part in day), Decimal(0))
            yield replace(dosage, day_sum=total, per_day=Decimal(len(day)) if even else None)
        else:
            yield dosage
