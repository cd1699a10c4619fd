"""``negation-reversal``: the note states what the source denies, or denies what it states.

A denial contradicts a statement only if it is at least as wide: "no chest pain" says nothing of a
painful knee. The contradiction is proof only if it is plain, with no word left over on either side.
People take answers back and say a thing in words that no lexicon has, so anything less is a lead.
"""

from collections.abc import Container, Iterator
from itertools import takewhile

from overread.documents.check import CheckReport, Exhibit
from overread.documents.claims import Reading
from overread.documents.comparison import difference, leftover
from overread.documents.reading.statements import Statement
from overread.documents.reading.texts import MAX_COMPARED, SAY, Mention
from overread.domain.values import Span
from overread.language.clinical.lexicon import groups, listed
from overread.language.clinical.terms import CONDITIONS, CONTENT, LISTABLE, PLACES, SIDES, THINGS, Term

FLAG = "negation-reversal"
_MARGIN = 3
"""How much more like the note a contradicting mention must be than any that agrees with it."""
_EXCHANGE = 200
"""Characters around a denial that still belong to its exchange."""


def check(exhibit: Exhibit, report: CheckReport) -> None:
    reading = exhibit.reading
    contradicted: list[tuple[Statement, Statement, bool]] = []
    for claim in map(reading.statement, _claims(reading)):
        facts = [reading.statement(fact) for fact in reading.find(claim.term.key)]
        facts = [fact for fact in facts if fact.term.relative == claim.term.relative]
        opposed = any({claim.term.stance, fact.term.stance} == {"yes", "no"} for fact in facts)
        torn = opposed and _is_torn(claim, reading)
        contrary = [
            fact for fact in facts if _contradicts(claim, fact) or (torn and _is_the_complaint(claim, fact))
        ]
        if not contrary:
            _verify(claim, facts, reading, report)
            continue
        best = max(contrary, key=claim.likeness)
        same = _agreeing(claim, best, facts, torn=torn)
        # A long visit both states and denies a thing, of different places and moments.
        if all(claim.likeness(fact) + _MARGIN <= claim.likeness(best) for fact in same):
            plain = [
                fact for fact in contrary if (torn or not same) and _is_plain(claim, fact, reading, torn=torn)
            ]
            contradicted.append((claim, max(plain, key=claim.likeness, default=best), bool(plain)))
    reported: set[int] = set()
    for claim, fact, proven in sorted(contradicted, key=lambda each: not each[2]):
        span = _span(claim)
        if span[0] not in reported:  # one reversed word before a list is one fault
            reported.add(span[0])
            phrase = "denied-but-stated" if claim.term.stance == "no" else "stated-but-denied"
            evidence = SAY.both(phrase, what=claim.mention.quote, said=fact.mention.said)
            (report.confirm if proven else report.lead)(FLAG, span, evidence, fact.mention.excerpt())


def _claims(reading: Reading) -> Iterator[Mention]:
    for mention in reading.compared:
        term, found = mention.term, reading.find(mention.term.key)
        if not 0 < len(found) <= MAX_COMPARED or term.stance == "open" or term.past:
            continue
        if term.key == "allergy":  # a denied allergy is the allergy check's
            counts = term.stance == "yes" and all(fact.term.stance == "no" for fact in found)
        elif term.kind == "word":  # only where the denial is about that very word
            counts = len(term.key) > 3 and all(
                map(_is_denied_word, [mention] if term.stance == "no" else found)
            )
            counts &= all(
                each.kind in ("comma", "and", "or", "present", "absent") for each in mention.after(1)
            )
        else:
            counts = term.kind in CONDITIONS or (term.kind == "drug" and _is_about_taking(mention))
        if counts:
            yield mention


def _is_about_taking(mention: Mention) -> bool:
    return mention.text.entry is not None or any(term.key == "take" for term in mention.before(4))


def _is_denied_word(mention: Mention) -> bool:
    cue = mention.term.cue
    if (
        mention.term.stance != "no"
        or cue is None
        or cue.among("denying_verbs")
        or cue not in mention.around(2)
    ):
        return False
    if any(term.kind in CONDITIONS and term.cue is cue for term in mention.before(1)):
        return False  # "bez léze šlach" denies the lesion
    last = not any(term.kind in CONDITIONS | {"word", "site"} for term in mention.after(1))
    return last and (mention.text.brief or (cue.kind == "no" and len(mention.term.key) > 6))


