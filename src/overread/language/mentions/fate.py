"""What became of an exam, by the rules and the learned reader together.

The rules' answer stands unless the reader is sure of another. Where the two differ, or the reader alone saw
the exam, it is doubtful: the timeline then looks for it, and shows a person what it cannot find.
"""

from typing import NamedTuple

from overread.domain.dates import PartialDate
from overread.domain.priors import MentionStatus
from overread.language.mentions.passages import Passage
from overread.language.mentions.sentence import OUTCOME, Anchor, Sentence
from overread.language.mentions.timing import Tense, tense_of

_CERTAINLY, _SURELY, POSSIBLY, _HARDLY = 0.85, 0.6, 0.3, 0.1
_OF_A_NAME = (
    "exam",
    "study",
    "dated",
    "anatomy",
    "quiet",
    "technique",
    "conjunctions",
    "comma",
    "colon",
    "open",
    "close",
)
_STATUSES: dict[str, MentionStatus] = {"plan": "planned", "ask": "recommended", "no": "not-done"}


class Fate(NamedTuple):
    status: MentionStatus | None
    """None for somebody else's exam, and for a word that names none."""
    doubt: float | None = None
    """Where it is open whether this patient had it, the chance of that."""


def fate_of(
    passage: Passage,
    sentence: Sentence,
    anchor: Anchor,
    by_rules: MentionStatus,
    today: PartialDate | None,
    *,
    named: bool,
) -> Fate:
    """``named``: the rules too take the word for an exam."""
    at = anchor.dates[0] if anchor.dates else None
    phrase = None if at is None else sentence.tokens[at].phrase
    if (
        named
        and by_rules == "done"
        and at is not None
        and (phrase is None or phrase.follows or any(t.has("since") for t in sentence.before(at)))
    ):
        return Fate(by_rules)  # "the next day", "none since 2019": a matter of dates, which the rules know
    labelled = anchor.at > 1 and sentence.tokens[0].has("study") and sentence.tokens[1].has("colon")
    only_names = all(token.has(*_OF_A_NAME) or token.word.isdigit() for token in sentence.tokens)
    if named and (only_names or (labelled and by_rules == "done" and anchor is sentence.anchors[-1])):
        return Fate(by_rules)  # a title, or an item of a list: there are no words for the reader to go by
    relative = passage.context.is_a_relatives(anchor)
    chances = passage.learned.statuses(sentence, anchor, by_rules, relative=relative)
    tense, exam = tense_of(phrase, today), 1.0 if named else anchor.token.chance
    if relative:
        return _in_doubt(passage, "done", exam * chances["had"]) if chances["had"] >= _SURELY else Fate(None)
    if chances["other"] >= _SURELY:
        return _in_doubt(passage, "done", exam * max(chances["had"], POSSIBLY))

    had = _with_its_date(chances, sentence, anchor, by_rules, tense)
    # A day or a place makes it an event. Without either, "CT" is more often a plan or an exam that we know.
    dated = phrase is not None and tense != "ahead" and phrase.shift != (0, "day")
    specific = dated or anchor.place is not None
    if by_rules != "done":
        status = "done" if specific and had >= _SURELY else by_rules
    elif (
        had >= POSSIBLY
        or _is_the_last(sentence, anchor)
        or any(t.has("earlier", "comparison", "whole_places") for t in sentence.lead(anchor))
    ):
        status = "done"
    else:
        status = "planned" if tense == "ahead" else _STATUSES[max(_STATUSES, key=chances.__getitem__)]
    if named:
        sure = specific or had >= _CERTAINLY or _is_told_of(sentence, anchor)
    else:
        sure = specific and exam * had >= (_SURELY if dated and anchor.place is not None else _CERTAINLY)
    return Fate("done") if status == "done" and sure else _in_doubt(passage, status, exam * had)


def _in_doubt(passage: Passage, status: MentionStatus, chance: float) -> Fate:
    """A site's corrections settle only what is doubtful."""
    by_the_site = passage.learned.by_the_site if chance >= _HARDLY else False
    if by_the_site is None:
        return Fate(status, round(chance, 2))
    return Fate("done") if by_the_site else Fate(None if status == "done" else status)


def _is_the_last(sentence: Sentence, anchor: Anchor) -> bool:
    """In "naposledy 2022, od té doby nebyla" the denial is of later ones."""
    return any(token.has("elliptic") for at in anchor.dates[:1] for token in sentence.before(at, 3))


def _is_told_of(sentence: Sentence, anchor: Anchor) -> bool:
    """Whether it has a result, or a word that says that it exists."""
    return any(token.has(*OUTCOME) for token in (*sentence.lead(anchor), *sentence.tail(anchor))) or any(
        sentence.tokens[at].has("done", "cited") for at in anchor.cues
    )


def _with_its_date(
    chances: dict[str, float],
    sentence: Sentence,
    anchor: Anchor,
    by_rules: MentionStatus,
    tense: Tense | None,
) -> float:
    """The chance that the patient had it. The reader does not know the day of the report."""
    had = chances["had"]
    if tense == "ahead":
        return had if by_rules == "done" and had >= _CERTAINLY and _is_told_of(sentence, anchor) else 0.0
    before = (token for at in anchor.dates[:1] for token in sentence.before(at) if not token.has("place"))
    booked = any(token.has("planned", "due") or token.word in ("na", "for") for token in before)
    # Nobody plans for a day that has gone by.
    return had + chances["plan"] + chances["ask"] if tense == "past" and not booked else had
