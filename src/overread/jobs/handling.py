"""Taking events from the inbox one at a time, which is what keeps an order from getting two cases."""

import logging
import time

from overread.domain.errors import NotFound, OverreadError, StoreRefused, Unavailable
from overread.jobs.events import MergeEvent, OrderEvent, ReportEvent
from overread.jobs.inbox import Due, Inbox, Outcome
from overread.jobs.on_chart import OnChart
from overread.jobs.on_order import OnOrder
from overread.jobs.on_resource import OnResource
from overread.jobs.placeholders import show

logger = logging.getLogger(__name__)

MAX_PAUSE_SECONDS = 300
_MAX_PAUSE_WHILE_AWAY = 30
# A store may refuse us for a while, as when a password is being changed.
_REFUSED_SECONDS = 3600
_NOT_FOUND_SECONDS = 14 * 86_400


def cause_of(error: Exception) -> str:
    """Only our own errors are known to hold no patient text."""
    return str(error) if isinstance(error, OverreadError) else f"internal error ({type(error).__name__})"


class Handling:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._orders = OnOrder(inbox.service)
        self._chart = OnChart(inbox)
        self.resources = OnResource(inbox, self._chart)

    def handle(self, due: Due) -> None:
        """It can be repeated safely. ``Unavailable`` if the outcome could not be stored."""
        age = time.time() - due.received
        try:
            outcome = self._apply(due)
        except Exception as error:
            outcome = self._after(error, due, age)
        longest = _MAX_PAUSE_WHILE_AWAY if outcome.state == "pending" else MAX_PAUSE_SECONDS
        # A second at first, three after a minute, three minutes after an hour.
        self._inbox.settle(due, outcome, again_in=min(max(1.0, age / 20), longest))
        if outcome.state == "failed":
            logger.error("event %d failed: %s", due.id, outcome.cause)
        elif outcome.state == "done" or not due.attempts:
            logger.info("event %d is %s", due.id, outcome.state, extra={"cases": list(outcome.cases)})

    def _apply(self, due: Due) -> Outcome:
        self._inbox.service.backup_recovery.ensure()
        event = due.event
        if isinstance(event, OrderEvent):
            return self._orders.handle(due, event)
        if isinstance(event, ReportEvent):
            return self._chart.report(due, event)
        if isinstance(event, MergeEvent):
            return self._chart.merge(due, event)
        return self.resources.handle(due, event)

    def _after(self, error: Exception, due: Due, age: float) -> Outcome:
        if not isinstance(error, OverreadError):
            logger.exception("event %d met an internal error", due.id)
        passing = isinstance(error, Unavailable | OSError) or (
            isinstance(error, StoreRefused) and age < _REFUSED_SECONDS
        )
        lacking = isinstance(error, NotFound) and age < _NOT_FOUND_SECONDS
        cause, cases = cause_of(error), due.cases
        if isinstance(due.event, OrderEvent) and (row := self._orders.placeholder(due, due.event)):
            show(self._inbox.service.case_records, row, "waiting" if passing or lacking else "failed", cause)
            cases = (row.id,)
        if passing or lacking:
            return Outcome("pending" if passing and not due.waited else "waiting", cause, cases, None)
        if isinstance(due.event, ReportEvent):
            self._chart.release(due.cases)
        return Outcome("failed", cause, cases)
