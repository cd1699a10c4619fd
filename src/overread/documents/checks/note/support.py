"""Which sentences of the note the source supports so closely that nobody need read them again.

It runs after the other checks and raises no flag. A sentence is accounted for if it repeats a run of
the source's words, or if it is a list of findings and medicines that were each verified. Either way
every word must match in stance, person and time. In doubt it stays silent, and a person reads on.
"""

from itertools import pairwise

from overread.documents.check import CheckReport, Exhibit
from overread.documents.checks.note.statements import statement
from overread.documents.claims import Reading
from overread.documents.reading.terms import CONDITIONS, CONTENT, Sentence, Term
from overread.documents.reading.texts import MAX_COMPARED, Mention
from overread.documents.terminology.lexicon import listed

_RELATIONS = ("with", "from", "if", "past", "but")
_UNFINISHED = (
    "light",
    "determiner",
    "preposition",
    "with",
    "to",
    "from",
    "and",
    "or",
    "clause",
    "wh",
    "history",
)
_LONGEST_RUN = 80


def check(exhibit: Exhibit, report: CheckReport) -> None:
    reading = exhibit.reading
    either = _either_or(reading)
    supported = [
        sentence
        for sentence in reading.document.sentences
        if either.isdisjoint(term.key for term in sentence.terms) and _is_supported(sentence, reading)
    ]
    for sentence in supported:
        report.account_for(sentence.span)


def _either_or(reading: Reading) -> set[str]:
    """The words of conditions such as "embolism and thrombosis": in a classification, "and" means either."""
    recorded = (text for text in reading.sources if text.entry and text.entry.kind == "Condition")
    joined = (
        each
        for text in recorded
        for each in text.sentences
        if any(term.kind in ("and", "or") for term in each.terms)
    )
    return {term.key for sentence in joined for term in sentence.terms if term.kind in CONTENT}


def _is_supported(sentence: Sentence, reading: Reading) -> bool:
    terms = sentence.terms
    claims = [
        Mention(reading.document, sentence, at, term) for at, term in enumerate(terms) if term.kind in CONTENT
    ]
    if not claims or sentence.question or (terms[-1].kind in _UNFINISHED and not _is_weighty(terms[-1])):
        return False
    # A denial that denies none of the words here is about something that was not read.
    if any(
        term.kind in ("no", "absent") and not any(claim.term.cue is term for claim in claims)
        for term in terms
    ):
        return False
    return _is_verified_list(claims, reading) or _repeats_source(claims, reading)


def _is_weighty(term: Term) -> bool:
    return term.kind == "light" and " ".join(term.words) in listed("grammar", "layout", "weighty")


def _claims_something(term: Term) -> bool:
    return term.kind in CONTENT or term.kind in (*_RELATIONS, "wh") or _is_weighty(term)


def _is_verified_list(claims: list[Mention], reading: Reading) -> bool:
    sentence = claims[0].sentence
    verified = {claim.term: fact for claim in claims if (fact := reading.settled.get(claim.term))}
    for claim in claims:
        unverified = claim.term.kind == "drug" and claim.term not in verified
        if unverified and not _is_about_allergy(claim) and (fact := _taken(claim, reading)):
            verified[claim.term] = fact
    if not all(_fits(claim, verified[claim.term]) for claim in claims if claim.term in verified):
        return False
    for term in sentence.terms:
        if term in verified:
            continue
        if term.kind == "action":
            drugs = [fact for drug, fact in verified.items() if drug.kind == "drug"]
            if not drugs or term.stance != "yes" or not all(_bears_out(term, fact) for fact in drugs):
                return False
        elif _claims_something(term) and not _is_echoed(term, sentence, list(verified.values())):
            return False
    return bool(verified)


def _is_echoed(term: Term, sentence: Sentence, facts: list[Mention]) -> bool:
    """A word left over, such as "for 7 days", that the one supporting sentence has in the same place."""
    if len({fact.sentence for fact in facts}) != 1:
        return False
    theirs = facts[0].sentence.terms[:_LONGEST_RUN]
    if sum(each.kind == "drug" for each in theirs) != 1:
        return False
    at = sentence.terms.index(term)
    pairs = {
        (one.key or one.words, other.key or other.words)
        for one, other in pairwise(theirs)
        if one.stance == other.stance == "yes"
    }
    ours = [each.key or each.words for each in sentence.terms[max(0, at - 1) : at + 2]]
    found = [pair in pairs for pair in pairwise(ours)]
    return term.stance == "yes" and (all(found) if term.kind == "number" else any(found))


def _taken(claim: Mention, reading: Reading) -> Mention | None:
    """The source's word that the patient is on a drug that the note names without a dose."""
    found = reading.find(claim.term.key)[:MAX_COMPARED]
    doubtful = any(
        fact.term.stance == "no"
        or fact.term.past
        or fact.sentence.section == "allergies"
        or any(term.key in ("stop", "allergy", "switch") for term in fact.around(10))
        for fact in found
    )
    if doubtful or claim.term.stance != "yes" or claim.sentence.section == "allergies":
        return None
    given = (fact for fact in found if fact.term.stated)
    return next((fact for fact in given if _is_listed(fact) or _actions(fact)), None)