def _verify(claim: Statement, facts: list[Statement], reading: Reading, report: CheckReport) -> None:
    if claim.term.kind not in CONDITIONS or not facts:
        return
    if claim.term.stance == "no" and all(fact.term.hedge for fact in facts) and facts[0].mention.text.brief:
        fact = facts[-1].mention
        report.lead(FLAG, _span(claim), SAY.both("other-certainty", said=fact.said), fact.excerpt())
    elif not any(difference(claim, each) == "polarity" and _is_alike(claim, each) for each in facts):
        for each in facts:
            if (
                not difference(claim, each)
                and claim.keys() <= each.keys()
                and not leftover(claim, each, reading)
            ):
                evidence = SAY.both("same-stance", what=claim.mention.quote, said=each.mention.said)
                report.verify(FLAG, _span(claim), evidence, each.mention.excerpt())
                return


def _is_alike(claim: Statement, fact: Statement) -> bool:
    """Whether both may be about the same complaint."""
    ours, theirs = claim.keys("site"), fact.keys("site")
    if fact.term.stance == "no" and (fact.keys("narrowing") & {"other", "earlier"}) - claim.context:
        return False
    if not ours or claim.term.key not in listed("findings", "placed"):
        return True
    if theirs:
        regions = groups("anatomy", "regions")
        return not {regions.get(site, site) for site in ours}.isdisjoint(
            regions.get(site, site) for site in theirs
        )
    # A pain with no place is the one that the visit is about, which the trunk's seldom is.
    return bool(ours & fact.context) or (fact.term.stance == "yes" and not ours & listed("anatomy", "trunk"))


def _contradicts(claim: Statement, fact: Statement) -> bool:
    if {claim.term.stance, fact.term.stance} != {"yes", "no"} or fact.term.past:
        return False
    if claim.term.kind == "drug" and not _is_about_taking(fact.mention):
        return False
    denial, stated = (claim, fact) if claim.term.stance == "no" else (fact, claim)
    if "recent" in denial.context and claim.term.kind == "diagnosis":
        return False  # it may be lasting, and quiet of late
    ever = denial.is_history or "earlier" in denial.context or denial.term.kind != "finding"
    long_ago = stated.is_history or (
        "ago" in stated.context and not stated.context.isdisjoint(("year", "month"))
    )
    if long_ago and not (ever or stated.mention.text.entry or denial.mention.text.entry):
        return False
    return stated.is_asserted and _covers(denial, stated)


def _covers(denial: Statement, stated: Statement) -> bool:
    """Whether the denial takes in all that the statement says."""
    key, sites = denial.term.key, denial.keys("site")
    placed, vague = key in listed("findings", "placed"), key in listed("findings", "vague")
    # A visit asks about the part that it is about, and its note need not name that again.
    asked = denial.mention.in_long_talk and denial.term.answer and not vague
    if asked and not stated.keys() and denial.keys() == denial.keys("site", *SIDES):
        return True
    structures = listed("anatomy", "structures") & {term.words[0] for term in denial.details}
    if structures - {term.words[0] for term in stated.mention.around(9)}:
        return False
    if not sites <= stated.keys("site") and (
        placed or (stated.keys("site") and sites.isdisjoint(stated.context))
    ):
        return False
    brief = stated.mention.text.brief and denial.mention.text.brief
    needed = bool(stated.keys()) if brief else 1 + (key == "pain" or bool(stated.keys()))
    if not sites and vague and denial.likeness(stated) < needed:
        return False
    binding = denial.keys("narrowing", "qualifier", "drug", "allergen", "number") - {"recent"}
    if vague or not denial.mention.sentence.turn:
        binding |= denial.keys("word")
    return binding <= stated.context and denial.keys(*SIDES) <= (stated.keys(*SIDES) or stated.context)


def _is_torn(claim: Statement, reading: Reading) -> bool:
    """Whether the note takes the source's part elsewhere, which shows that it has no better knowledge."""
    others = [reading.statement(each) for each in reading.written[claim.term.key][:MAX_COMPARED]]
    opposed = [other for other in others if _contradicts(claim, other)]
    if claim.term.stance == "no":
        return _is_told(claim) and _is_bare(claim, ()) and any(not other.is_past for other in opposed)
    # "Reports fever, chills, or cough" was a denial: a statement lists with "and".
    joint = next(
        (term for term in claim.mention.after(12) if term.kind not in LISTABLE - {"or", "and"}), None
    )
    if joint and joint.kind == "or" and claim.term.kind == "finding" and not claim.is_past:
        return all(term.kind != "word" for term in claim.mention.before(3))
    felt = claim.term.cue is not None or claim.term.key in listed("findings", "felt")
    return (
        felt
        and not claim.is_past
        and any(other.keys() == claim.keys() and _is_bare(other, ()) for other in opposed)
    )


