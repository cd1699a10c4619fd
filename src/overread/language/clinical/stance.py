"""Whether each term is stated, denied or left open, and about whom.

A denial runs on through a list and ends at the next clause. A question takes its stance from the
reply. Wherever the grammar cannot tell, the term is left open, and no check builds on it.
"""

from functools import cache
from itertools import dropwhile, takewhile

from overread.assets import terminology
from overread.domain.values import Language
from overread.language.clinical.lexicon import items, listed, words_of
from overread.language.clinical.terms import CONTENT, THINGS, Sentence, Stance, Term

# Speech comes without full stops, so every scope also has a reach, counted in terms.
DENIAL_REACH = 5
DOUBT_REACH = 12
RELATIVE_REACH = 12
PAST_REACH = 5
ANSWER_REACH = 14

_LISTING = ("comma", "and", "or")
_LINKS = ("preposition", "with", "to", "from")


def settle(sentences: list[Sentence], language: Language) -> None:
    dialogue = any(sentence.turn for sentence in sentences)
    for sentence in sentences:
        _deny_forwards(sentence.terms, spoken=dialogue)
        _apply_beside(sentence.terms, language)
        _doubt(sentence.terms, spoken=dialogue)
        _attribute(sentence)
    for index, sentence in enumerate(sentences):
        if dialogue or sentence.question:
            _answer(sentence, sentences[index + 1 : index + 5], language)


def _deny_forwards(terms: list[Term], *, spoken: bool) -> None:
    stating: Term | None = None
    for at, term in enumerate(terms):
        if term.kind == "no" or (term.kind == "absent" and _faces_forwards(terms, at)):
            _deny_after(terms, at, spoken=spoken)
        if term.kind in ("yes", "present"):
            stating = term
        elif term.kind in ("no", "absent", "but", "clause"):
            stating = None
        elif term.kind in CONTENT and term.cue is None and term.stance == "yes":
            term.cue = stating


def _faces_forwards(terms: list[Term], at: int) -> bool:
    """ "Negative Lachman" and "nemá teploty", but not "Lachman negative"."""
    if at and terms[at - 1].among("copulas"):
        return False
    following = next((term for term in terms[at + 1 : at + 5] if term.kind != "light"), None)
    return following is not None and following.kind in CONTENT | {"no", "any", "preposition", "history"}


def _deny_after(terms: list[Term], start: int, *, spoken: bool) -> None:
    cue = terms[start]
    # "I cannot walk without pain" denies no pain.
    clause = takewhile(
        lambda term: term.kind not in ("clause", "comma", "but"), terms[max(0, start - 8) : start][::-1]
    )
    stance: Stance = (
        "open" if cue.among("without") and any(term.among("denying_verbs") for term in clause) else "no"
    )
    idle, denied, last = 0, False, cue
    for at in range(start + 1, len(terms)):
        term = terms[at]
        if _ends_denial(terms, at, denied=denied):
            return
        if term.kind in ("or", "any", "comma") and idle <= DENIAL_REACH:
            stance = "no" if not (spoken and last.kind == "word" and term.kind == "comma") else stance
        elif denied and (term.kind in _LINKS or (term.kind == "determiner" and last.kind == "word")):
            stance = "open"  # "no relief of the pain" denies the relief alone
        elif term.kind == "wh" or (term.kind == "and" and (spoken or not _lists_on(terms, at, last))):
            stance = "open"
        idle = 0 if term.kind in THINGS and idle <= DENIAL_REACH else idle + (spoken or term.kind == "word")
        if term.kind in CONTENT:
            if term.stance == "yes":
                term.stance, term.cue = stance if idle <= DENIAL_REACH else "open", cue
            denied, last = denied or term.kind != "narrowing", term
        if idle > DOUBT_REACH:
            return


def _lists_on(terms: list[Term], at: int, last: Term) -> bool:
    """Whether an "and" joins findings, or the places of one: "wrist and hand pain"."""
    return last.kind in THINGS or [term.kind for term in terms[at - 1 : at + 2]] == ["site", "and", "site"]