def _is_listed(fact: Mention) -> bool:
    return fact.sentence.section == "medications"


def _actions(fact: Mention) -> set[str]:
    """What the nearest verb in front of a drug does with it."""
    for term in fact.before(10):
        if term.kind == "action":
            return {term.key} | {other.key for other in fact.after(2) if other.kind == "action"}
        if term.words == ("on",):
            return {"take"} | {other.key for other in fact.before(5) if other.kind == "action"}
    return {term.key for term in fact.after(2) if term.kind == "action"}


def _bears_out(action: Term, fact: Mention) -> bool:
    actions = _actions(fact)
    if action.key in ("take", "continue"):
        ongoing = bool(actions & {"take", "continue"}) or (_is_listed(fact) and not actions)
        return ongoing and "stop" not in actions
    return action.key in actions and action.key != "switch"


def _fits(claim: Mention, fact: Mention) -> bool:
    """Whether the source says it of the same person and the same time, and under a like heading."""
    if fact.text is claim.text:  # a code or an exam, verified by other means
        return True
    ours, theirs = claim.term, fact.term
    in_the_family = ours.relative == "family" and bool(theirs.relative) and ours.stance == "yes"
    if ours.relative != theirs.relative and not in_the_family:
        return False
    if (ours.past and not theirs.past) or _of_the_speaker(fact):
        return False
    if _is_about_allergy(claim):
        return _is_about_allergy(fact) or _answers_about_allergy(fact)
    if ours.kind == "drug" and any(term.key in ("stop", "allergy") for term in fact.around(6)):
        return False
    return ours.kind not in ("procedure", "word") or _is_planned(claim) == _is_planned(fact)


def _is_about_allergy(mention: Mention) -> bool:
    return mention.sentence.section == "allergies" or any(
        term.key == "allergy" for term in mention.around(12)
    )


def _answers_about_allergy(fact: Mention) -> bool:
    return any(
        each.term.key == "allergy" for each in fact.text.between(fact.term.start - 80, fact.term.end + 12)
    )


def _of_the_speaker(fact: Mention) -> bool:
    """ "I have asthma too", said by the doctor or by a relative."""
    if not fact.sentence.speaker or fact.by_patient:
        return False
    words = [word for term in fact.before(8)[::-1] for word in term.words]
    own = {("i", verb) for verb in ("have", "had", "am", "'m", "take", "was", "'ve")}
    return "you" not in words[-4:] and (
        any(pair in own for pair in pairwise(words)) or "mam" in words or "my" in words[-3:]
    )


def _is_planned(mention: Mention) -> bool:
    future = listed("grammar", "layout", "future")
    return mention.sentence.section == "plan" or any(term.words[0] in future for term in mention.around(10))


def _repeats_source(claims: list[Mention], reading: Reading) -> bool:
    if len(claims) > _LONGEST_RUN or not (len(claims) > 1 or claims[0].term.kind in CONDITIONS):
        return False
    if any(
        claim.term.kind in ("drug", "allergen")
        and claim.term not in reading.settled
        and not _taken(claim, reading)
        for claim in claims
    ):
        return False
    if any(claim.term.kind in CONDITIONS and _is_disputed(claim, reading) for claim in claims):
        return False
    return any(_is_run(claims, first) for first in reading.find(claims[0].term.key)[:MAX_COMPARED])


def _is_disputed(claim: Mention, reading: Reading) -> bool:
    found = reading.find(claim.term.key)
    return len(found) > MAX_COMPARED or any(
        fact.term.stance not in (claim.term.stance, "open") for fact in found
    )


def _is_run(claims: list[Mention], first: Mention) -> bool:
    """Whether the source, from ``first`` on, has the same content words in the same order and relations."""
    window = enumerate(first.sentence.terms[first.at : first.at + 4 * len(claims) + 8], first.at)
    facts = [Mention(first.text, first.sentence, at, term) for at, term in window if term.kind in CONTENT]
    governing = next((term for term in first.before(3) if term.kind != "determiner"), None)
    if len(facts) < len(claims) or (governing and governing.kind == "word" and first.term.kind in CONDITIONS):
        return False  # "removed the pacemaker"
    for claim, fact in zip(claims, facts, strict=False):
        ours, theirs = claim.term, fact.term
        same = ours.key == theirs.key and ours.stance == theirs.stance != "open" and ours.past == theirs.past
        if not same or _unit(ours) != _unit(theirs) or not _fits(claim, fact):
            return False
        if theirs.stance == "no" and not statement(fact).keys() <= {each.term.key for each in claims}:
            return False
    ours_all = claims[0].sentence.terms
    theirs_all = first.sentence.terms[max(0, first.at - 4) : facts[len(claims) - 1].at + 3]
    spoken = {term.words for term in theirs_all}
    between = first.sentence.terms[first.at : facts[len(claims) - 1].at]
    links = (*_RELATIONS, "preposition", "to")
    return all(
        term.words in spoken for term in ours_all if term.kind in (*links, "wh") or _is_weighty(term)
    ) and all(
        any(term.kind == ours.kind for ours in ours_all)
        for term in between
        if term.kind in (*_RELATIONS, "or")
    )


def _unit(term: Term) -> object:
    return term.quantity and (term.quantity.unit, term.quantity.upper and term.quantity.upper.value)
