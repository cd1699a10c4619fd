"""The one comparison of what is typed: figures and units; polarity, certainty, tense and whose it is.

It tells what differs, what the claim adds, and what the evidence says besides. A claim is verified only
if all three are empty, and a contradiction is plain only if nothing else stands beside it.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import ROUND_HALF_DOWN, ROUND_HALF_UP, Decimal, localcontext
from itertools import permutations, product, takewhile
from typing import Literal

from overread.documents.claims import Reading
from overread.documents.reading.statements import Statement
from overread.language.clinical.figures import Figure
from overread.language.clinical.terms import CONTENT, FIGURES, LISTABLE, SIDES, THINGS, Term
from overread.language.clinical.units import Substance, in_unit

Difference = Literal["polarity", "certainty", "person", "tense", "setting"]
_RELATIONS = ("from", "if", "past", "wh")
_ORDERED = FIGURES | {"word"}
_ONGOING = ("take", "continue")
_MAX_OPERANDS = 30
_MAX_SCANNED = 200
_EXACT = Decimal("1e-9")


def states(
    written: Figure, fact: Figure, *, rounding: Decimal = Decimal(0), substance: Substance | None = None
) -> bool:
    """Whether a document's figure is a fair way to write the source's, in whatever unit.

    ``rounding`` is the share of the value that honest rounding may lose. A dose has none.
    """
    if written.kind != fact.kind:
        return written.kind == "number" and fact.kind == "date" and fact.date[0] in written.numbers
    if written.kind == "date":
        return all(ours in (None, theirs) for ours, theirs in zip(written.date, fact.date, strict=True))
    if (written.upper is None) != (fact.upper is None):
        return False
    ends = [(written.numbers, fact.numbers)]
    if written.upper and fact.upper:
        ends.append(((written.upper,), (fact.upper,)))
    return all(
        any(
            rounds_to(exact, said, rounding)
            for value, said in product(theirs, ours)
            for exact in in_unit(value, fact.unit, written.unit, substance)
        )
        for ours, theirs in ends
    )


def rounds_to(exact: Decimal, written: Decimal, rounding: Decimal = Decimal(0)) -> bool:
    """Whether ``written`` is ``exact`` to as many places as it shows. 4.5 is not "4" or "5"."""
    lost = abs(exact - written)
    if lost <= abs(exact) * _EXACT or lost > abs(exact) * rounding:
        return lost <= abs(exact) * _EXACT
    with localcontext(prec=400):
        return any(exact.quantize(written, way) == written for way in (ROUND_HALF_UP, ROUND_HALF_DOWN))


class Figures:
    """Many figures, kept so that asking whether any of them is the one written stays quick."""

    def __init__(self, figures: Iterable[Figure]) -> None:
        self.all = list({replace(figure, span=(0, 0)): None for figure in figures})
        self._numbers = sorted(
            (each for each in self.all if each.kind == "number"), key=lambda each: each.value
        )
        self._others = [each for each in self.all if each.kind != "number" or each.unit or each.value < 1]

    def state(self, written: Figure, rounding: Decimal) -> bool:
        near = []
        for value in written.numbers if written.kind == "number" else ():
            at = bisect_left(self._numbers, value, key=lambda each: each.value)
            near += self._numbers[max(0, at - 2) : at + 2]
        return any(states(written, fact, rounding=rounding) for fact in (*near, *self._others[:_MAX_SCANNED]))


def reckonings(facts: Sequence[Figure]) -> Iterator[Figure]:
    """What a writer may rightly work out from these: totals, means, differences, shares, durations."""
    amounts = [fact for fact in facts if fact.kind == "number"][:_MAX_OPERANDS]
    values = [fact.value for fact in amounts]
    total = sum(values, Decimal(0))
    results = (
        [total, total / len(values), *(100 * value / total for value in values)]
        if total and values[1:]
        else []
    )
    for one, other in permutations(values, 2):
        results += [one + other, one - other, one * other]
        results += [one / other, 100 * one / other, 100 * abs(one - other) / other] if other else []
        results += [100 * one / (one + other)] if one + other else []
    days = [day for fact in facts[:_MAX_OPERANDS] if (day := _day(fact))]
    for first, last in permutations(days, 2):
        span = (last - first).days
        results += map(Decimal, (span, span + 1, span // 7, int(span / 30.44), int(span / 365.25)))
    return (Figure("number", (0, 0), (value,)) for value in set(results) if value > 0)


def _day(figure: Figure) -> date | None:
    try:
        return date(*(part or 0 for part in figure.date))
    except ValueError:
        return None


@dataclass(frozen=True)
class Comparison:
    claim: Statement
    fact: Statement
    differs: Difference | None
    lacking: list[Term]
    """What the claim says and this evidence does not."""
    leftover: list[Term]
    """What the evidence says of it besides."""

    @property
    def agrees(self) -> bool:
        return not (self.differs or self.lacking or self.leftover)


def compare(claim: Statement, fact: Statement, reading: Reading) -> Comparison:
    evidence = [*fact.asked, *fact.near, *fact.reply]
    theirs = {term: at for at, term in enumerate(evidence)}
    lacking, position = [], -1
    for term in _meaningful(claim.near, claim):
        if term in reading.settled or term is claim.term or _is_implied(term, claim, fact):
            continue
        twins = [each for each in evidence if same(term, each) and _stand_alike(term, claim, each, fact)]
        # "Pulse 80, pressure 120" has the words of "pulse 120, pressure 80".
        twins = [each for each in twins if term.kind not in _ORDERED or theirs[each] > position]
        if not twins:
            lacking.append(term)
        elif term.kind in _ORDERED:
            position = theirs[twins[0]]
    if _link(claim) not in (None, _link(fact)):
        lacking.append(claim.term)
    return Comparison(claim, fact, difference(claim, fact), lacking, leftover(claim, fact, reading))


def difference(claim: Statement, fact: Statement) -> Difference | None:
    ours, theirs = claim.term, fact.term
    in_the_family = ours.relative == "family" and bool(theirs.relative) and ours.stance == "yes"
    if (ours.relative != theirs.relative and not in_the_family) or _is_of_the_speaker(fact):
        return "person"
    if ours.stance != theirs.stance:
        return "certainty" if "open" in (ours.stance, theirs.stance) else "polarity"
    if ours.stance == "open" and not (ours.hedge and theirs.hedge):
        return "certainty"  # a question claims nothing
    dated = ours.stance != "no" or theirs.past
    if (dated and fact.is_past and not (claim.is_past or claim.is_history)) or (
        ours.past and not fact.is_past
    ):
        return "tense"
    if ours.kind in ("drug", "allergen") and is_about_allergy(claim) != is_about_allergy(fact):
        return "setting"
    foreseen = ours.kind not in ("drug", "allergen") and claim.is_planned != fact.is_planned
    return "setting" if foreseen else None


def leftover(claim: Statement, fact: Statement, reading: Reading) -> list[Term]:
    """The words that bear on the evidence and that the claim does not account for."""
    ours = [*claim.mention.around(200), *claim.mention.sentence.lead]
    own = {*fact.item.own, *fact.item.more, *fact.mention.sentence.lead}
    left = []
    for term in _meaningful([*fact.asked, *fact.near, *fact.reply], fact):
        if term is fact.term or term in reading.explained or _goes_without_saying(term, claim, fact):
            continue
        binding = term.limits or (term in own and not (term.kind in THINGS and fact.term.stance == "yes"))
        if not any(same(each, term) for each in (claim.near if binding else ours)) and (
            binding or term in own or term.key not in reading.written
        ):
            left.append(term)
    return left


def same(ours: Term, theirs: Term) -> bool:
    if ours.figure and theirs.figure:
        return states(ours.figure, theirs.figure) and bool(ours.figure.unit) <= bool(theirs.figure.unit)
    if ours.key or theirs.key:
        return ours.key == theirs.key or {ours.key, theirs.key} in ({"1", "daily"}, {*_ONGOING})
    denying = {ours.kind, theirs.kind} <= {"no", "absent"}
    return ours.words == theirs.words or denying or ours.kind == theirs.kind == "past"


def is_about_allergy(statement: Statement) -> bool:
    """The sulfa of "allergic to latex and sulfa" is. That of "to latex, and I take sulfa" is not."""
    mention = statement.mention
    listing = takewhile(lambda term: term.kind not in ("action", "clause"), mention.before(20))
    terms = (*listing, *statement.item.own, *statement.asked)
    return mention.sentence.section == "allergies" or any(term.key == "allergy" for term in terms)


def _meaningful(terms: Sequence[Term], statement: Statement) -> Iterator[Term]:
    """All but the words that only hold a sentence together, and those that its stance already stands for."""
    cues = {term.cue for term in statement.mention.around(200) if term.stance == "no"}
    denied, replied = statement.term.stance == "no", set(statement.reply)
    for term, following in zip(terms, [*terms[1:], None], strict=True):
        if term.answers and (statement.term.answer or term not in replied):
            meaningful = False
        elif term.kind in ("no", "absent"):
            meaningful = term not in cues and not (denied and (term in replied or term.among("answering")))
        elif term.among("affirming"):
            meaningful = denied
        elif term in replied and term.among("assenting"):
            meaningful = False
        elif term.kind in ("preposition", "to"):
            meaningful = bool(following and following.figure) and term.among("bounding")
        elif term.kind in ("but", "with"):  # what it leads to counts by itself
            meaningful = term.among("conditional") or term.among("causing") or (denied and term in replied)
        else:
            meaningful = term.kind in CONTENT or term.kind in _RELATIONS or term.among("weighty")
        if meaningful:
            yield term


def _stand_alike(ours: Term, claim: Statement, theirs: Term, fact: Statement) -> bool:
    """A word shares the stance of its statement on both sides, or has the same one of its own."""
    goes_along = ours.stance == claim.term.stance and (
        theirs.stance == fact.term.stance or theirs in fact.asked
    )
    return goes_along or ours.stance == theirs.stance or ours.kind not in CONTENT - {"site"}


def _link(statement: Statement) -> str | None:
    """The thing that it is tied to as its cause, since "A due to B" has the words of "B due to A"."""
    after = [term for term in statement.item.own if term.start > statement.term.start]
    tied = [at for at, term in enumerate(after) if term.among("causing")]
    return next((term.key for term in after[tied[0] :] if term.kind in CONTENT), "") if tied else None


def _is_implied(term: Term, claim: Statement, fact: Statement) -> bool:
    """Whether the source says by other means what the claim's word does."""
    if term.key in _ONGOING:
        on = any(each.among("being_on") for each in fact.mention.before(3))
        return on or fact.mention.sentence.section == "medications"
    return term.kind == "relative" or (term.key == "allergy" and is_about_allergy(fact))