def _ends_denial(terms: list[Term], at: int, *, denied: bool) -> bool:
    term = terms[at]
    previous = terms[at - 1].cue
    if denied and previous and previous.words == ("non",):
        return True
    if term.words == ("some",):
        return denied or terms[at - 1].words == ("no",)
    if term.kind in ("but", "clause", "ask", "no", "absent"):
        return not (term.words == ("just",) and not denied and terms[at - 1].words != ("no",))
    if term.kind in ("yes", "present"):
        return denied or terms[at - 1].words == ("no",)
    if term.kind in ("comma", "colon") and not denied:
        return True
    if term.kind in ("comma", "and") and denied:
        return _opens_clause(terms, at + 1)
    return False


def _opens_clause(terms: list[Term], start: int) -> bool:
    """Whether what follows a comma has a verb of its own, and so is no further item of a list."""
    for term in terms[start : start + 6]:
        if term.kind in _LISTING:
            break
        if term.kind == "present" or (term.kind == "light" and term.among("finite")) or term.key == "normal":
            return term is terms[start] or terms[start - 1].words != (",",) or term.kind != "light"
        if term.kind == "action" and term is terms[start]:
            return True
    return False


def _apply_beside(terms: list[Term], language: Language) -> None:
    """Words that deny what went before them: "fever: none", "bolesti na hrudi neguje"."""
    for at, cue in enumerate(terms):
        trailing = cue.kind == "no" and at > 0 and terms[at - 1].kind == "colon" and at == len(terms) - 1
        trailing |= cue.words == ("denied",) and at == len(terms) - 1
        if cue.words == ("no",) and at == len(terms) - 1 and at and terms[at - 1].kind in THINGS:
            terms[at - 1].stance = "no"  # a question and its answer in one breath
        if not trailing and cue.kind != "absent":
            continue
        if language == "en" and not trailing and _faces_forwards(terms, at):
            continue
        # "It cannot be excluded" and "není vyloučena" deny a denial.
        doubled = not trailing and any(
            term.kind in ("no", "absent") and _is_next_to(term, terms, at)
            for term in terms[max(0, at - 4) : at]
        )
        stance: Stance = "no"
        if doubled and not any(term.among("answering") for term in (cue, terms[at - 1])):
            for term in terms[max(0, at - DOUBT_REACH) : at + DENIAL_REACH]:
                term.stance, term.hedge = "open", cue
            continue
        taken = any(term.cue is cue and term.kind in THINGS for term in terms[at + 1 : at + 5])
        joined = False
        for before in range(at - 1, max(-1, at - 20) if not taken else at, -1):
            term = terms[before]
            if term.kind in ("but", "clause", "yes", "present", "absent"):
                break
            if term.kind == "and" and language == "en" and terms[before + 1].kind not in THINGS:
                break
            joined |= term.kind in ("and", "or") or term.words == ("ani",)
            if term.kind == "comma" and not joined:
                if before == at - 1 or language == "en":
                    break
                stance = "open"  # "kašel, horečku neguje" may deny one or both
            if term.kind in CONTENT and term.stance == "yes" and (term.cue is None or stance == "no"):
                term.stance, term.cue = stance, cue


def _is_next_to(denial: Term, terms: list[Term], at: int) -> bool:
    """Whether only small words part it from the term at ``at``: "cannot be entirely excluded"."""
    between = terms[terms.index(denial, max(0, at - 4)) + 1 : at]
    return (
        all(term.kind in ("light", "word") for term in between)
        and sum(term.kind == "word" for term in between) < 2
    )


def _doubt(terms: list[Term], *, spoken: bool) -> None:
    reach, hedge = 0, None
    for at, term in enumerate(terms):
        if term.kind == "if":
            reach, hedge = DOUBT_REACH if spoken else len(terms), term
            if at == len(terms) - 1 or terms[at + 1].kind == "comma":  # "pneumonia is unlikely"
                for earlier in terms[max(0, at - 4) : at]:
                    earlier.stance, earlier.hedge = "open", term
        elif term.kind == "but" and not spoken:
            reach = 0
        elif reach > 0:
            reach -= term.kind not in THINGS and term.kind not in _LISTING
            term.stance, term.hedge = "open", hedge
        elif term.kind in THINGS and term.stance == "yes" and _is_label(terms, at):
            term.stance = "open"
        elif term.key == "fever" and terms[at + 1 : at + 2] and terms[at + 1].kind == "number":
            term.stance = "open" if term.words[0].startswith("teplot") else term.stance


