"""Whether a question and its reply in a dialogue mean what they seem to.

A reply counts only in its simplest forms. Listing the ways in which people hedge would never end.
"""

from itertools import dropwhile, takewhile

from overread.assets import terminology
from overread.documents.reading.terms import CONDITIONS, CONTENT, LISTABLE, Term
from overread.documents.reading.texts import Mention
from overread.documents.terminology.lexicon import listed

_REPLY = 14
"""Terms of a reply within which it may take its answer back."""
_QUESTION = 12
"""Terms of a sentence that is short enough to be a question without its mark."""
_EXCHANGE = 200
"""Characters after a denial that still belong to its exchange."""
_DENYING = ("no", "absent")


def is_taken_back(denial: Mention) -> bool:
    """ "No, but it does fall asleep at night." What names another finding takes nothing back."""
    reply = _reply(denial)
    stated = [term for term in reply if term.kind in CONTENT and term.stance != "no"]
    if any(term.kind in CONDITIONS for term in stated[:3]):
        return False
    objects = any(term.kind in ("but", "if") or _is(term, "retracting") for term in reply)
    # "So no fevers?" "A hundred and one yesterday."
    asked = denial.term.cue is not None and len(denial.sentence.terms) <= _QUESTION
    if asked and [term.words[0] for term in reply[:2]] in (["i", "do"], ["i", "have"]):
        return not any(term.kind in _DENYING for term in reply)
    agrees = bool(reply) and _is(reply[0], "assenting")
    return bool(stated) and (objects or (asked and not agrees))


def is_hinted_at(denial: Mention) -> bool:
    """Whether the talk goes on to tell of the finding in other words: "No." "Your temp is 102"."""
    key = denial.term.key
    if key not in terminology("notes/findings")["hints"]:
        return False
    following = denial.text.between(denial.term.end, denial.term.end + _EXCHANGE)
    return any(
        each.term.words[0] in listed("findings", "hints", key)
        and each.term.stance == "yes"
        and not any(_is(term, "untroubled") for term in each.after(5))
        for each in following
    )


def is_granted(asked: Mention) -> bool:
    """ "Does anything help the nausea?" and "anything for heartburn?" ask about something else."""
    leading = list(dropwhile(lambda term: term.kind in LISTABLE, asked.before(8)))
    if not leading:
        return False
    if leading[0].words == ("with",):  # "any pain with the cough?", but not "any problems with cough?"
        return asked.term.kind == "diagnosis" or not any(_is(term, "troubles") for term in leading[1:2])
    setting = any(term.words == ("when",) for term in leading[:2])
    return setting or leading[0].kind == "determiner" or _is(leading[0], "excepting")


def is_partial(denial: Mention) -> bool:
    """ "Any cough at night?" and "no headache right now" leave the other times open."""
    rest = list(dropwhile(lambda term: term.kind in LISTABLE, denial.after(6)))[:2]
    times = listed("grammar", "layout", "times") | listed("grammar", "layout", "occasions")
    told = bool(denial.term.answer) or denial.by_patient
    return told and any(" ".join(term.words) in times for term in rest)


def is_seconded(denial: Mention) -> bool:
    """ "No chest pain." "No." """
    return any(term.kind in _DENYING for term in _reply(denial)[:2])


def is_whole_no(asked: Mention) -> bool:
    """Whether the "no" that answers it stands by itself, or denies a finding."""
    reply = list(dropwhile(lambda term: term.kind not in _DENYING, _reply(asked)))
    if len(reply) < 2 or reply[0].words[0] == "not" != _reply(asked)[0].words[0]:  # "I have not ..."
        return True
    following = reply[1]
    paused = asked.text.text[reply[0].end : following.start].strip(" ")[:1] in (".", ",", "!")
    whole = listed("grammar", "layout", "whole_no")
    return (
        paused
        or following.kind in CONDITIONS | {"site", "comma"}
        or following.words[0] in whole
        or " ".join(word for term in reply[1:3] for word in term.words) in whole
    )


def is_disowned(stated: Mention) -> bool:
    """Whether the reply to it is no plain "yes": it denies, or only lets the other go on."""
    reply = _reply(stated)
    if not reply:
        return False
    own = list(takewhile(lambda term: term.kind not in CONDITIONS and term.kind != "but", reply))
    if not stated.term.answer:
        return any(term.kind in _DENYING for term in own[:3])
    # "Any joint pain" "Yeah" "or fever?" "No."
    rest, final = (stated.text.reply(stated.sentence, later) for later in (1, 2))
    asks_anew = any(term.kind in ("ask", "any", "wh") for term in rest) and rest[0].kind != "or"
    goes_on = len(reply) == 1 and not asks_anew and any(term.kind in _DENYING for term in final[:2])
    denies = any(term.kind in _DENYING or "not" in term.words for term in own)
    return goes_on or denies or _is(reply[0], "listening") or any(_is(term, "untroubled") for term in own)


def _is(term: Term, name: str) -> bool:
    return term.words[0] in listed("grammar", "layout", name)


def _reply(mention: Mention) -> list[Term]:
    """A doctor's last words may be a question without its mark."""
    last = (
        not mention.by_patient
        and len(mention.sentence.terms) <= mention.at + 7
        and mention.text.ends_turn(mention.sentence)
    )
    return mention.text.reply(mention.sentence)[:_REPLY] if mention.term.answer or last else []
