"""Events, kept in the order received from before they are acknowledged until they have been handled."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from overread.db.tables import announced_reports as _announced
from overread.db.tables import events as _events
from overread.domain.actions import Author
from overread.domain.errors import BadInput, Conflict, NotFound
from overread.domain.values import Value, digest
from overread.jobs.event_rows import (
    CLOSED,
    UNFINISHED,
    Origin,
    event_reader,
    origin_of,
    short,
    token,
)
from overread.jobs.events import Event, OrderEvent, RefusalEvent
from overread.jobs.lanes import filler_of, lane_of, priority_of, subject_of
from overread.jobs.metrics import Metrics
from overread.jobs.placeholders import placeholder_for, same_order
from overread.jobs.silence import Silence
from overread.jobs.turns import Turns
from overread.ledger.audit import LOOK
from overread.service.audit_trail import case_event, record
from overread.service.progress import priority
from overread.service.runtime import Service
from overread.service.worklist import CaseRow

EventState = Literal["pending", "waiting", "done", "failed", "refused", "dismissed"]

MAX_KEPT_BYTES = 64 * 1024
"""Of one refused message."""
MAX_REFUSED = 10_000
STALE_ORDER = timedelta(days=365)
"""An HL7 order for a day this long past is a replay. A younger one may have been entered late."""


_REVIVED = priority(None)
_AT_ONCE = 500
_SUMMARY = [column for column in _events.c if column.name not in ("awaits", "body", "message", "about")]


class EventSummary(Value):
    """An event as a person sees it. It holds no patient text."""

    id: int
    received: datetime
    route: str
    sender: str
    label: str
    state: EventState
    attempts: int
    cause: str | None
    cases: tuple[str, ...]


class Inbox:
    """Safe to share between threads, and to open from several processes."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.silence = Silence(service)
        self.metrics = Metrics(service, self.depth, self.silence)
        self.on_accepted: Callable[[], None] = lambda: None
        """Only saves the queue a wait."""
        self.poll_wanted = threading.Event()
        """Set when the store says that something has changed, but not what."""
        self._last_accepted = 0.0
        self._database = service.database
        self.turns = Turns(service.database, lambda: self.on_accepted())
        self._insert = self._database.insert(_events).on_conflict_do_nothing().returning(_events.c.number)

    def receiving(self) -> AbstractContextManager[None]:
        """While a sender waits for its acknowledgement."""
        return self._database.right_of_way.taken()

    def quiet_for(self) -> float:
        return 0 if self._database.right_of_way.is_taken else time.monotonic() - self._last_accepted

    def accept(self, origin: Origin, events: Sequence[Event], *, key: str | None = None) -> list[int]:
        """Store the events, all or none, and give their ids; none if ``key`` has been seen before.

        Once this returns they are durable, and each new order is on the worklist. Else ``Unavailable``.
        """
        with self._database.write(urgent=True) as connection:
            ids = self.add(connection, origin, events, key=key)
        self._last_accepted = time.monotonic()
        self.on_accepted()
        return ids

    def add(
        self, connection: sa.Connection, origin: Origin, events: Sequence[Event], *, key: str | None = None
    ) -> list[int]:
        """``accept``, within the caller's transaction."""
        ids: list[int] = []
        for event in map(self._unless_stale, events):
            row = _row(origin, None if ids else key, "pending") | {
                "subject": subject_of(event),
                "filler": filler_of(event),
                "lane": lane_of(connection, event),
                "priority": priority_of(event),
                "body": event.model_dump_json(),
            }
            if (number := connection.scalar(self._insert, row)) is None:
                return []
            ids.append(number)
            if isinstance(event, OrderEvent) and event.opens and event.person:
                rows = [
                    row for one in event.numbers for row in self.service.worklist.with_order(connection, one)
                ]
                if not same_order(rows, event):
                    self.service.worklist.add(connection, placeholder_for(event, self.service.case_records))
        self.metrics.events.labels(origin.route).inc(len(ids))
        return ids

    def pass_over(self, origin: Origin, why: str, patients: Sequence[Event] = (), *, key: str) -> None:
        """Note a sound message that asks nothing of us, for whoever wonders why it gave no case."""
        with self._database.write(urgent=True) as connection:
            if connection.scalar(
                self._insert, _row(origin._replace(about=None), key, "done") | {"cause": short(why)}
            ):
                self.add(connection, origin, patients)
        self.on_accepted()
        self.metrics.passed_over.inc()

    def refuse(
        self, origin: Origin, cause: str, message: bytes, reports: Sequence[RefusalEvent] = ()
    ) -> None:
        with self._database.write(urgent=True) as connection:
            self.add_refused(connection, origin, cause, message, reports)
        self.on_accepted()

    def add_refused(
        self,
        connection: sa.Connection,
        origin: Origin,
        cause: str,
        message: bytes,
        reports: Sequence[RefusalEvent],
    ) -> None:
        """``refuse``, within the caller's transaction."""
        kept = message[:MAX_KEPT_BYTES]
        row = _row(origin, digest("refused", kept.hex()), "refused") | {
            "cause": short(cause),
            "message": kept,
        }
        if refused := connection.scalar(self._insert, row):
            # With nothing that it is about, so that it does not pass for the message's correction.
            holds = [one.model_copy(update={"refused": refused}) for one in reports]
            self.add(connection, origin._replace(about=None), holds)

    def release(self, event_id: int) -> None:
        """No chart lacks a report on account of this event any more."""
        records = self.service.case_records
        if patients := records.evidence.withdraw(event_id):
            records.request_reviews(records.affected_by(patients))

    def events(
        self, states: Sequence[str] = (), *, limit: int = 100, before: int | None = None
    ) -> list[EventSummary]:
        """Newest first. ``before`` is the last id of the page before."""
        query = sa.select(*_SUMMARY).order_by(_events.c.number.desc()).limit(limit)
        if states:
            query = query.where(_events.c.state.in_(states))
        if before is not None:
            query = query.where(_events.c.number < _bounded(before))
        return [_summary(row) for row in self._database.rows(query)]

    def problems(self, *, limit: int = 100, before: int | None = None) -> list[EventSummary]:
        """For a person to see: refused messages, and failed events such as an ambiguous patient."""
        return self.events(("failed", "refused"), limit=limit, before=before)

    def event(self, event_id: int) -> EventSummary:
        return _summary(self._get(event_id))

    def content(self, event_id: int, who: Author) -> bytes:
        """The refused message, or an unfinished event as JSON. It holds patient text, so it is audited."""
        row = self._get(event_id)
        self.audit(LOOK, who, event_id)
        return bytes(row.message or (row.body or "").encode())

    def audit(self, action: str, who: Author, event_id: int) -> None:
        case = next(iter(self.event(event_id).cases), "")
        record(self.service, [case_event(self.service, action, who, case, None, {"event": str(event_id)})])()

    def refused(self, event_id: int) -> tuple[Origin, bytes] | None:
        """What was kept of a message, if it was refused."""
        row = self._get(event_id)
        return (origin_of(row), bytes(row.message)) if row.state == "refused" else None

    def close(self, event_id: int, why: str) -> EventSummary:
        self._database.execute(_events.update().where(_events.c.number == event_id), CLOSED | {"cause": why})
        self.release(event_id)
        return self.event(event_id)

    def depth(self) -> dict[str, int]:
        """Events that are not done, by state; the reviews that are asked for; and the outbox."""
        states = ("pending", "waiting", "failed", "refused")
        query = sa.select(_events.c.state, sa.func.count()).where(_events.c.state.in_(states))
        counts = {row[0]: row[1] for row in self._database.rows(query.group_by(_events.c.state))}
        return {state: counts.get(state, 0) for state in states} | {
            "reviews": self.service.worklist.count_due(),
            "outbox": self.service.ledger.outbox.count(),
        }

    def retry_case(self, case_id: str, who: Author) -> CaseRow:
        """Try a case again now. ``Conflict`` for a cancelled one."""
        row = self.service.worklist.get(case_id)
        if row.state == "cancelled":
            raise Conflict("a cancelled case is not reviewed")
        self.service.ledger.audit("retry", who, row.id, row.patient)
        row = self.service.case_records.request_review(row.id)
        if row.patient is None:
            self._revive(_events.c.cases.contains(row.id, autoescape=True))
        return row

    def retry_event(self, event_id: int) -> EventSummary:
        row = self._get(event_id)
        if row.state != "done" and row.body is None:
            raise BadInput("a refused message cannot be tried again: mend it and send it anew")
        if row.state == "done":
            raise Conflict("this event has been handled")
        if row.subject and not row.cases and isinstance(event_reader().validate_json(row.body), OrderEvent):
            # It names no case, so nothing could mark it as replaced when a newer one was applied.
            newer = (_events.c.state == "done") & (_events.c.subject == row.subject) & (_events.c.cases != "")
            if self._database.scalar(sa.select(sa.exists().where(newer, _events.c.number > row.number))):
                raise Conflict("a newer message about this order has been applied: send this one anew")
        self._revive(_events.c.number == row.number)
        return self.event(event_id)

    def arrived(self, names: Iterable[str]) -> None:
        """These identifiers or references are in the store now, so what awaits them goes next."""
        query = sa.select(_events.c.number, _events.c.awaits).where(_events.c.state.in_(UNFINISHED))
        waiting = self._database.rows(query)
        tokens = set(map(token, names)) if waiting else set()
        woken = [row.number for row in waiting if not tokens.isdisjoint((row.awaits or "").split())]
        for start in range(0, len(woken), _AT_ONCE):
            self._revive(_events.c.number.in_(woken[start : start + _AT_ONCE]))

    def prune(self) -> None:
        """Forget what ended long ago. The event of a failed case stays, since a retry needs it."""
        old = time.time() - self.service.settings.keep_events_days * 86_400
        # A refused report holds its patient's cases, and stays so that somebody can dismiss it.
        is_idle = (_events.c.state == "refused") & _events.c.number.not_in(sa.select(_announced.c.event))
        refused = sa.select(_events.c.number).where(is_idle)
        surplus = refused.order_by(_events.c.number.desc()).offset(MAX_REFUSED).limit(1).scalar_subquery()
        with self._database.write() as connection:
            # A message that has failed may hold a report, and stays until somebody dismisses it.
            given_up = (_events.c.state == "failed") & _events.c.about.is_(None) | (
                _events.c.state == "dismissed"
            )
            caseless = given_up & (_events.c.cases == "")
            finished = (_events.c.state == "done") | is_idle | caseless
            connection.execute(_events.delete().where(finished, _events.c.received < old))
            connection.execute(_events.delete().where(is_idle, _events.c.number <= surplus))

    def _unless_stale(self, event: Event) -> Event:
        day = event.trigger.date if isinstance(event, OrderEvent) else None
        stale = day and day.latest < self.service.case_records.today() - STALE_ORDER
        return event.model_copy(update={"opens": False}) if stale else event

    def _revive(self, which: sa.ColumnElement[bool]) -> None:
        unfinished = sa.and_(
            _events.c.state.in_((*UNFINISHED, "dismissed")), _events.c.body.is_not(None), which
        )
        self._database.execute(_events.update().where(unfinished), {"state": "waiting", "priority": _REVIVED})
        self.on_accepted()

    def _get(self, event_id: int) -> sa.Row[Any]:
        with self._database.read() as connection:
            row = connection.execute(_events.select().where(_events.c.number == _bounded(event_id))).first()
        if row is None:
            raise NotFound(f"there is no event {event_id}")
        return row


def _row(origin: Origin, key: str | None, state: EventState) -> dict[str, Any]:
    about = origin.about
    return {
        "about": about and about.model_dump_json(exclude_defaults=True),
        "known_as": token(about.names[0]) if about and about.names else None,
        "key": key,
        "received": time.time(),
        "route": origin.route,
        "sender": short(origin.sender),
        "label": short(origin.label),
        "state": state,
    }


def _bounded(number: int) -> int:
    return max(0, min(number, 2**62))


def _summary(row: sa.Row[Any]) -> EventSummary:
    return EventSummary(
        id=row.number,
        received=datetime.fromtimestamp(row.received, UTC),
        route=row.route,
        sender=row.sender,
        label=row.label,
        state=row.state,
        attempts=row.attempts,
        cause=row.cause,
        cases=tuple(row.cases.split()),
    )
