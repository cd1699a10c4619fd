"""``wrong-dose``: an amount, unit or daily total that the source does not give for that drug."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import product, takewhile

from overread.documents.check import CheckReport, Exhibit
from overread.documents.claims import Reading
from overread.documents.comparison import rounds_to
from overread.documents.reading.dosages import CHANGES, NEAR, Dosage, read_dosages, unlisted_drugs
from overread.documents.reading.texts import MAX_COMPARED, SAY
from overread.domain.values import Span
from overread.language.clinical.terms import Term
from overread.language.clinical.units import in_unit

FLAG = "wrong-dose"
MAX_DOSES = 200
"""In the note, and in the source with no drug beside them. The rest is never verified."""
_OF_ONE_DRUG = 30
_EARSHOT = 200
"""Characters after a drug's name within which a figure may be its dose."""
_CUT = 50
"""Characters that a listener's one word takes up, with the speakers' labels."""
_SMALL = 5
"""Up to this, a bare figure counts tablets, days or times."""


def check(exhibit: Exhibit, report: CheckReport) -> None:
    reading = exhibit.reading
    unlisted = unlisted_drugs(reading.said, reading.facts)
    claims = [claim for claim in read_dosages(reading.document, unlisted) if claim.role != "limit"]
    given: dict[str, list[Dosage]] = defaultdict(list)
    loose: list[Dosage] = []
    doubtful = 0
    for fact in (fact for text in reading.sources for fact in read_dosages(text, unlisted)):
        # A dose far from its drug, which the note gives for another, is that other's.
        named = fact.sure and (fact.mention.text.brief or _names_its_drug(fact))
        doubtful += not named
        rivals = claims[:MAX_COMPARED] if not named and doubtful <= MAX_DOSES else []
        owners = [claim.drug for claim in rivals if _agrees(claim, fact)]
        if fact.unit and not fact.sure and len(loose) < MAX_COMPARED:
            loose.append(fact)
        if fact.drug and (not owners or any(drug and drug.key == fact.drug.key for drug in owners)):
            given[fact.drug.key].append(fact)
    for claim in claims[:MAX_DOSES]:
        if claim.drug:
            _judge(claim, claim.drug, given[claim.drug.key][-_OF_ONE_DRUG:], loose, reading, report)


def _names_its_drug(fact: Dosage) -> bool:
    """With no unknown word between them, which could be another drug misheard."""
    if fact.drug is None:
        return False
    start, end = sorted((fact.drug.start, fact.mention.term.start))
    return not any(each.term.kind == "word" for each in fact.mention.text.between(start + 1, end))