def _goes_without_saying(term: Term, claim: Statement, fact: Statement) -> bool:
    """A statement stays true without its place or its degree. A denial does not."""
    if term.kind == "relative":
        return bool(fact.term.relative)
    if term.key == "allergy":
        return is_about_allergy(claim)
    if term.key in (*_ONGOING, "start", "medication") or term.among("resolving"):
        return fact.term.kind == "drug"
    wider = fact.term.stance == "yes" and fact.term.kind in ("finding", "diagnosis")
    named = term.kind in SIDES | {"site", "qualifier"} or term.among("placing") or term.among("tests")
    return wider and named and term in fact.item.own and not term.among("unlike")


def _is_of_the_speaker(fact: Statement) -> bool:
    """ "I have asthma too", said by the doctor or by a companion."""
    mention = fact.mention
    if (
        not mention.sentence.speaker
        or mention.by_patient
        or fact.term.relative
        or fact.term.kind not in THINGS
    ):
        return False
    before = mention.before(6)
    person = next((at for at, term in enumerate(before) if term.among("persons")), None)
    if person is None or not before[person].among("first_person"):
        return False
    owned = [term for term in before[: person + 1] if term.kind not in LISTABLE | SIDES]
    return fact.term.stance == "yes" and all(
        term.among("owning") or term.kind == "clause" or term.among("filling") for term in owned
    )
