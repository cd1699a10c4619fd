"""Applying one event, and deciding whether to try it again."""

import logging
import time

from overread.domain.errors import NotFound, OverreadError, StoreRefused, Unavailable
from overread.jobs.events import ChartEvent, IdentityEvent, MergeEvent, OrderEvent, RefusalEvent, ReportEvent
from overread.jobs.inbox import Inbox
from overread.jobs.on_chart import OnChart
from overread.jobs.on_feed import OnFeed
from overread.jobs.on_order import OnOrder
from overread.jobs.on_refusal import hold_cases
from overread.jobs.on_resource import OnResource
from overread.jobs.repeating import cause_of
from overread.jobs.turns import Due, Outcome
from overread.service.erasing import erase_expired
from overread.service.progress import Again

logger = logging.getLogger(__name__)

MAX_PAUSE_SECONDS = 300
MAX_PAUSE_WHILE_AWAY = 30
# A store may refuse us for a while, as when a password is being changed.
_REFUSED_SECONDS = 3600
_NOT_FOUND_SECONDS = 14 * 86_400


class Handling:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._orders = OnOrder(inbox)
        self._chart, self._feed = OnChart(inbox), OnFeed(inbox)
        self._resources = OnResource(inbox, self._chart)

    def handle(self, event: str) -> Again | None:
        """It can be repeated safely. ``Unavailable`` if the outcome could not be stored."""
        if (due := self._inbox.turns.take(int(event))) is None:
            return None
        age = time.time() - due.received
        try:
            outcome = self._apply(due)
        except Exception as error:
            outcome = self._after(error, due, age)
        # A report may have been missing for want of its patient.
        for ended in self._inbox.turns.settle(due, outcome):
            self._inbox.release(ended)
        if outcome.state == "failed":
            logger.error("event %d failed: %s", due.id, outcome.cause)
        elif outcome.state == "done" or not due.attempts:
            logger.info("event %d is %s", due.id, outcome.state, extra={"cases": list(outcome.cases)})
        if outcome.state in ("done", "failed"):
            return None
        # A second at first, six after a minute, and five minutes within the hour.
        longest = MAX_PAUSE_WHILE_AWAY if outcome.state == "pending" else MAX_PAUSE_SECONDS
        return Again(min(max(1.0, age / 10), longest), due.attempts + 1)

    def prune(self) -> None:
        self._inbox.prune()
        self._resources.prune()
        records = self._inbox.service.case_records
        records.evidence.prune(records.open_since())
        erase_expired(self._inbox.service)

    def _apply(self, due: Due) -> Outcome:
        self._inbox.service.backup_recovery.ensure()
        event = due.event
        if isinstance(event, OrderEvent):
            return self._orders.handle(due, event)
        if isinstance(event, ReportEvent):
            return self._chart.report(due, event)
        if isinstance(event, MergeEvent):
            return self._feed.merge(event)
        if isinstance(event, ChartEvent):
            return self._feed.chart(due, event)
        if isinstance(event, IdentityEvent):
            return self._feed.identity(event)
        if isinstance(event, RefusalEvent):
            return hold_cases(self._inbox, event)
        return self._resources.handle(due, event)

    def _after(self, error: Exception, due: Due, age: float) -> Outcome:
        if not isinstance(error, OverreadError):
            logger.exception("event %d met an internal error", due.id)
        passing = isinstance(error, Unavailable | OSError) or (
            isinstance(error, StoreRefused) and age < _REFUSED_SECONDS
        )
        lacking = isinstance(error, NotFound) and age < _NOT_FOUND_SECONDS
        cause, cases = cause_of(error), due.cases
        if isinstance(due.event, OrderEvent) and (row := self._orders.placeholder(due, due.event)):
            self._inbox.service.worklist.stall(row, "waiting" if passing or lacking else "failed", cause)
            cases = (row.id,)
        # Cases may be waiting for the report, and only this event can free them.
        if passing or lacking or (isinstance(due.event, ReportEvent) and due.waited):
            return Outcome("pending" if passing and not due.waited else "waiting", cause, cases, None)
        return Outcome("failed", cause, cases)