def _judge(
    claim: Dosage, drug: Term, facts: list[Dosage], loose: list[Dosage], reading: Reading, report: CheckReport
) -> None:
    span = claim.mention.term.span
    words = {"dose": claim.mention.quote, "drug": reading.document.text[drug.start : drug.end]}
    current = _current(claim, facts)
    agreeing = [fact for fact in current if _agrees(claim, fact)]
    # "That twenty of lisinopril" has the unit that the source gave the same figure before.
    if not any(fact.unit for fact in agreeing) and any(
        fact.unit and fact.sure and set(fact.amounts) & set(claim.amounts) for fact in current
    ):
        agreeing = []
    if agreeing:
        fitting = [fact for fact in agreeing if not _other_frequency(claim, fact)]
        fact = max(fitting or agreeing, key=lambda fact: (fact.sure, fact.per_day is not None))
        excerpt, said = fact.mention.excerpt(), fact.mention.said
        heard = {term.key for term in _heard(drug, reading)}
        # A bare "a day" is what is left when speech recognition loses the "twice".
        counted = {term.key for term in fact.timing} - {"daily"}
        plain = fact.mention.text.brief or bool(counted and {term.key for term in claim.timing} - heard)
        if not fitting and claim.sure and fact.sure and plain:
            wider = span[0], max(term.end for term in [claim.mention.term, *claim.timing])
            report.confirm(FLAG, wider, SAY.both("other-frequency", said=said, **words), excerpt)
        elif fitting and _is_verified(claim, fact, facts):
            evidence = SAY.both("same-dose", said=said, **words)
            report.verify(FLAG, span, evidence, excerpt, scope=_scope(claim, drug))
            _settle(claim, drug, fact, facts, reading)
        return
    rivals = [fact for fact in current if fact.role != "limit" and _comparable(claim, fact)]
    # The same amount may stand in the source too far from any drug to tell whose it is.
    strays = any(_agrees(claim, fact) for fact in loose)
    stray = strays and not any(fact.sure for fact in rivals)
    misread = [fact for fact in rivals or loose if fact.unit and set(fact.amounts) & set(claim.amounts)]
    if (rivals or misread) and not stray and (claim.unit or claim.sure):
        fact = max(misread or rivals, key=lambda fact: (fact.sure, fact.role != "old", fact.unit is not None))
        evidence = SAY.both("other-dose", said=fact.mention.said, **words)
        # The source may name only the new dose, and the note rightly the one before it.
        earlier = claim.role == "old" or claim.mention.sentence.section == "medications"
        unsaid = earlier and not misread and all(rival.role == "new" for rival in rivals)
        certain = claim.sure and (fact.unit is not None or fact.sure) and not unsaid
        if not fact.mention.text.brief and not misread:
            certain = certain and not strays and _is_proven(claim, drug, rivals, facts, reading)
        certain = certain and bool(misread or not _is_worked_out(claim, drug, rivals, reading))
        (report.confirm if certain else report.lead)(FLAG, span, evidence, fact.mention.excerpt())
    elif claim.unit and reading.closed and claim.sure and not facts:
        report.confirm(FLAG, span, SAY.both("dose-not-in-record", **words))
    elif claim.unit and not stray:
        report.lead(FLAG, span, SAY.both("dose-not-in-source", **words))


def _current(claim: Dosage, facts: list[Dosage]) -> list[Dosage]:
    """The doses that the claim must match: a plan cannot rest on the dose that was just changed."""
    actions = {term.key for term in claim.mention.before(6) if term.kind == "action"}
    recorded = any(fact.mention.text.entry for fact in facts)
    planned = (
        claim.role == "new"
        or bool(actions & {"continue", "start"})
        or claim.mention.sentence.section == "plan"
    )
    if claim.role == "old":
        old = [fact for fact in facts if fact.role == "old"]
        stated = claim.mention.before(1)[0].kind == "from" if claim.mention.at else False
        return old if old and stated else facts
    alone = len(claim.mention.text.sentences) <= 3 and not actions
    if (planned or recorded or alone) and not claim.mention.term.past:
        return [fact for fact in facts if fact.role != "old"] or facts
    return facts


def _meet(claim: Dosage, ours: Iterable[Decimal], fact: Dosage, theirs: Iterable[Decimal]) -> bool:
    """Whether any of the note's amounts is one of the source's, each in its own unit."""
    converted = (exact for amount in set(theirs) for exact in in_unit(amount, fact.unit, claim.unit))
    return any(rounds_to(exact, written) for exact, written in product(converted, set(ours)))


def _same_amount(claim: Dosage, fact: Dosage) -> bool:
    ours, theirs = (
        [amount * count for amount in each.amounts for count in (1, each.tablets)] for each in (claim, fact)
    )
    ranges = _is_range(claim) and _is_range(fact)
    return all(
        _meet(claim, part, fact, theirs) for part in ([[end] for end in claim.amounts] if ranges else [ours])
    )


def _is_range(dosage: Dosage) -> bool:
    return bool(dosage.mention.term.figure and dosage.mention.term.figure.upper)


def _same_day(claim: Dosage, fact: Dosage) -> bool:
    return _meet(claim, claim.daily, fact, fact.daily)


def _agrees(claim: Dosage, fact: Dosage) -> bool:
    summed = claim.total or fact.total or claim.day_sum is not None or fact.day_sum is not None
    return _same_amount(claim, fact) or (
        summed and not (claim.times and fact.times) and _same_day(claim, fact)
    )


