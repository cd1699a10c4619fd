"""Running one review, and deciding whether to try it again."""

import logging
import time

from overread.domain.errors import NotFound, OverreadError, Unavailable
from overread.jobs.handling import MAX_PAUSE_SECONDS, MAX_PAUSE_WHILE_AWAY
from overread.jobs.inbox import Inbox
from overread.jobs.repeating import cause_of
from overread.service.progress import Again
from overread.service.worklist import CaseRow, Filter

logger = logging.getLogger(__name__)

FALLBACK_PAUSES = (15, 120, 900)
"""Seconds before each further try of a case whose judge answered, but not usably."""


class Reviewing:
    def __init__(self, inbox: Inbox) -> None:
        self._service, self._metrics = inbox.service, inbox.metrics
        self._records, self._worklist = inbox.service.case_records, inbox.service.worklist

    def review(self, case: str) -> Again | None:
        row = self._worklist.find(case)
        if row is None or not row.progress.due:
            return None
        progress, started = row.progress, time.monotonic()
        pause: float | None = None
        try:
            reviewed = self._service.review(case)
        except Exception as error:
            pause = self._after_error(row, error)
            outcome = "waiting" if pause else "failed"
        else:
            outcome = "fallback" if reviewed.fallback else "cached" if reviewed.cached else "judged"
            if reviewed.fallback and self._records.is_open(reviewed.case.row):
                self._worklist.advance(
                    case, lambda now: now.fell_back(progress.asked, away=reviewed.judge_away)
                )
                further = next(iter(FALLBACK_PAUSES[progress.unusable :]), None)
                pause = 3 * _back_off(row, MAX_PAUSE_SECONDS / 3) if reviewed.judge_away else further
        seconds = time.monotonic() - started
        self._metrics.reviews.labels(outcome).inc()
        self._metrics.review_seconds.observe(seconds)
        logger.info("review ended", extra={"case": case, "outcome": outcome, "seconds": round(seconds, 3)})
        return Again(pause, progress.asked) if pause else None

    def retry(self, case: str, asked: int) -> None:
        if self._worklist.find(case):
            self._worklist.advance(case, lambda progress: progress.retried(asked))
            self._records.on_queued()

    def retry_fallbacks(self, *, also_tried: bool = False) -> None:
        """All that an outage holds up, and what fell back on the command line and so has no timer."""
        rows = [*self._worklist.all(Filter(fallback=True, open_on=self._records.open_since()))]
        rows += [row for row in self._worklist.all(Filter(states=["waiting"])) if row.progress.outages]
        for row in rows:
            tried = row.state != "waiting" and (row.progress.outages or row.progress.unusable)
            if not row.progress.due and (also_tried or not tried):
                self.retry(row.id, row.progress.asked)

    def _after_error(self, row: CaseRow, error: Exception) -> float | None:
        away = isinstance(error, Unavailable | OSError)
        waits = away or (isinstance(error, NotFound) and self._records.is_open(row))
        if not isinstance(error, OverreadError):
            logger.exception("the review of case %s met an internal error", row.id)
        cause, asked = cause_of(error), row.progress.asked
        logger.warning("case %s %s: %s", row.id, "waits" if waits else "has failed", cause)
        self._worklist.advance(
            row.id, lambda now: now.stalled("waiting" if waits else "failed", cause, asked)
        )
        return _back_off(row, MAX_PAUSE_WHILE_AWAY if away else MAX_PAUSE_SECONDS) if waits else None


def _back_off(row: CaseRow, longest: float) -> float:
    return min(1.3 ** min(row.progress.outages, 50), longest)