def _is_label(terms: list[Term], at: int) -> bool:
    """ "Alcohol: socially" names a topic. "Fever: yes" and "Diabetes: stable" state one."""
    after = terms[at + 1 : at + 3]
    stated = len(after) < 2 or after[1].kind == "present" or after[1].among("affirming")
    return terms[at].kind == "finding" and not stated and after[0].kind == "colon"


def _attribute(sentence: Sentence) -> None:
    relative, left = ("family", len(sentence.terms)) if sentence.section == "family" else ("", 0)
    for at, term in enumerate(sentence.terms):
        if term.kind == "relative":
            if any(before.among("company") for before in sentence.terms[max(0, at - 2) : at]):
                continue  # company, not the subject
            relative, left = term.key, RELATIVE_REACH
            if any(before.kind == "preposition" for before in sentence.terms[max(0, at - 2) : at]):
                for earlier in sentence.terms[max(0, at - 7) : at]:  # "diabetes in her mother"
                    earlier.relative = earlier.relative or relative
        elif term.kind == "clause" and term.among("oneself") and sentence.section != "family":
            left = 0
        term.relative = relative if left > 0 else ""
        left -= term.kind not in THINGS and term.kind not in _LISTING
    for at, term in enumerate(sentence.terms):
        if term.kind == "past":
            for near in sentence.terms[max(0, at - PAST_REACH) : at + PAST_REACH + 1]:
                near.past = True


def _answer(sentence: Sentence, following: list[Sentence], language: Language) -> None:
    asked, closed = _asked(sentence)
    reply = _reply(sentence, following)
    if not asked and reply and _is_bare_list(sentence):
        asked = sentence.terms
    if not asked and reply and _is_bare_no(reply) and any(term.kind == "any" for term in sentence.terms[-8:]):
        asked = sentence.terms[-8:]  # "just to make sure you're not having any chest pain"
    answer = _answer_of(reply, language) if reply and closed else ""
    if not asked and answer == "asserts" and sentence.speaker == "clinician" and reply is following[0]:
        asked = [term for term in sentence.terms[-8:] if term.stance == "no"]  # "So no fever." "I do."
    if not asked:
        return
    said: Stance = "no" if answer == "no" else "yes" if answer in ("yes", "asserts", "agrees") else "open"
    things = {term.key for term in asked if term.kind in THINGS}
    if said == "yes" and (
        reply is not following[0] or len(things) > 1 or any(term.kind == "or" for term in asked)
    ):
        said = "open"  # yes to which of them?
    answered = _last_list(sentence.terms)
    # What the reply names, it speaks for itself: "no, just some chills".
    named = {term.key for term in reply.terms[: 2 * ANSWER_REACH] if term.kind in THINGS} if reply else set()
    if reply and answer:
        for term in takewhile(
            lambda term: term.kind not in THINGS and _answer_words(language) >= {*term.words}, reply.terms
        ):
            term.answers = True
    denials = {term.key for term in reply.terms[:ANSWER_REACH] if term.stance == "no"} if reply else set()
    for term in asked:
        if term.stance == "no":
            # "No fever?" is settled by "no", by "right" and by "I do". A "yes" may mean either.
            rhetorical = asked[0].kind == "ask" and term.cue in asked[:2]
            denied = answer == "no" or (answer == "agrees" and not rhetorical) or term.key in denials
            asserted = answer == "asserts" and said == "yes" and term.key not in named
            term.stance = "no" if denied else "yes" if asserted else "open"
            term.disputed = reply is not None and term.stance == "open"
            if asserted and term.cue:
                term.cue.answers = True
        elif term.start < answered or term.key in named:
            term.stance = "open"
        elif term.stance == "yes" or said == "no":
            term.stance, term.cue, term.hedge = said, None, None
        if reply and term.stance != "open":
            term.answer = reply.span