def _other_frequency(claim: Dosage, fact: Dosage) -> bool:
    differs = bool(claim.daily and fact.daily) and not _same_day(claim, fact)
    moved = bool(claim.times and fact.times) and claim.times.keys().isdisjoint(fact.times)
    return moved or (differs and (claim.per_day != fact.per_day or fact.mention.text.brief))


def _is_proven(
    claim: Dosage, drug: Term, rivals: list[Dosage], facts: list[Dosage], reading: Reading
) -> bool:
    """Whether a long source gives the drug its dose plainly, and the note's figure nowhere."""
    if len({rival.amounts for rival in rivals if not rival.role}) > 1 or any(map(_is_stumble, rivals)):
        return False
    if any(_agrees(claim, fact) for fact in facts):  # as the dose before a change
        return bool(claim.role) and any(rival.mention.term.stance == "yes" for rival in rivals)
    misheard = any(_sounds_like(claim, rival) for rival in rivals)
    if misheard or _may_be_reckoned(claim, rivals) or _is_another_occasion(claim, rivals):
        return False
    doses = {fact.mention.term for fact in facts}
    bare = (term.figure for term in _heard(drug, reading) if term.kind == "number" and term not in doses)
    return claim.amounts[0] <= _SMALL or not any(
        each and not each.unit and each.value in claim.amounts for each in bare
    )


def _is_worked_out(claim: Dosage, drug: Term, rivals: list[Dosage], reading: Reading) -> bool:
    """Whether the source has what it takes to come to another amount: "double that", "two tablets", 1-½-0."""
    lower = all(claim.amounts < rival.amounts for rival in rivals)
    if any(term.among("halving" if lower else "doubling") for term in _heard(drug, reading)):
        return True
    for rival in rivals:
        counts = {rival.tablets, *(() if len(claim.times) > 1 else rival.times.values())} - {Decimal(1)}
        scales = (1,) if rival.unit else (1, Decimal("0.001"))  # "two of the five hundreds" is a gram
        if _meet(
            claim,
            claim.amounts,
            rival,
            [rival.amounts[0] * count * scale for count in counts for scale in scales],
        ):
            return True
    return False


def _may_be_reckoned(claim: Dosage, rivals: list[Dosage]) -> bool:
    """A dose that follows from the one spoken: "double that", the steps of a taper, "875/125 mg"."""
    if claim.role == "new":
        return not any(rival.role == "new" for rival in rivals)
    ranges = (rival.amounts for rival in rivals if _is_range(rival))
    if any(min(ends) <= amount <= max(ends) for ends in ranges for amount in claim.amounts):
        return True
    counted = (
        (rival, term.figure) for rival in rivals for term in rival.mention.before(5) if term.kind == "number"
    )
    if any(
        count and count.value <= _SMALL and count.value * rival.amounts[0] in claim.amounts
        for rival, count in counted
    ):
        return True
    earlier = list(takewhile(lambda term: term.kind != "drug", claim.mention.before(2 * NEAR)))
    spoken = {amount for rival in rivals for amount in rival.amounts}
    follows = any(term.kind == "number" and term.figure and term.figure.value in spoken for term in earlier)
    return follows or (bool(earlier) and earlier[0].words == ("/",))


def _are_all_new(rivals: list[Dosage]) -> bool:
    """Each is the dose after a change, or repeats it."""
    new = {rival.amounts for rival in rivals if rival.role == "new"}
    return all(rival.amounts in new for rival in rivals)


def _sounds_like(claim: Dosage, fact: Dosage) -> bool:
    """Speech recognition takes "fifteen" for "fifty"."""
    low, high = sorted((claim.amounts[0], fact.amounts[0]))
    return 13 <= low <= 19 and high == (low - 10) * 10


def _is_another_occasion(claim: Dosage, rivals: list[Dosage]) -> bool:
    """What the patient took is not what the doctor starts, nor is a new dose the one taken until now."""
    actions = {term.key for term in claim.mention.before(NEAR) if term.kind == "action"}
    if "start" in actions:
        return all(rival.mention.by_patient for rival in rivals)
    until_now = not claim.role and actions <= {"take"} and claim.mention.sentence.section != "plan"
    return until_now and _are_all_new(rivals) and all(rival.amounts > claim.amounts for rival in rivals)


