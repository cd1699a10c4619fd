"""Whether a note and a dialogue contradict each other so plainly that it proves a reversed negation.

People take an answer back, and say a thing in words that no lexicon has. So the lack of an agreeing
mention is not enough: each side must be of a simple form, and the note must add nothing of its own.
"""

from collections.abc import Container
from itertools import dropwhile, pairwise, takewhile

from overread.documents.checks.note.replies import (
    is_disowned,
    is_granted,
    is_hinted_at,
    is_partial,
    is_seconded,
    is_taken_back,
    is_whole_no,
)
from overread.documents.checks.note.statements import Statement
from overread.documents.reading.terms import CONDITIONS, CONTENT, LISTABLE, SIDES, Term
from overread.documents.reading.texts import Mention
from overread.documents.terminology.lexicon import listed

_PASSAGE = 250
"""Characters on either side of a denial that belong to the same exchange."""
_ITEM_ENDS = ("comma", "colon", "and", "or", "but", "clause", "yes")


def is_proven(claim: Statement, fact: Statement, *, torn: bool) -> bool:
    """``torn``: the note itself takes the source's part elsewhere, so it has no better knowledge."""
    ours, theirs = claim.mention, fact.mention
    if not theirs.in_long_talk:
        return not (ours.term.stance == "yes" and theirs.sentence.turn and is_taken_back(theirs))
    if ours.term.stance == "no":
        return _is_plainly_had(claim, fact)
    if not _is_plain_statement(ours):
        return False
    if torn:
        return not is_granted(theirs)
    if is_taken_back(theirs) or is_hinted_at(theirs) or _may_be_found(ours, theirs):
        return False
    if _may_be_felt(ours, theirs):
        return False
    return _is_plain_denial(theirs) and not _adds_to(ours, theirs)


def is_told_denial(denial: Mention) -> bool:
    """The patient's "denies" or "has no nausea", not the doctor's "no"."""
    term = denial.term
    if term.stance != "no" or term.cue is None:
        return False
    has = any(each.words[0] in ("has", "have") for each in denial.before(4))
    felt = has and term.key in listed("findings", "felt") and term.cue.words != ("without",)
    return felt or not listed("grammar", "layout", "telling").isdisjoint(term.cue.words)


def is_unreserved(denial: Mention, granted: Container[str] = ()) -> bool:
    """Not "today" or "at night", which leave it true of other times, unless those words are ``granted``."""
    rest = takewhile(lambda term: term.kind not in ("comma", "and", "or"), denial.after(6))
    timed = any(" ".join(term.words) in listed("grammar", "layout", "times") for term in denial.around(12))
    # "No change in fatigue", "after treatment, no wheezing", "no history of headaches".
    leading = list(takewhile(lambda term: term is not denial.term.cue, denial.before(3)))
    timed |= any(term.key == "change" for term in leading) or denial.sentence.terms[0].kind == "with"
    timed |= denial.term.kind == "finding" and any(term.kind == "history" for term in leading)
    return not timed and all(
        term.kind in (*SIDES, "site", "preposition", "determiner", "to")
        or term.key in granted
        or (term.kind == "with" and granted)
        for term in rest
    )


def is_told_as_present(fact: Mention, mentions: list[Mention]) -> bool:
    """Answered with yes, named in reply to a question about it, or said in the present tense."""
    if fact.term.cue and not fact.by_patient and not is_past_tense(fact):
        return True
    asked = (each for each in mentions if each.term.stance == "open")
    if fact.by_patient and any(each.sentence.turn == fact.sentence.turn - 1 for each in asked):
        return True
    words = {word for term in fact.before(8) for word in term.words}
    present = not words.isdisjoint(listed("grammar", "layout", "present_tense"))
    return bool(fact.term.answer) or (fact.by_patient and present and "i" in words)


def is_listed_as_denied(claim: Mention) -> bool:
    """ "Reports fever, chills, or cough": a statement lists with "and".

    A warning lists with "or" too, so the list must open its sentence or follow a word that states it.
    """
    listing = CONDITIONS | {"comma", "site", "word"}
    following = next((term for term in claim.after(12) if term.kind not in listing), None)
    joined = any(term.kind in ("comma", "or") for term in claim.after(1))
    if not (joined and following and following.kind == "or" and claim.term.kind == "finding"):
        return False
    if any(
        term.kind in ("if", "no", "absent") or term.words[0].startswith("den") for term in claim.after(30)
    ):
        return False
    opener = next((term for term in claim.before(3) if term.kind not in ("site", "any")), None)
    if opener is None or opener.kind == "colon":
        return not any(term.words[0] in ("is", "are", "was", "were") for term in claim.after(30))
    return opener.kind == "yes" or opener.words[0] in ("has", "experiencing")


def _is_plain_denial(denial: Mention) -> bool:
    """A question answered with no, or a list that holds little but findings between its cue and this one."""
    term, cue = denial.term, denial.term.cue
    owner = next(dropwhile(lambda each: each.kind == "site", denial.before(3)), None)
    if owner and owner.words[0] in ("your", "my"):
        return False  # "any trouble with your asthma?" grants the asthma
    if is_partial(denial):
        return False
    if term.answer or cue is None:
        return not term.answer or (not is_granted(denial) and is_whole_no(denial))
    if cue.words == ("without",) and any(each.kind == "no" and each is not cue for each in denial.before(12)):
        return False  # "I can't walk without pain"
    start, end = sorted((cue.start, term.start))
    between = [each for each in denial.around(20) if start < each.start < end]
    if any(each.kind in CONDITIONS for each in between) and not _is_next_item(denial, between):
        return False
    return sum(each.kind in ("word", "action") for each in between) <= (cue.words[0] != "not")


