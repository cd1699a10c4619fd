"""Running the reviews that are asked for, and deciding which to try again."""

import logging
import time
from collections.abc import Callable

import sqlalchemy as sa

from overread.db.tables import retries as _retries
from overread.domain.errors import NotFound, OverreadError, Unavailable
from overread.jobs.handling import MAX_PAUSE_SECONDS, cause_of
from overread.jobs.inbox import Inbox
from overread.service.case_records import Reviewed
from overread.service.worklist import CaseRow, CaseState, Filter

logger = logging.getLogger(__name__)

FALLBACK_PAUSES = (15, 120, 900)
"""Seconds before each further try of a case whose judge answered, but not usably."""
_MAX_PAUSE_WITHOUT_STORE = 30
_CASES_A_TURN = 50
_BUSY = ("queued", "waiting")


class Reviewing:
    def __init__(self, inbox: Inbox) -> None:
        self._service = inbox.service
        self._metrics, self._rush = inbox.metrics, inbox.rush
        self._database = inbox.service.database
        self._worklist = inbox.service.worklist

    def patients(self, limit: int) -> list[str]:
        """Those with a case to review, the longest waiting first."""
        cases = self._worklist.awaiting_review(limit) + self._due(limit)
        return list(dict.fromkeys(patient for _, patient in cases))

    def review_patient(self, patient: str, stopping: Callable[[], bool]) -> None:
        cases = self._worklist.awaiting_review(_CASES_A_TURN, patient) + self._due(_CASES_A_TURN, patient)
        for case in dict.fromkeys(case for case, _ in cases):
            self._rush.give_way()
            if not stopping():
                self._review(case)

    def adopt_fallbacks(self) -> None:
        """Schedule what fell back on the command line or just before a crash; forget what has closed."""
        rows = self._worklist.all(Filter(fallback=True, open_on=self._service.case_records.open_since()))
        fallen = {row.id: row for row in rows if row.patient and row.state not in ("cancelled", "failed")}
        with self._database.read() as connection:
            known = {row.case_id: row.due for row in connection.execute(sa.select(_retries))}
        for case in fallen.keys() - known.keys():
            self._schedule(fallen[case], time.time(), 0, FALLBACK_PAUSES[0])
        for case in (case for case, due in known.items() if due is None and case not in fallen):
            self._forget(case)

    def _due(self, limit: int, patient: str | None = None) -> list[tuple[str, str]]:
        query = sa.select(_retries.c.case_id, _retries.c.patient).where(_retries.c.due <= time.time())
        if patient:
            query = query.where(_retries.c.patient == patient)
        with self._database.read() as connection:
            return [
                (row[0], row[1]) for row in connection.execute(query.order_by(_retries.c.due).limit(limit))
            ]

    def _review(self, case: str) -> None:
        row = self._worklist.find(case)
        if row is None or row.state in ("cancelled", "failed"):
            self._forget(case)
            return
        with self._database.read() as connection:
            retry = connection.execute(sa.select(_retries).where(_retries.c.case_id == case)).first()
        since, unusable = (
            (retry.since, retry.unusable) if retry and row.state != "queued" else (time.time(), 0)
        )
        started = time.monotonic()
        try:
            reviewed = self._service.review(case)
        except Exception as error:
            outcome: str = self._after_error(row, error, since, unusable)
        else:
            outcome = "fallback" if reviewed.fallback else "cached" if reviewed.cached else "judged"
            if reviewed.fallback:
                pause = self._pause_after(reviewed, time.time() - since, unusable)
                self._schedule(row, since, unusable + (not reviewed.judge_away), pause)
            elif retry:
                self._forget(case)
        seconds = time.monotonic() - started
        self._metrics.reviews.labels(outcome).inc()
        self._metrics.review_seconds.observe(seconds)
        logger.info("review ended", extra={"case": case, "outcome": outcome, "seconds": round(seconds, 3)})

    def _pause_after(self, reviewed: Reviewed, troubled_for: float, unusable: int) -> float | None:
        if not self._service.case_records.is_open(reviewed.case.row):
            return None
        if reviewed.judge_away:
            return min(max(3.0, troubled_for / 5), MAX_PAUSE_SECONDS)
        return FALLBACK_PAUSES[unusable] if unusable < len(FALLBACK_PAUSES) else None

    def _after_error(self, row: CaseRow, error: Exception, since: float, unusable: int) -> CaseState:
        away = isinstance(error, Unavailable | OSError)
        waits = away or (isinstance(error, NotFound) and self._service.case_records.is_open(row))
        state: CaseState = "waiting" if waits else "failed"
        if not isinstance(error, OverreadError):
            logger.exception("the review of case %s met an internal error", row.id)
        logger.warning("case %s is %s: %s", row.id, state, cause_of(error))
        if waits:  # before the row stops being queued, so that no crash leaves it waiting for nothing
            longest = _MAX_PAUSE_WITHOUT_STORE if away else MAX_PAUSE_SECONDS
            self._schedule(row, since, unusable, min(max(1.0, (time.time() - since) / 20), longest))
        with self._database.write() as connection:
            now = self._worklist.lock(connection, row.id)
            # A newer request gets its own try, and a result that stands is not hidden by a retry's wait.
            if now.asked == row.asked and now.state != "cancelled" and (now.state in _BUSY or not waits):
                self._worklist.save(
                    connection, now.model_copy(update={"state": state, "cause": cause_of(error)})
                )
        return state

    def _schedule(self, row: CaseRow, since: float, unusable: int, pause: float | None) -> None:
        due = None if pause is None else time.time() + pause
        values = {"patient": row.patient, "since": since, "unusable": unusable, "due": due}
        upsert = self._database.insert(_retries).values(case_id=row.id, **values)
        with self._database.write() as connection:
            connection.execute(upsert.on_conflict_do_update(index_elements=["case_id"], set_=values))

    def _forget(self, case: str) -> None:
        with self._database.write() as connection:
            connection.execute(_retries.delete().where(_retries.c.case_id == case))