def _is_stumble(fact: Dosage) -> bool:
    """Next to another figure, it may be a part of the dose: "twelve five", "two of the 500 mg"."""
    mention, joining = fact.mention, ("number", "word", "comma", "preposition", "determiner")
    near = (mention.before(4), [] if fact.unit else mention.after(1))
    terms = [term for side in near for term in takewhile(lambda term: term.kind in joining, side)]
    if not mention.at:  # the listener's "okay" may cut a figure in two
        terms += [each.term for each in mention.text.between(mention.term.start - _CUT, mention.term.start)]
    bare = (term.figure for term in terms if term.kind == "number" and term.figure and not term.figure.unit)
    return any(each.value not in fact.amounts for each in bare)


def _heard(drug: Term, reading: Reading) -> Iterator[Term]:
    """What the source says after each mention of the drug, up to the next drug."""
    for mention in reading.find(drug.key)[:MAX_COMPARED]:
        following = (
            each.term for each in mention.text.between(mention.term.end, mention.term.end + _EARSHOT)
        )
        yield from takewhile(lambda term: term.kind != "drug", following)


def _comparable(claim: Dosage, fact: Dosage) -> bool:
    """Milligrams do not contradict millilitres, unless the figure is the same."""
    if claim.unit and fact.unit and claim.unit.kind != fact.unit.kind:
        return bool(set(claim.amounts) & set(fact.amounts))
    return True


def _is_verified(claim: Dosage, fact: Dosage, facts: list[Dosage]) -> bool:
    if not (claim.sure and fact.sure) or fact.role == "limit" or (claim.daily and not fact.daily):
        return False
    if (claim.role == "old") != (fact.role == "old") or claim.tablets not in (1, fact.tablets):
        return False
    if fact.tablets != claim.tablets and not _same_day(claim, fact):
        return False
    if _is_range(claim) != _is_range(fact):
        return False
    rivals = [other for other in facts if other.role == fact.role and not _agrees(claim, other)]
    spoken_unit = (
        fact.unit is not None or claim.unit is None or any(other.unit == claim.unit for other in facts)
    )
    return spoken_unit and not (rivals and fact.day_sum is None)


def _scope(claim: Dosage, drug: Term) -> Span:
    terms = [claim.mention.term, drug, *claim.timing]
    if any(term.kind == "number" for term in claim.mention.before(NEAR) if term.start > drug.start):
        terms.remove(drug)  # another dose stands between them
    return min(term.start for term in terms), max(term.end for term in terms)


def _settle(claim: Dosage, drug: Term, fact: Dosage, facts: list[Dosage], reading: Reading) -> None:
    """Tell the check of whole claims which words of each side say the same in other ways."""
    source = next(iter(fact.mention.text.between(*fact.drug.span)), None) if fact.drug else None
    if source is None or (fact.per_day and not claim.per_day):
        return
    ours, theirs = [claim.mention.term, drug], [fact.mention.term]
    summed = (
        _same_day(claim, fact)
        and not claim.times
        and ((claim.total and claim.per_day != fact.per_day) or fact.day_sum)
    )
    if summed or (
        _same_day(claim, fact) and (claim.times == fact.times or (len(claim.times) > 1 and not fact.times))
    ):
        parts = [each for each in facts if each.day_sum and each.mention.sentence is fact.mention.sentence]
        ours += [*claim.timing, *(term for term in claim.mention.around(4) if term.kind == "measure")]
        theirs += [term for each in (fact, *parts) for term in (each.mention.term, *each.timing)]
        theirs += [term for term in fact.mention.around(4) if term.key in ("total", "tablet")]
    if fact.role == "new":
        near = fact.mention.around(NEAR)
        theirs += [each.mention.term for each in facts if each.role == "old"]
        theirs += [term for term in near if term.key in CHANGES or term.kind == "from"]
    reading.settle(ours, source, theirs)
