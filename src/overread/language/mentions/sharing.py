"""What exams that are listed together share: a date, a place, a word of status."""

from collections.abc import Sequence
from itertools import pairwise

from overread.language.mentions.sentence import CUES, JOINTS, OUTCOME, REACH, Anchor, Sentence
from overread.language.mentions.tokens import Token

_WITH = ("s", "se", "+", "vc", "vcetne", "with", "including")
_INTENTS = tuple(cue for cue in CUES if cue not in ("done", "cited"))


def share(sentence: Sentence) -> None:
    pairs = [(one, other) for one, other in pairwise(sentence.anchors) if other.at - one.at < REACH]
    occasion: list[int] = []
    for one, other in pairs:
        _share_forward(sentence, one, other)
        occasion = one.dates if one.dates and not one.is_imaging else occasion
        if not other.dates and any(token.has("during") for token in sentence.around(other.at, 2)):
            other.dates = list(occasion)
    closed = False  # a comma alone may part two statements: "doplnit CT, MR z 5/2024 nestačí"
    for one, other in reversed(pairs):
        gap = sentence.between(one.at, other.at)
        apart = one.cues or any(sentence.tokens[date - 1].has("dated") for date in other.dates)
        joined = closed or not apart or any(token.has("conjunctions") for token in gap)
        afterthought = other.token.has("comparison") or (other.token.has("visits") and one.cues)
        with_treatment = other.token.has("events") and [token.word for token in gap[-1:]] in (["s"], ["with"])
        closed = not afterthought and (joined and _is_list(gap, dates=False))
        if with_treatment and all(token.has("anatomy", "quiet") for token in gap):
            closed = True  # "angiografie s implantací stentu 3.3."
        if closed and not any(token.has("again", "earlier", *CUES) for token in gap):
            _share_backward(sentence, one, other)
    for at, anchor in enumerate(sentence.anchors):
        if anchor.token.has("exam") and not anchor.dates:
            _reclaim_date(sentence, anchor, sentence.anchors[at + 1 : at + 4])
    for at, token in enumerate(sentence.tokens):
        if token.has("every"):
            _share_with_all(sentence, at)


def _share_forward(sentence: Sentence, one: Anchor, other: Anchor) -> None:
    gap = sentence.between(one.at, other.at)
    during = any(token.has("during") or token.word == "zde" for token in gap) and not one.token.has("exam")
    at_visit = one.token.has("visits") and any(t.word in ("at", "pri") for t in sentence.before(one.at, 3))
    during = during or (at_visit and _is_list(gap, dates=True))
    listed = _is_list(gap, dates=True) and not one.token.has("comparison")
    with_visit = one.token.has("visits", "study") and any(token.word in _WITH for token in gap[-3:])
    with_visit = with_visit and not any(token.has("comparison", "earlier", *OUTCOME) for token in gap)
    fronted = all(date < one.at for date in one.dates)
    then = any(token.has("again", "earlier") for token in gap)
    intends = any(sentence.tokens[cue].has(*_INTENTS) for cue in other.cues)
    if not other.dates and not intends and (during or with_visit or (listed and fronted and not then)):
        other.dates = list(one.dates)
        during = during or one.token.has("visits")
    here_is_there = other.place is not None and sentence.tokens[other.place].word == "zde"
    if (other.place is None or here_is_there) and one.place is not None and not intends:
        other.place = one.place if during or (listed and one.place < one.at) else other.place
    apart = not one.is_imaging and other.dates and any(token.has("comma") for token in gap)
    if (listed or with_visit) and not other.cues and not apart:
        other.cues = [cue for cue in one.cues if cue < one.at]


def _share_backward(sentence: Sentence, one: Anchor, other: Anchor) -> None:
    if not one.dates:
        one.dates = [date for date in other.dates if date > other.at]
    if one.place is None and other.place is not None and other.place > other.at:
        one.place = other.place
    if not one.cues:
        one.cues = [cue for cue in other.cues if cue > other.at]


def _reclaim_date(sentence: Sentence, exam: Anchor, following: list[Anchor]) -> None:
    """In "CT po 3. cyklu 14.5. s regresí" the result shows that the date is the exam's."""
    event = next((other for other in following if other.dates or other.is_imaging), None)
    if event is None or event.is_imaging or not event.at < event.dates[0] < exam.at + REACH:
        return
    gap = sentence.between(exam.at, event.dates[0])
    after = sentence.tokens[event.dates[0] + 1 : event.dates[0] + 4]
    told = any(token.has(*OUTCOME, "colon") or token.word == "s" for token in after)
    told = told or any(token.has("done", "open") for token in sentence.between(event.at, event.dates[0]))
    # Czech times an exam by its treatment, and then dates the exam: "CT před léčbou 6.5."
    timed = any(token.word in ("po", "pred") for token in gap) and event.token.has("events")
    told = told or (timed and not sentence.tokens[event.dates[0] - 1].has("dated"))
    direct = not any(token.has("stop", *JOINTS, *OUTCOME) for token in gap)
    direct = direct and not any(token.has("done") for token in sentence.between(exam.at, event.at))
    together = any(token.has("same_time") for token in sentence.between(exam.at, event.at)[-3:])
    if together or (told and direct and any(token.has("relative_to") for token in gap)):
        exam.dates = list(event.dates) if together else event.dates[:1]
        exam.place = event.place if exam.place is None else exam.place


def _share_with_all(sentence: Sentence, at: int) -> None:
    """What follows "obojí" or "both" holds for each exam before it."""
    said = {
        tag: position
        for position in reversed(range(at + 1, min(at + 5, len(sentence.tokens))))
        for tag in sentence.tokens[position].tags
    }
    if "anatomy" in said or "exam" in said:
        return
    for anchor in filter(None, map(sentence.anchor_at.get, range(max(0, at - REACH), at))):
        if not anchor.dates and "date" in said:
            anchor.dates = [said["date"]]
        if anchor.place is None:
            anchor.place = said.get("place")


def _is_list(gap: Sequence[Token], *, dates: bool) -> bool:
    """Whether two anchors with this between them are items of one list."""
    if len(gap) > 1 and gap[-2].has("conjunctions"):
        gap = gap[:-1] if gap[-1].has("findings") else gap  # "a normal MRI and normal EEG"
    if any(token.has("stop", "breaks", "colon", "subjects", "relative_to", *OUTCOME) for token in gap):
        return False
    if not dates and any(token.phrase or token.has("place") for token in gap):
        return False
    joint = max((at for at, token in enumerate(gap) if token.has(*JOINTS)), default=0)
    if not dates and any(token.has("copulas") for token in gap[:joint]):
        return False  # "the scan was low probability and Dopplers on 3/3/09"
    unknown = sum(not token.tags for token in gap)
    return not gap or (any(token.has(*JOINTS) for token in gap) and unknown <= 3)
