"""``negation-reversal``: the note states what the source denies, or denies what it states.

A denial contradicts a statement only if it is at least as wide: "no chest pain" says nothing of a
painful knee, and "no other injuries" nothing of the first one. Against a dialogue a contradiction is
only a lead, unless both sides are plain.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from overread.documents.check import CheckReport, Exhibit
from overread.documents.checks.note.plainness import (
    is_listed_as_denied,
    is_past_tense,
    is_proven,
    is_told_as_present,
    is_told_denial,
    is_unreserved,
)
from overread.documents.checks.note.statements import Statement, statement
from overread.documents.claims import Reading
from overread.documents.reading.terms import CONDITIONS, SIDES
from overread.documents.reading.texts import MAX_COMPARED, SAY, Mention
from overread.documents.terminology.lexicon import groups, listed
from overread.domain.values import Span

FLAG = "negation-reversal"
_MARGIN = 3
"""How much more like the note a contradicting mention must be than any that agrees with it."""
_FRAGMENT = 10
"""Terms of a sentence that is a bare finding, such as "Mild swelling"."""
_LEADING = ("evidence", "sign", "signs", "with", "has", "have", "had", "is", "was")


def check(exhibit: Exhibit, report: CheckReport) -> None:
    reading = exhibit.reading
    statements: dict[str, list[Statement]] = {}
    contradicted: list[tuple[Statement, Mention, bool]] = []
    for mention in reading.said:
        term, found = mention.term, reading.find(mention.term.key)
        if not found or len(found) > MAX_COMPARED or not _is_claim(mention, found):
            continue
        if term.key not in statements:
            statements[term.key] = [statement(fact) for fact in found]
        claim = statement(mention)
        facts = [
            fact for fact in statements[term.key] if bool(fact.mention.term.relative) == bool(term.relative)
        ]
        if complaint := _denied_complaint(claim, facts, reading):
            contradicted.append((claim, complaint, True))
            continue
        contrary = [fact for fact in facts if _contradicts(claim, fact)]
        if not contrary:
            _verify(claim, facts, reading, report)
            continue
        if weighed := _weigh(claim, contrary, facts, reading):
            contradicted.append((claim, *weighed))
    _report(contradicted, report)


def _weigh(
    claim: Statement, contrary: list[Statement], facts: list[Statement], reading: Reading
) -> tuple[Mention, bool] | None:
    """The mention that contradicts the claim and whether it is proof, unless another bears the claim out."""
    term, best = claim.mention.term, max(contrary, key=claim.likeness)
    same = [
        fact for fact in facts if fact.mention.term.stance == term.stance and _about_the_same(claim, fact)
    ]
    if exact := [fact for fact in contrary if same and _is_singled_out(claim, fact, same)]:
        contrary, same = exact, []
    if any(claim.likeness(fact) + _MARGIN > claim.likeness(best) for fact in same):
        return None
    torn = _is_reversed_in_note(claim, reading)
    # A finding that is mentioned once may be over by now.
    present = is_told_as_present(best.mention, reading.find(term.key))
    doubtful = bool(same) or (term.stance == "no" and len(contrary) < 2 and not present and not torn)
    plain = [
        fact
        for fact in contrary
        if not (doubtful and fact.mention.in_long_talk) and is_proven(claim, fact, torn=torn)
    ]
    return max(plain or contrary, key=claim.likeness).mention, bool(plain)


def _is_singled_out(claim: Statement, denial: Statement, same: list[Statement]) -> bool:
    """ "No pain with pronation", in a visit full of pain that is never said of pronation."""
    if claim.mention.term.stance != "yes" or not denial.mention.in_long_talk:
        return False
    shared = claim.keys("site", "word") & denial.keys()
    near = (term for fact in same for term in fact.mention.around(9))
    own = shared - {term.key for term in near if not (term.cue and term.cue.kind == "no")}
    return bool(own) and claim.keys("site", "word") <= denial.context


def _denied_complaint(claim: Statement, facts: list[Statement], reading: Reading) -> Mention | None:
    """The source's word for a complaint that the note both states and, without reserve, denies.

    An exam that finds one spot free of pain does not make "denies knee pain" true.
    """
    term = claim.mention.term
    if (
        term.kind != "finding"
        or term.relative
        or not (is_told_denial(claim.mention) and is_unreserved(claim.mention))
    ):
        return None
    if term.key in listed("findings", "placed") and not claim.keys("site"):
        return None

    def same(other: Statement) -> bool:
        theirs = other.mention.term
        placed = claim.keys("site") <= other.keys("site") and other.keys(*SIDES) <= (
            claim.keys(*SIDES) or other.keys(*SIDES)
        )
        return placed and not (theirs.past or theirs.relative or _is_long_ago(other))

    own = [each for each in _in_note(term.key, reading) if each.mention.term.stance == "yes" and same(each)]
    own = [each for each in own if not is_past_tense(each.mention)]
    told = [fact for fact in facts if same(fact)]
    if not any(claim.keys() <= each.keys() and each.mention.sentence.section != "plan" for each in own):
        return None
    if any(fact.mention.term.stance == "no" and fact.keys() <= claim.keys() for fact in told):
        return None
    # The talk need not say again where the complaint is.
    placeless = [fact for fact in facts if not fact.keys("site") and not fact.mention.term.past]
    unplaced = [] if any(fact.mention.term.stance == "no" for fact in placeless) else placeless
    stated = (fact for fact in told + unplaced if fact.mention.term.stance == "yes")
    return next((fact.mention for fact in stated if fact.mention.by_patient or _is_outright(fact)), None)


def _in_note(key: str, reading: Reading) -> Iterator[Statement]:
    return map(statement, islice((each for each in reading.said if each.term.key == key), MAX_COMPARED))


def _is_reversed_in_note(claim: Statement, reading: Reading) -> bool:
    term = claim.mention.term
    others = (other for other in _in_note(term.key, reading) if _contradicts(claim, other))
    if term.stance == "no":
        return any(not is_past_tense(other.mention) for other in others)
    # "Denies fever" and "fever last week" are both true, and so are "denies swelling" and "mild edema".
    told = term.cue is not None or term.key in listed("findings", "felt")
    return is_listed_as_denied(claim.mention) or (
        told and any(other.keys() == claim.keys() and is_unreserved(other.mention) for other in others)
    )


def _report(contradicted: list[tuple[Statement, Mention, bool]], report: CheckReport) -> None:
    def topic(claim: Statement) -> tuple[str, str, frozenset[str]]:
        return claim.mention.term.key, claim.mention.term.stance, frozenset(claim.keys("site"))

    repeats = Counter(topic(claim) for claim, _, _ in contradicted)
    reported: set[int] = set()
    for claim, fact, plain in sorted(contradicted, key=lambda each: (not each[2], repeats[topic(each[0])])):
        term, span = claim.mention.term, _span(claim)
        if span[0] in reported:  # one reversed word before a list is one fault
            continue
        reported.add(span[0])
        key = "denied-but-stated" if term.stance == "no" else "stated-but-denied"
        evidence = SAY.both(key, what=claim.mention.quote, said=fact.said)
        # What a note insists on was often said in words that this check cannot read.
        insisted = repeats[topic(claim)] > 1 and fact.in_long_talk
        (report.confirm if plain and not insisted else report.lead)(FLAG, span, evidence, fact.excerpt())


def _is_claim(mention: Mention, found: list[Mention]) -> bool:
    term = mention.term
    if term.stance == "open" or term.past:
        return False
    if term.key == "allergy":  # a denied allergy is the allergy check's
        return term.stance == "yes" and all(fact.term.stance == "no" for fact in found)
    if term.kind in CONDITIONS:
        return True
    if term.kind == "drug":
        return _is_about_taking(mention)
    if term.kind != "word" or len(term.key) < 4:
        return False
    # Any other word, when the denial on one side is plainly about that very word.
    ends_item = all(each.kind in ("comma", "and", "or", "present", "absent") for each in mention.after(1))
    return ends_item and all(map(_is_plainly_denied, [mention] if term.stance == "no" else found))


def _is_about_taking(mention: Mention) -> bool:
    return mention.text.entry is not None or any(term.key == "take" for term in mention.before(4))


def _is_plainly_denied(mention: Mention) -> bool:
    cue, following = mention.term.cue, mention.after(1)
    last = not following or following[0].kind not in CONDITIONS | {"word", "site"}
    near = cue is not None and cue.words[0] not in ("not", "nothing", "never") and cue in mention.around(2)
    explicit = mention.text.brief or (cue is not None and cue.kind == "no" and len(mention.term.key) > 6)
    return mention.term.stance == "no" and last and near and explicit


def _verify(claim: Statement, facts: list[Statement], reading: Reading, report: CheckReport) -> None:
    term = claim.mention.term
    if term.kind not in CONDITIONS:
        return
    places = claim.keys("site")
    for other in facts:
        elsewhere = places and other.keys("site") and not places & other.keys("site")
        if other.mention.term.stance not in (term.stance, "open") and not elsewhere:
            return
    for fact in facts:
        theirs = fact.mention.term
        wide_enough = term.stance == "yes" or fact.keys() <= claim.keys()
        if theirs.stance == term.stance and not theirs.past and wide_enough and claim.keys() <= fact.keys():
            evidence = SAY.both("same-stance", what=claim.mention.quote, said=fact.mention.said)
            report.verify(FLAG, _span(claim), evidence, fact.mention.excerpt())
            proven = [detail for detail in claim.details if detail.kind not in ("number", "drug", "allergen")]
            # "Removed the pacemaker" is no pacemaker: every word in front of it must be in the note too.
            unsaid = {
                each.key for each in fact.details if each.kind == "word" and each.end < theirs.end
            } - claim.keys()
            if (
                term.key != "allergy"
                and not unsaid
                and all(_stands_alike(detail.key, detail.stance, fact) for detail in proven)
            ):
                reading.settled.update((each, fact.mention) for each in (term, *proven))
            return


def _stands_alike(key: str, stance: str, fact: Statement) -> bool:
    """A detail is denied with its finding or stated with it, never on its own."""
    return stance == fact.mention.term.stance or any(
        (term.key, term.stance) == (key, stance) for term in fact.details
    )


def _about_the_same(claim: Statement, fact: Statement) -> bool:
    ours, theirs = claim.keys("site"), fact.keys("site")
    if fact.mention.term.stance == "no" and (fact.keys("narrowing") & {"other", "earlier"}) - claim.context:
        return False
    if not ours or claim.mention.term.key not in listed("findings", "placed"):
        return True
    if theirs:
        regions = groups("anatomy", "regions")
        return not {regions.get(site, site) for site in ours}.isdisjoint(
            regions.get(site, site) for site in theirs
        )
    # A pain with no place is the one that the visit is about, which the chest's seldom is.
    return bool(ours & fact.context) or (
        fact.mention.term.stance == "yes" and not ours & {"chest", "abdomen"}
    )


def _contradicts(claim: Statement, fact: Statement) -> bool:
    ours, theirs = claim.mention.term, fact.mention.term
    if theirs.stance in (ours.stance, "open") or theirs.past or theirs.relative != ours.relative:
        return False
    if ours.kind == "drug" and not _is_about_taking(fact.mention):
        return False
    denial, stated = (claim, fact) if ours.stance == "no" else (fact, claim)
    if "recent" in denial.context and ours.kind == "diagnosis":
        return False  # it may be lasting, and quiet of late
    if _is_long_ago(stated) and not _is_about_ever(denial):
        return False
    # What the patient denies, the doctor may still find.
    reported = denial.mention.term.answer or (ours.cue and ours.cue.words[0].startswith("den"))
    if reported and stated.mention.term.words[0] == "edema" != denial.mention.term.words[0]:
        return False
    return _is_outright(stated) and _covers(denial, stated)


def _is_outright(stated: Statement) -> bool:
    """Whether someone is said to have it. In a long visit a finding is also named in passing."""
    mention = stated.mention
    if mention.term.cue or mention.term.answer or mention.text.entry or mention.text.brief:
        return True
    if not mention.sentence.turn and (
        len(mention.sentence.terms) <= _FRAGMENT or is_listed_as_denied(mention)
    ):
        return mention.sentence.section != "plan"
    for term in mention.before(8):
        if term.key == "take" or not listed("grammar", "layout", "having").isdisjoint(term.words):
            return mention.sentence.section != "plan"
        if term.kind in ("clause", "but", "wh"):
            return term.words == ("i",) or mention.term.key == "pain"
    return bool(stated.keys("site")) and bool(mention.sentence.turn)


def _is_long_ago(stated: Statement) -> bool:
    mention = stated.mention
    dated = "ago" in stated.context and not stated.context.isdisjoint(("year", "month"))
    return dated or (
        mention.text.entry is None and any(term.kind == "history" for term in mention.before(14))
    )


def _is_about_ever(denial: Statement) -> bool:
    near = denial.mention.around(8)
    ever = any(
        term.kind == "history" or term.key == "earlier" or term.words[0] in ("never", "nikdy")
        for term in near
    )
    lasting = denial.mention.term.kind != "finding"
    return ever or lasting or denial.mention.text.entry is not None


def _covers(denial: Statement, stated: Statement) -> bool:
    """Whether the denial takes in all that the statement says."""
    key, sites = denial.mention.term.key, denial.keys("site")
    placed = key in listed("findings", "placed")
    # A visit asks about the part that it is about, and its note need not name that again.
    asked = (
        denial.mention.in_long_talk and denial.mention.term.answer and key not in listed("findings", "vague")
    )
    if asked and not stated.keys() and denial.keys() == denial.keys("site", *SIDES):
        return True
    structures = listed("anatomy", "structures") & {term.words[0] for term in denial.details}
    if structures - {term.words[0] for term in stated.mention.around(9)}:
        return False
    if placed and not sites <= stated.keys("site"):
        return False
    brief = stated.mention.text.brief and denial.mention.text.brief
    needed = bool(stated.keys()) if brief else 1 + (key == "pain" or bool(stated.keys()))
    if not sites and key in listed("findings", "vague") and denial.likeness(stated) < needed:
        return False
    if not placed and sites and stated.keys("site") and sites.isdisjoint(stated.context):
        return False
    if not denial.keys(*SIDES) <= stated.keys(*SIDES) | (
        stated.context if not stated.keys(*SIDES) else set()
    ):
        return False
    binding = denial.keys("narrowing", "qualifier", "drug", "allergen", "number") - {"recent"}
    if key in listed("findings", "vague") or not denial.mention.sentence.turn:
        binding |= denial.keys("word")
    return binding <= stated.context


def _span(claim: Statement) -> Span:
    """The finding with its place, and the word that states or denies it."""
    term = claim.mention.term
    parts = [
        term,
        *(each for each in claim.mention.after(3) if each.kind == "site" and each in claim.details),
    ]
    for each in claim.mention.before(5):
        if each in claim.details or each.kind == "history" or each.words[0] in _LEADING:
            parts.append(each)
        elif each.kind not in ("preposition", "any"):
            break
    parts += [each for each in claim.mention.after(2) if each.kind == "present"]
    if term.cue and term.cue in claim.mention.around(14):
        parts.append(term.cue)
    return min(part.start for part in parts), max(part.end for part in parts)