def _is_the_complaint(denial: Statement, fact: Statement) -> bool:
    """Of a complaint that the note both states and denies, the talk need not repeat the side or place."""
    sides = fact.keys(*SIDES) - {"both"} <= (denial.keys(*SIDES) or fact.keys(*SIDES))
    stated = denial.term.stance == "no" and fact.term.stance == "yes" and not fact.term.past
    return stated and sides and _is_alike(denial, fact) and (fact.mention.by_patient or fact.is_asserted)


def _agreeing(
    claim: Statement, contrary: Statement, facts: list[Statement], *, torn: bool
) -> list[Statement]:
    same = [fact for fact in facts if fact.term.stance == claim.term.stance and _is_alike(claim, fact)]
    if claim.term.stance == "no":
        # An exam that finds one spot free of pain does not make "denies knee pain" true.
        return [fact for fact in same if not torn or claim.keys("site") <= fact.keys() <= claim.keys()]
    # "No pain with rotation", in a visit full of pain that is never said of rotation.
    own = claim.keys("site", "word")
    singled_out = own <= contrary.context and own & contrary.keys() - {
        key for fact in same for key in fact.keys("site", "word")
    }
    return [] if singled_out and contrary.mention.in_long_talk else same


def _is_plain(claim: Statement, fact: Statement, reading: Reading, *, torn: bool) -> bool:
    spoken = fact.mention.in_long_talk
    left = [term for term in leftover(claim, fact, reading) if not term.among("tests")]
    replied = [term for term in left if term in fact.reply[:14]]
    if any(term.among("retracting") for term in replied) or difference(claim, fact) == "person":
        return False
    if claim.term.stance == "no":
        hedged = any(term.among("hedging") for term in fact.mention.before(6)) and not fact.term.answer
        objected = any(term.kind in ("no", "absent") for term in replied[:3]) or _only_listens(fact)
        over = (
            fact.is_past and not (torn or fact.term.answer or claim.is_past) and (spoken or _is_dated(fact))
        )
        if hedged or objected or over or not _is_bare(claim, fact.context):
            return False
        # What the patient feels, the doctor need not find.
        return (
            torn
            or not spoken
            or (claim.keys() <= fact.keys() and (_is_told(claim) or not fact.mention.by_patient))
        )
    if _is_granted(fact) or any(term.kind in ("no", "absent") for term in _rest_of_clause(claim)):
        return False
    if claim.term.is_past_tense and not fact.is_past:
        return False  # "Do you smoke?" "No." leaves room for "smoked"
    if torn:
        return True
    narrowed = [
        term
        for term in left
        if term in fact.item.own
        and (
            _confines(term) and term in fact.mention.around(3)
            if spoken
            else term.kind not in PLACES | {"present"}
        )
    ]
    objected = any(term.kind in ("but", "if", "frequency") or term.limits for term in replied)
    if narrowed or objected or _is_hinted_at(fact) or not _is_within_reach(fact):
        return False
    return not spoken or not (_adds_to(claim, fact) or _has_another_witness(claim, fact))


def _is_told(statement: Statement) -> bool:
    """The patient's "denies" or "has no nausea", not the doctor's "no"."""
    cue, felt = statement.term.cue, statement.term.key in listed("findings", "felt")
    told = cue is not None and not listed("grammar", "words", "telling").isdisjoint(cue.words)
    return told or (felt and any(term.among("owning") for term in statement.mention.before(4)))


def _is_bare(denial: Statement, granted: Container[str]) -> bool:
    """Not "today" or "at night", which leave it true of other times, unless the other side says so too."""
    own = (term for term in denial.item.own if term is not denial.term and term.key not in granted)
    narrowed = any(map(_confines, own))
    after = (term for term in denial.item.own if term.start > denial.term.start and term.key not in granted)
    timed = any(term.among("times") for term in denial.mention.around(12))
    return not (narrowed or timed or any(term.kind == "word" for term in after))


def _confines(term: Term) -> bool:
    return term.kind == "frequency" or (term.limits and term.kind in CONTENT)


def _is_dated(fact: Statement) -> bool:
    return any(map(_confines, fact.near))


