"""Which exam of a sentence each date, place and word of status belongs to.

Each goes to the nearer of the two things beside it that could own it, an exam or another event.
"""

from overread.language.mentions.dating import link_date
from overread.language.mentions.sentence import (
    CUES,
    JOINTS,
    OUTCOME,
    TOO_FAR,
    UNNAMED,
    WEIGHTLESS,
    WORD,
    Anchor,
    Sentence,
    lists_anatomy,
)

_NO_OBJECT = ("date", "place", "open", "close", "dash", "relative_to", "stop", "breaks", "exam", *JOINTS)


def link(sentence: Sentence) -> None:
    for at, token in enumerate(sentence.tokens):
        if token.has("date", "same_day", "next_day", "day_before"):
            link_date(sentence, at)
        elif token.has("place", "same_place"):
            _link_place(sentence, at)
    for at, token in enumerate(sentence.tokens):
        if token.has(*CUES) and at not in sentence.anchor_at:
            _link_cue(sentence, at)


def _link_place(sentence: Sentence, at: int) -> None:
    left, right = sentence.beside(at, -1), sentence.beside(at, 1)
    back, ahead = sentence.distance(left, at), sentence.distance(right, at)
    gap = sentence.between(left.at, at) if left else []
    among_findings = any(token.has("colon", "dash", *OUTCOME) for token in gap)
    if (
        among_findings
        and not sentence.tokens[at].has("sites", "whole_places")
        and not (gap and gap[-1].has("open"))
    ):
        back += 4 if any(not token.tags or token.has(*OUTCOME) for token in gap) else 0
    if left and at - 1 in left.dates and right and sentence.tokens[at + 1].has(*JOINTS):
        back, ahead = 0, TOO_FAR  # the place goes with the date before it
    if left and (left.place is not None or (left.token.has(*UNNAMED) and not left.dates and ahead <= 1)):
        back = TOO_FAR
    if left and back <= ahead and back < 4:
        left.place = at
    elif right and ahead < TOO_FAR and not (among_findings and ahead > 1):
        right.place = at if right.place is None else right.place


def _link_cue(sentence: Sentence, at: int) -> None:
    token = sentence.tokens[at]
    left, right = sentence.beside(at, -1), sentence.beside(at, 1)
    back, ahead = sentence.distance(left, at), sentence.distance(right, at)
    if right and _cut_off(sentence, at, right):
        ahead = TOO_FAR
    if token.has("absent"):
        back, ahead = TOO_FAR, ahead if ahead < WORD else TOO_FAR
    elif left and not _may_look_back(sentence, left, at):
        back = TOO_FAR
    if right and ahead <= back and ahead < 4:
        right.cues.append(at)
    elif left and back < (TOO_FAR if token.has("not_done") else 5):
        left.cues.append(at)


def _cut_off(sentence: Sentence, at: int, anchor: Anchor) -> bool:
    gap = sentence.between(at, anchor.at)
    has_object = (
        sentence.tokens[at].has("unable", "should", "not_done") and gap and not gap[0].tags & WEIGHTLESS
    )
    if has_object and any(token.has("conjunctions", "subjects") for token in gap):
        return True  # "did not have fever and CT was negative"
    as_evidence = any(token.word in ("on", "by") for token in gap)
    if as_evidence and sentence.tokens[at].has("unable"):
        return True  # "did not have a fracture on x-ray"
    if sentence.tokens[at].has("condition"):
        return any(token.has("stop", "cited", "shown") for token in gap)  # a condition, then its consequence
    return any(token.has("comma", "stop", "breaks", "shown") for token in gap) or (
        any(token.has("relative_to", "cited") for token in gap[-3:]) and not sentence.tokens[at].has("cited")
    )


def _may_look_back(sentence: Sentence, anchor: Anchor, at: int) -> bool:
    token, gap = sentence.tokens[at], sentence.between(anchor.at, at)
    if token.word in ("dle", "podle", "per", "vzhledem") or any(other.has("shown") for other in gap):
        return False
    # The word may have an object of its own: "CT 3.4., doporučen klid", "MRI could not exclude a tear".
    following = next(
        (t for t in sentence.tokens[at + 1 : at + 6] if not t.has("quiet", "subjects", *CUES)), None
    )
    bare = following is None or following.has(*_NO_OBJECT)
    settled = any(
        sentence.tokens[cue].has("recommended", "done")
        for cue in range(at + 1, min(at + 3, len(sentence.tokens)))
    )
    if token.has("unable", "should") and not (bare or settled):
        return False
    if token.has("condition"):
        return not anchor.dates and not any(other.has("comma", "colon", *OUTCOME) for other in gap)
    parted = [
        position
        for position, other in enumerate(gap)
        if other.has("colon", "dash", "breaks", "subjects", *JOINTS) and not lists_anatomy(gap, position)
    ]
    if not parted or token.has("done", "cited"):
        return True
    if any(other.has("findings") for other in gap[parted[0] :]):
        return False
    was_made = any(sentence.tokens[cue].has("done", "cited") for cue in anchor.cues) or any(
        other.has("earlier") for other in sentence.lead(anchor)
    )
    if token.has("unable") and (anchor.dates or any(other.has("again") for other in gap)):
        return False  # "naposledy 2022, od té doby nebyla"
    return not was_made and (bare or (token.has("not_done") and not anchor.dates))