def _is_next_item(denial: Mention, between: list[Term]) -> bool:
    """Speech does not show where a list ends: "no guarding tender in the flank", "no rash mild edema"."""
    gap = list(takewhile(lambda term: term.kind not in CONDITIONS, reversed(between)))
    if any(term.kind == "or" for term in gap):
        return True
    if any(term.kind in CONTENT - {"site"} for term in gap):
        return False
    to_come = denial.after(4)
    if any(term.kind == "or" for term in between):
        return any(term.kind == "or" for term in to_come[:1])
    return any(term.kind in ("or", "comma", "and") for term in between + to_come)


def _is_plain_statement(claim: Mention) -> bool:
    """Said of the present as a fact, and not near a denial whose reach may be misjudged."""
    before = claim.before(claim.at)
    clause = list(takewhile(lambda term: term.kind not in ("yes", "present", "but"), before))
    if any(term.kind in ("no", "absent") or term.words == ("when",) for term in clause):
        return False
    # "Headaches have not been a problem."
    rest = list(takewhile(lambda term: term.kind not in ("but", "clause", "yes"), claim.after(12)))
    if any(one.kind == "light" and other.kind in ("no", "absent") for one, other in pairwise(rest)):
        return False
    # "Zofran for nausea" and "seek care for fever" need no finding today.
    opener = next((term for term in before if term.kind not in LISTABLE), None)
    if opener and opener.words == ("for",):
        return False
    if not before and claim.text.text.endswith("; ", 0, claim.term.start):  # it may go on with a denial
        return False
    future = listed("grammar", "layout", "future")
    return claim.sentence.section != "plan" and not any(term.words[0] in future for term in before)


def _may_be_found(claim: Mention, denial: Mention) -> bool:
    """What the patient denies, the doctor may still find."""
    examined = any(term.words[0] in ("exam", "examination") for term in denial.around(12))
    if claim.term.key in listed("findings", "felt") or (examined and not denial.term.answer):
        return False
    cue, having = claim.term.cue, listed("grammar", "layout", "having")
    told = any(term.words[0] in having or term.kind == "history" for term in claim.before(claim.at))
    if cue:
        told = cue.words[0] not in listed("grammar", "layout", "showing")
    return not told and (denial.by_patient or bool(denial.term.answer))


def _may_be_felt(claim: Mention, denial: Mention) -> bool:
    """What the doctor does not find today, the patient may still report."""
    cue = claim.term.cue
    reported = cue is not None and not listed("grammar", "layout", "telling").isdisjoint(cue.words)
    return reported and not (denial.by_patient or denial.term.answer or is_seconded(denial))


def _adds_to(claim: Mention, denial: Mention) -> bool:
    """Whether the note knows when, where or how much. That came from somewhere else than the denial."""

    def item(terms: list[Term]) -> list[Term]:
        return list(takewhile(lambda term: term.kind not in _ITEM_ENDS, terms))

    passage = denial.text.between(denial.term.start - _PASSAGE, denial.term.end + _PASSAGE)
    heard = {each.term.key for each in passage}
    if not any(term.kind == "site" for term in denial.around(4)):  # of the part that the visit is about
        heard |= {term.key for term in claim.around(5) if term.kind == "site" or term.kind in SIDES}
    # What the doctor did not find is there in no degree.
    idle = ("narrowing",) if denial.by_patient or denial.term.answer else ("narrowing", "qualifier")
    leading = takewhile(lambda term: term.kind != "with", claim.before(3))
    return any(
        term.kind in CONTENT and term.kind not in idle and term.key not in heard
        for term in item(list(leading)) + item(claim.after(5))
    )


def _is_plainly_had(claim: Statement, fact: Statement) -> bool:
    """A visit names its complaint all the time, and a note rightly denies it of other places and times."""
    ours, theirs = claim.mention.term, fact.mention
    if (
        ours.relative
        or not claim.keys() <= fact.keys()
        or not is_unreserved(claim.mention, fact.context - {""})
    ):
        return False
    if ours.kind == "diagnosis" and any(term.words == ("with",) for term in claim.mention.before(2)):
        return False  # "denies issues with his migraines" grants them
    hedged = any(term.words[0] in listed("grammar", "layout", "hedging") for term in theirs.before(6))
    if is_disowned(theirs) or (hedged and not theirs.term.answer):
        return False
    placeless = ours.key in listed("findings", "placed") and not claim.keys("site")
    if not is_told_denial(claim.mention):  # the doctor's own finding
        return not (placeless or theirs.by_patient or is_past_tense(theirs)) and ours.kind == "finding"
    if placeless and ours.key in listed("findings", "vague"):
        return False
    persons = (word for term in theirs.before(12) for word in term.words[::-1])
    person = next((word for word in persons if word in listed("grammar", "layout", "persons")), None)
    own = listed("grammar", "layout", "first_person")
    return bool(theirs.term.answer) or (person is None or (person in own) == theirs.by_patient)


def is_past_tense(stated: Mention) -> bool:
    clause = [*takewhile(lambda term: term.kind != "clause", stated.before(6))]
    dated = (term for term in stated.after(3) if term.kind != "light")
    past = listed("grammar", "layout", "past_tense")
    return any(not past.isdisjoint(term.words) for term in (*clause, *dated))