def _only_listens(stated: Statement) -> bool:
    """ "Any rash" "Yeah" "or hives?" "No." """
    following = stated.mention.text.after(stated.mention.sentence, 2)
    goes_on = len(following) == 2 and len(following[0].terms) == 1 and following[1].terms[0].kind == "or"
    return bool(stated.term.answer) and (
        goes_on or any(term.among("untroubled") for term in following[0].terms[:6])
    )


def _is_granted(denial: Statement) -> bool:
    """ "Anything for your heartburn?" and "any fever with the cough?" ask about something else."""
    leading = [term for term in denial.mention.before(8) if term.kind not in LISTABLE][:2]
    if not leading or not (denial.term.answer or leading[0].kind == "determiner"):
        return False
    troubled = denial.term.kind != "diagnosis" and leading[-1].among("troubles")
    return leading[0].kind == "determiner" or (leading[0].kind in ("with", "but") and not troubled)


def _rest_of_clause(claim: Statement) -> list[Term]:
    """ "Headaches have not been a problem." """
    rest = takewhile(
        lambda term: term.kind not in ("but", "clause", "yes", "comma", "and"), claim.mention.after(6)
    )
    return [
        term
        for term in rest
        if not any(each.cue is term and each.kind in THINGS for each in claim.mention.after(12))
    ]


def _is_hinted_at(denial: Statement) -> bool:
    """Whether the talk goes on to tell of the finding in other words: "No." "Your temp is 102"."""
    return any(
        each.term.words[0] in listed("findings", "hints", denial.term.key)
        and each.term.stance == "yes"
        and not any(term.among("untroubled") for term in each.after(5))
        for each in denial.mention.text.between(denial.term.end, denial.term.end + _EXCHANGE)
    )


def _is_within_reach(denial: Statement) -> bool:
    """Speech does not show where a list ends: "no guarding tender in the flank"."""
    cue, mention = denial.term.cue, denial.mention
    if cue is None or denial.term.answer or not mention.in_long_talk:
        return True
    between = [
        term
        for term in mention.around(20)
        if min(cue.start, denial.term.start) < term.start < max(cue.start, denial.term.start)
    ]
    gap = list(takewhile(lambda term: term.kind not in CONDITIONS, reversed(between)))
    bare = all(term.kind == "site" or term.kind not in CONTENT for term in gap)
    joined = any(term.kind == "or" for term in gap) or (
        bare and any(term.kind in ("or", "comma", "and") for term in (*between, *mention.after(4)))
    )
    words = sum(term.kind in ("word", "action") for term in between)
    return (joined or not any(term.kind in CONDITIONS for term in between)) and words <= (
        not cue.among("denying_verbs")
    )


def _adds_to(claim: Statement, denial: Statement) -> bool:
    """Whether the note knows when, where or how much. That came from somewhere else than the denial."""
    term = denial.term
    heard = {
        each.term.key for each in denial.mention.text.between(term.start - _EXCHANGE, term.end + _EXCHANGE)
    }
    # The part that the visit is about goes unsaid, and what the doctor did not find is there in no degree.
    idle = {"narrowing", *(() if denial.keys("site") else ("site", *SIDES))}
    idle |= set() if denial.mention.by_patient or term.answer else {"qualifier"}
    return any(each.kind not in idle and each.key not in heard for each in claim.details)


def _has_another_witness(claim: Statement, denial: Statement) -> bool:
    """The doctor may find what the patient denies, and the patient feel what the doctor does not find."""
    by_patient = denial.mention.by_patient or bool(denial.term.answer)
    if not by_patient:
        return _is_told(claim) and not any(term.kind in ("no", "absent") for term in denial.reply[:2])
    had = any(term.among("owning") or term.kind == "history" for term in claim.mention.before(30))
    shown = claim.term.cue is not None and claim.term.cue.among("showing")
    return claim.term.key not in listed("findings", "felt") and (shown or not (had or claim.term.cue))


def _span(claim: Statement) -> Span:
    """The finding with its place, and the word that states or denies it."""
    term = claim.term
    parts = [
        term,
        *(each for each in claim.mention.after(3) if each.kind == "site" and each in claim.details),
    ]
    for each in claim.mention.before(5):
        if each in claim.details or each.kind == "history" or (each.among("having") and each.kind != "yes"):
            parts.append(each)
        elif each.kind not in ("preposition", "any"):
            break
    parts += [each for each in claim.mention.after(2) if each.kind == "present"]
    if term.cue and term.cue in claim.mention.around(14):
        parts.append(term.cue)
    return min(part.start for part in parts), max(part.end for part in parts)
