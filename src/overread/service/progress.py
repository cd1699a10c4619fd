"""How far a case's review has come. What it found is the row's ``standing``, which only its records say."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any, Literal, NamedTuple, Self

from overread.domain.values import Value

BACKLOG = 10_000_000
"""Added to the priority of work that nobody is waiting for."""


class Again(NamedTuple):
    """Try once more after ``seconds``, unless the work's count of attempts has moved on from ``attempt``."""

    seconds: float
    attempt: int


def priority(day: date | None, *, backlog: bool = False) -> int:
    """Lowest first: the soonest exam, and last what has no exam ahead. Imports and rechecks follow."""
    ahead = day if day and day >= date.today() else date.max  # noqa: DTZ011 - a day's error only reorders
    return ahead.toordinal() + BACKLOG * backlog


def most_urgent(work: Iterable[Sequence[Any]]) -> list[tuple[str, int]]:
    """Of lanes and priorities in order, each lane once."""
    lanes: dict[str, int] = {}
    for lane, rank in work:
        lanes.setdefault(lane, rank)
    return list(lanes.items())


class Progress(Value):
    """It changes only through these methods."""

    stage: Literal["queued", "waiting", "failed", "done", "cancelled"] = "queued"
    cause: str | None = None
    """Why it is waiting, or has failed."""
    due: Literal["now", "backlog"] | None = None
    """Whether a review is wanted. One that is ``done`` stays so meanwhile, and shows its last result."""
    asked: int = 0
    """Counts the requests for a review, so that one made while a review runs is not lost."""
    outages: int = 0
    unusable: int = 0
    """Tries since the last request that found the store or the judge away, or got no usable answer."""

    def requested(self, *, backlog: bool = False, anew: bool = False) -> "Progress":
        """``anew`` where the last result answers another question, and for a cancelled case that reopens."""
        if self.stage == "cancelled" and not anew:
            return self
        stage: Literal["done", "queued"] = "done" if self.stage == "done" and not anew else "queued"
        return Progress(
            stage=stage, due="backlog" if backlog and self.due != "now" else "now", asked=self.asked + 1
        )

    def retried(self, asked: int) -> Self:
        if asked != self.asked or self.stage in ("cancelled", "failed"):
            return self
        return self.model_copy(update={"due": self.due or "backlog", "asked": asked + 1})

    def concluded(self, asked: int, awaits: str | None = None) -> Self:
        """A review that began at the count ``asked`` has ended, perhaps lacking what it ``awaits``."""
        return self._end(asked, stage="waiting" if awaits else "done", cause=awaits)

    def fell_back(self, asked: int, *, away: bool) -> Self:
        return self._end(asked, outages=self.outages + away, unusable=self.unusable + (not away))

    def stalled(self, stage: Literal["waiting", "failed"], cause: str, asked: int | None = None) -> Self:
        """With ``asked``, a review could not be made. Without it, none is tried until something comes."""
        outages = self.outages + (asked is not None)
        return self._end(self.asked if asked is None else asked, stage=stage, cause=cause, outages=outages)

    def cancelled(self) -> "Progress":
        return Progress(stage="cancelled", asked=self.asked)

    def _end(self, asked: int, **changes: object) -> Self:
        """A newer request gets its own try."""
        if asked != self.asked or self.stage == "cancelled":
            return self
        return self.model_copy(update={"due": None} | changes)