def _last_list(terms: list[Term]) -> int:
    """Where the words begin that a reply answers: it reaches back through a list, but not past other talk."""
    idle, found = 0, False
    for term in reversed(terms):
        idle, found = (0, True) if term.kind in THINGS else (idle + 1, found)
        if idle > ANSWER_REACH or (found and term.kind in ("ask", "wh")):
            return term.end
    return 0


def _is_bare_no(reply: Sentence) -> bool:
    return all(term.words == ("no",) or term.kind == "comma" for term in reply.terms)


def _is_bare_list(sentence: Sentence) -> bool:
    """A doctor's "okay, cough, headache" is a question."""
    kinds = {term.kind for term in sentence.terms}
    bare = "finding" in kinds and kinds <= {"finding", "site", "clause", *_LISTING}
    return bare and sentence.speaker != "patient"


def _asked(sentence: Sentence) -> tuple[list[Term], bool]:
    """The terms that are asked about, and whether yes or no can answer."""
    terms = sentence.terms
    asked: list[Term] = []
    closed, reach = True, 0
    for at, term in enumerate(terms):
        denied = any(before.kind in ("no", "absent") for before in terms[max(0, at - 5) : at])
        if term.kind == "ask" or (term.kind == "any" and not denied):
            if reach <= 0 or term.kind == "any":
                closed = True
            closed &= not (at > 0 and terms[at - 1].kind == "wh")
            reach = DOUBT_REACH
        elif term.kind == "wh" and not term.among("relative_pronouns"):
            closed, reach = False, DOUBT_REACH
        elif term.words == ("i",) and term.kind == "clause" and not sentence.question:
            reach = 0
        if reach > 0:
            asked.append(term)
            reach -= term.kind not in THINGS and term.kind not in _LISTING
    asks = sentence.question or terms[-1].kind == "ask"
    if asks and closed and not any(term.kind in CONTENT for term in asked):
        # "You don't smoke, do you?" asks what stands before it. A statement with "okay?" at its end does not.
        tag = len(terms) > 1 and terms[-1].among("tags")
        return ([] if tag else terms[-2 * DOUBT_REACH :]), True
    return asked, closed


def _reply(sentence: Sentence, following: list[Sentence]) -> Sentence | None:
    for later in following:
        if later.turn != sentence.turn:
            return later
        if not later.question:
            return later if sentence.question and len(later.terms) <= 3 else None
        if any(term.kind == "wh" for term in later.terms):
            return None
    return None


def _answer_of(reply: Sentence, language: Language) -> str:
    """The table of ``[answer]`` by which a reply begins; empty if it is none for certain."""
    words = [word for term in reply.terms[:10] if term.kind != "comma" for word in term.words]
    words = list(dropwhile(_words("hesitations").__contains__, words))
    answers, first = _answers(language), reply.terms[0]
    for length in range(min(len(words), 6), 0, -1):
        said = answers.get(tuple(words[:length]))
        if said == "no":
            # "No fever, some chills" answers for these two alone.
            names_one = any(term.kind in THINGS and term.stance == "no" for term in reply.terms[:4])
            return "" if names_one and not any(term.kind == "comma" for term in reply.terms[:2]) else "no"
        if said:
            # "I have a cough" answers with a statement of its own, not with a yes.
            bare = (
                not words[length:] or words[0] not in _words("opening") or words[length] in _words("closing")
            )
            return said if bare and not any(term.kind in ("no", "absent") for term in reply.terms[:4]) else ""
    # Czech answers by repeating the verb: "Nebolí."
    return "no" if len(words) <= 2 and (first.kind == "absent" or first.stance == "no") else ""


def _words(name: str) -> frozenset[str]:
    return listed("grammar", "words", name)


@cache
def _answer_words(language: Language) -> frozenset[str]:
    sure = (phrase for phrase, name in _answers(language).items() if name in ("no", "yes", "agrees"))
    return frozenset(word for phrase in sure for word in phrase) | {","}


@cache
def _answers(language: Language) -> dict[tuple[str, ...], str]:
    return {
        tuple(word for word in words_of(phrase) if word != "-"): name
        for name, spellings in terminology("notes/grammar")["answer"].items()
        for phrase in items(spellings[language])
    }
