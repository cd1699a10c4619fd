"""A sentence's exams and other events, and how far any word is from them.

Nearness is the weight of what stands between.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile

from overread.language.mentions.tokens import Token

CUES = (
    "done",
    "cited",
    "planned",
    "recommended",
    "will",
    "should",
    "not_done",
    "unable",
    "condition",
    "absent",
)
UNNAMED = ("imaging", "study", "comparison")
JOINTS = ("comma", "conjunctions")
OUTCOME = ("shown", "findings")
WEIGHTLESS = frozenset(
    {
        "quiet",
        "anatomy",
        "dated",
        "due",
        "earlier",
        "again",
        "place",
        "imaging",
        "study",
        "prepositions",
        "technique",
        *CUES,
    }
)
REACH = 40
TOO_FAR = 7.0
WORD = 0.3
# What each kind of token weighs between an exam and something after it, and something before it.
_AFTER = {
    "stop": TOO_FAR, "breaks": 4.0, "shown": 3.0, "findings": 1.0, "subjects": 1.0, "comma": 1.0,
    "conjunctions": 1.0, "relative_to": 1.0, "colon": 0.2, "dash": 0.2,
    "open": 0.0, "close": 0.0,
}  # fmt: skip
_BEFORE = _AFTER | {
    "shown": 2.0,
    "subjects": 0.1,
    "conjunctions": 2.0,
    "close": 3.0,
    "open": 0.5,
}


@dataclass(slots=True, eq=False)
class Anchor:
    """An exam, or another event that can own a date or a place."""

    at: int
    token: Token
    dates: list[int] = field(default_factory=list)
    """Positions of tokens, as are ``place`` and ``cues``."""
    place: int | None = None
    cues: list[int] = field(default_factory=list)

    @property
    def is_imaging(self) -> bool:
        return self.token.has("exam", *UNNAMED)


class Sentence:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.anchor_at = {anchor.at: anchor for anchor in self._find_anchors()}
        self.anchors = list(self.anchor_at.values())

    def before(self, at: int, count: int = 1) -> list[Token]:
        """The tokens before a position, the nearest first."""
        return self.tokens[max(0, at - count) : at][::-1]

    def around(self, at: int, count: int) -> list[Token]:
        return self.tokens[max(0, at - count) : at + count + 1]

    def tail(self, anchor: Anchor) -> list[Token]:
        """What follows an anchor, up to the next."""
        following = self.beside(anchor.at, 1)
        return self.tokens[anchor.at + 1 : following.at if following else anchor.at + REACH]

    def lead(self, anchor: Anchor) -> Iterator[Token]:
        """The words that qualify an anchor from the left, the nearest first."""
        for token in self.before(anchor.at, 6):
            if token.has("exam", "stop", "breaks", "events", "shown", *JOINTS):
                return
            yield token

    def place_of(self, anchor: Anchor, date: int | None) -> int | None:
        """Each of several dates may have its own place: "CT 1/2024 v Lhotě a 5/2024 v Týnci"."""
        if date is not None and len(anchor.dates) > 1:
            for at, token in enumerate(self.tokens[date + 1 : date + 3], date + 1):
                if token.has("place"):
                    return at
                if not token.has("open"):
                    break
            if anchor.place is not None and anchor.dates[0] < anchor.place < date:
                return None
        return anchor.place

    def _find_anchors(self) -> Iterator[Anchor]:
        last: Anchor | None = None
        for at, token in enumerate(self.tokens):
            if not token.has("exam", "events", "visits", "exam_date", *UNNAMED):
                continue
            if last and at - last.at < REACH and self._continues(last, at):
                continue
            if token.has("deciders") and self.ordered_before(at):
                continue  # "indikováno komisí" speaks of the exam
            if token.has(*UNNAMED) and not token.has("exam") and self._introduces(at):
                continue
            last = Anchor(at, token)
            yield last

    def _continues(self, last: Anchor, at: int) -> bool:
        """Whether this word goes on naming the last exam: "CT scan", "MR angiografie"."""
        token, gap = self.tokens[at], self.tokens[last.at + 1 : at]
        if not last.token.has("exam") or token.has("events", "exam_date", "comparison"):
            return False
        if token.has("visits"):
            return not gap  # "CT kontrola"
        if not token.has("exam"):
            return not any(
                other.has("earlier", "date", "comparison", "shown", "stop", "not_done", "unable")
                for other in gap
            )
        same = token.modality == last.token.modality
        joined = ("anatomy", "quiet", "open", "dated", "imaging", "study")
        if same and token.word == "spect":
            return all(
                other.has("anatomy", "quiet", "conjunctions") for other in gap
            )  # part of one scintigraphy
        if same and token.modality == "MR" and token.word != last.token.word:
            rest = [other for other in gap if not other.has("anatomy", "quiet", "dated", "exam")]
            listed = rest and all(other.has(*JOINTS) for other in rest)
            if listed and (rest[-1].has("conjunctions") or len(gap) == 1):
                return True  # "MRI and MRA" is one visit to the scanner
        renames = same and (token.word != last.token.word or not gap)
        if not (renames or token.has("technique") or (token.modality == "DX" and token.has("doubtful"))):
            return False
        return all(other.has(*joined) for other in gap)

    def _introduces(self, at: int) -> bool:
        """Whether a general word only leads to the exam's name: "ve srovnání s minulým CT"."""
        for token in self.tokens[at + 1 : at + 8]:
            if token.has("exam", "imaging", "study"):
                return True
            if token.has("date", "comma", "stop", "events", "visits", *OUTCOME):
                return False
        return False

    def ordered_before(self, at: int) -> bool:
        word = next((token for token in self.before(at, 5) if not token.has("quiet", "deciders")), None)
        return bool(word and word.has("ordering"))

    def beside(self, at: int, step: int) -> Anchor | None:
        for position in range(at + step, at + step * REACH, step):
            if position in self.anchor_at:
                return self.anchor_at[position]
        return None

    def between(self, one: int, other: int) -> list[Token]:
        return self.tokens[min(one, other) + 1 : max(one, other)]

    def distance(self, anchor: Anchor | None, at: int) -> float:
        if anchor is None:
            return TOO_FAR
        gap = self.between(anchor.at, at)
        weights = _AFTER if anchor.at < at else _BEFORE
        rest = list(dropwhile(lambda token: token.has("anatomy"), gap)) if anchor.at < at else []
        if len(rest) > 1 and rest[0].has("breaks") and rest[1].has("done"):
            gap = rest[1:]  # Czech puts it after the subject: "CT plic proto proběhlo 4.8."
        total, outcome = 0.0, False
        for position, token in enumerate(gap):
            kind = next((tag for tag in weights if tag in token.tags), None)
            if kind is None:
                total += 0 if token.tags & WEIGHTLESS or token.phrase else WORD
            elif kind not in JOINTS or not lists_anatomy(gap, position):
                # Once an exam's result has been told, a comma opens another subject.
                total += weights[kind] + 3 * (outcome and kind in JOINTS)
                outcome = outcome or (kind in OUTCOME and anchor.at < at)
        return total


def lists_anatomy(gap: Sequence[Token], at: int) -> bool:
    """Whether this comma or "and" only parts the body parts of one exam."""
    following = [
        token for token in gap[at + 1 : at + 4] if token.has("anatomy") or not token.has("quiet", *JOINTS)
    ]
    return bool(following) and following[0].has("anatomy") and at > 0 and gap[at - 1].has("anatomy", *JOINTS)
