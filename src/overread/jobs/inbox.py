"""Events, kept in the order received from before they are acknowledged until they have been handled."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter

from overread.db.tables import events as _events
from overread.domain.actions import Author
from overread.domain.errors import BadInput, Conflict, NotFound
from overread.domain.values import Value, digest
from overread.jobs.events import Event, OrderEvent, Person, ResourceEvent
from overread.jobs.metrics import Metrics
from overread.jobs.placeholders import placeholder_for, same_order
from overread.jobs.rush import Rush
from overread.ledger.audit import LOOK
from overread.service.audit_trail import case_event, post
from overread.service.runtime import Service
from overread.service.worklist import CaseRow, Filter

Route = Literal["mllp", "http", "subscription", "operation", "poll"]
EventState = Literal["pending", "waiting", "done", "failed", "refused"]

MAX_KEPT_BYTES = 64 * 1024
"""Of one refused message."""
MAX_REFUSED = 10_000
_MAX_TEXT = 500

_NOW, _FIRST = 0.0, -1.0
_UNFINISHED = ("waiting", "failed")
_AT_ONCE = 500
_SUMMARY = [column for column in _events.c if column.name not in ("awaits", "body", "message")]


class Origin(NamedTuple):
    route: Route
    sender: str
    """An address, or the name of a token."""
    label: str
    """The message's type and control id, or the resource."""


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


@dataclass(frozen=True)
class Due:
    """An event whose turn it is."""

    id: int
    event: Event
    received: float
    attempts: int
    waited: bool
    """Whether it has been applied as far as it could be, and has since only been waiting."""
    cases: tuple[str, ...]
    lane: str | None


@dataclass(frozen=True)
class Outcome:
    """``pending`` holds up the later events of its lane; ``waiting`` does not."""

    state: Literal["pending", "waiting", "done", "failed"] = "done"
    cause: str | None = None
    cases: Sequence[str] = ()
    awaits: Collection[str] | None = ()
    """The identifiers or references whose arrival is worth another try at once. None keeps them."""
    event: Event | None = None
    """The event with what has been learnt, for the next try."""


class Inbox:
    """Safe to share between threads, and to open from several processes."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.metrics = Metrics(service, self.depth)
        self.on_accepted: Callable[[], None] = lambda: None
        """Only saves the queue a wait."""
        self.poll_wanted = threading.Event()
        """Set when the store says that something has changed, but not what."""
        self.rush = Rush()
        self._database = service.database
        self._insert = self._database.insert(_events).on_conflict_do_nothing().returning(_events.c.number)

    def accept(self, origin: Origin, events: Sequence[Event], *, key: str | None = None) -> list[int]:
        """Store the events, all or none, and give their ids; none if ``key`` has been seen before.

        Once this returns they are durable, and each new order is on the worklist. Else ``Unavailable``.
        """
        with self._database.write(urgent=True) as connection:
            ids = self.add(connection, origin, events, key=key)
        self.on_accepted()
        return ids

    def add(
        self, connection: sa.Connection, origin: Origin, events: Sequence[Event], *, key: str | None = None
    ) -> list[int]:
        """``accept``, within the caller's transaction."""
        ids: list[int] = []
        for event in events:
            first = isinstance(event, ResourceEvent) and event.requested
            row = _row(origin, None if ids else key, "pending") | {
                "lane": _lane(event),
                "due": _FIRST if first else _NOW,
                "body": event.model_dump_json(),
            }
            if (number := connection.scalar(self._insert, row)) is None:
                return []
            ids.append(number)
            if isinstance(event, OrderEvent) and event.opens and event.person:
                rows = self.service.worklist.with_order(connection, event.trigger.order or "")
                if not same_order(rows, event):
                    self.service.worklist.add(connection, placeholder_for(event, self.service.case_records))
        self.metrics.events.labels(origin.route).inc(len(ids))
        return ids

    def pass_over(self, origin: Origin, why: str, *, key: str) -> None:
        """Note a sound message that asks nothing of us, for whoever wonders why it gave no case."""
        with self._database.write(urgent=True) as connection:
            connection.execute(self._insert, _row(origin, key, "done") | {"cause": _short(why)})

    def refuse(self, origin: Origin, cause: str, message: bytes) -> None:
        kept = message[:MAX_KEPT_BYTES]
        row = _row(origin, digest("refused", kept.hex()), "refused") | {
            "cause": _short(cause),
            "message": kept,
        }
        with self._database.write(urgent=True) as connection:
            connection.execute(self._insert, row)

    def events(
        self, states: Sequence[str] = (), *, limit: int = 100, before: int | None = None
    ) -> list[EventSummary]:
        """Newest first. ``before`` is the last id of the page before."""
        query = sa.select(*_SUMMARY).order_by(_events.c.number.desc()).limit(limit)
        if states:
            query = query.where(_events.c.state.in_(states))
        if before is not None:
            query = query.where(_events.c.number < _bounded(before))
        with self._database.read() as connection:
            return [_summary(row) for row in connection.execute(query)]

    def problems(self, *, limit: int = 100, before: int | None = None) -> list[EventSummary]:
        """For a person to see: refused messages, and failed events such as an ambiguous patient."""
        return self.events(("failed", "refused"), limit=limit, before=before)

    def event(self, event_id: int) -> EventSummary:
        return _summary(self._get(event_id))

    def content(self, event_id: int, who: Author) -> bytes:
        """The refused message, or an unfinished event as JSON. It holds patient text, so it is audited."""
        row = self._get(event_id)
        look = case_event(
            self.service, LOOK, who, next(iter(row.cases.split()), ""), None, {"event": str(row.number)}
        )
        self.service.ledger.outbox.send(*post(self.service, [look]))
        return bytes(row.message or (row.body or "").encode())

    def depth(self) -> dict[str, int]:
        """Events that are not done, by state; the reviews that are asked for; and the outbox."""
        states = ("pending", "waiting", "failed", "refused")
        query = sa.select(_events.c.state, sa.func.count()).where(_events.c.state.in_(states))
        with self._database.read() as connection:
            counts = {row[0]: row[1] for row in connection.execute(query.group_by(_events.c.state))}
        return {state: counts.get(state, 0) for state in states} | {
            "reviews": self.service.worklist.counts(Filter(states=["queued"])).get("queued", 0),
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
        if row.state == "refused":
            raise BadInput("a refused message cannot be tried again: mend it and send it anew")
        if row.state == "done":
            raise Conflict("this event has been handled")
        if row.lane and not row.cases and isinstance(_reader().validate_json(row.body), OrderEvent):
            # It names no case, so nothing could mark it as replaced when a newer one was applied.
            newer = (_events.c.state == "done") & (_events.c.lane == row.lane) & (_events.c.cases != "")
            with self._database.read() as connection:
                if connection.scalar(sa.select(sa.exists().where(newer, _events.c.number > row.number))):
                    raise Conflict("a newer message about this order has been applied: send this one anew")
        self._revive(_events.c.number == row.number)
        return self.event(event_id)

    def arrived(self, names: Iterable[str]) -> None:
        """These identifiers or references are in the store now, so what awaits them goes next."""
        query = sa.select(_events.c.number, _events.c.awaits).where(_events.c.state.in_(_UNFINISHED))
        with self._database.read() as connection:
            waiting = connection.execute(query).all()
        tokens = set(map(_token, names)) if waiting else set()
        woken = [row.number for row in waiting if not tokens.isdisjoint((row.awaits or "").split())]
        for start in range(0, len(woken), _AT_ONCE):
            self._revive(_events.c.number.in_(woken[start : start + _AT_ONCE]))

    def merge(self, merged: Person, survivor: Person) -> list[str]:
        """Let orders that wait for a merged-away patient look for the survivor too, and give their cases."""
        query = sa.select(_events.c.number, _events.c.awaits).where(_events.c.state.in_(_UNFINISHED))
        tokens = set(map(_token, merged.values))
        cases = []
        with self._database.write() as connection:
            waiting = connection.execute(query).all()
            for number in (row.number for row in waiting if tokens & set((row.awaits or "").split())):
                this = _events.c.number == number
                row = connection.execute(_events.select().where(this)).one()
                event = _reader().validate_json(row.body)
                if isinstance(event, OrderEvent) and event.person and event.person.is_same(merged):
                    body = event.model_copy(update={"person": event.person.also_known_as(survivor)})
                    again = {"body": body.model_dump_json(), "state": "waiting", "due": _NOW}
                    connection.execute(_events.update().where(this), again)
                    cases += row.cases.split()
        return cases

    def next_due(self, *, retries: bool = True) -> Due | None:
        """New events first, in order; then those whose time for another try has come."""
        with self._database.read() as connection:
            row = connection.execute(_next_due(), {"now": time.time() if retries else _NOW}).first()
        if row is None:
            return None
        event = _reader().validate_json(row.body)
        cases = tuple(row.cases.split())
        return Due(row.number, event, row.received, row.attempts, row.state == "waiting", cases, row.lane)

    def settle(self, due: Due, outcome: Outcome, *, again_in: float) -> None:
        values: dict[str, Any] = {
            "state": outcome.state,
            "cause": outcome.cause and _short(outcome.cause),
            "cases": " ".join(outcome.cases),
            "attempts": due.attempts + 1,
            "due": time.time() + again_in if outcome.state in ("pending", "waiting") else None,
        }
        if outcome.awaits is not None:
            values["awaits"] = " ".join(map(_token, outcome.awaits))
        if outcome.state == "done":
            values["body"] = None
        elif outcome.event:
            values["body"] = outcome.event.model_dump_json()
        with self._database.write() as connection:
            connection.execute(_events.update().where(_events.c.number == due.id), values)
            if due.lane and not due.waited and outcome.state != "pending":
                self._supersede(connection, due, outcome)

    def prune(self) -> None:
        """Forget what ended long ago. The event of a failed case stays, since a retry needs it."""
        old = time.time() - self.service.settings.keep_events_days * 86_400
        refused = sa.select(_events.c.number).where(_events.c.state == "refused")
        surplus = refused.order_by(_events.c.number.desc()).offset(MAX_REFUSED).limit(1).scalar_subquery()
        with self._database.write() as connection:
            caseless = (_events.c.state == "failed") & (_events.c.cases == "")
            finished = _events.c.state.in_(("done", "refused")) | caseless
            connection.execute(_events.delete().where(finished, _events.c.received < old))
            connection.execute(
                _events.delete().where(_events.c.state == "refused", _events.c.number <= surplus)
            )

    def _supersede(self, connection: sa.Connection, due: Due, outcome: Outcome) -> None:
        """The newer word on a resource or a case replaces the older, which must not be applied after it."""
        earlier = _events.update().where(
            _events.c.state.in_(_UNFINISHED),
            _events.c.lane == due.lane,
            _events.c.number < due.id,
        )
        if isinstance(due.event, OrderEvent):
            if not due.event.person or not outcome.cases:
                return
            earlier = earlier.where(_events.c.cases == outcome.cases[0])
        done = {"state": "done", "due": None, "body": None, "cause": f"replaced by event {due.id}"}
        connection.execute(earlier, done)

    def _revive(self, which: sa.ColumnElement[bool]) -> None:
        unfinished = sa.and_(_events.c.state.in_(_UNFINISHED), which)
        with self._database.write() as connection:
            connection.execute(_events.update().where(unfinished), {"state": "waiting", "due": _NOW})
        self.on_accepted()

    def _get(self, event_id: int) -> sa.Row[Any]:
        with self._database.read() as connection:
            row = connection.execute(_events.select().where(_events.c.number == _bounded(event_id))).first()
        if row is None:
            raise NotFound(f"there is no event {event_id}")
        return row


@cache
def _reader() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


@cache
def _next_due() -> sa.Select[Any]:
    earlier = _events.alias("earlier")
    held_up = sa.exists().where(
        earlier.c.state == "pending", earlier.c.lane == _events.c.lane, earlier.c.number < _events.c.number
    )
    query = _events.select().where(_events.c.due <= sa.bindparam("now"), ~held_up)
    return query.order_by(_events.c.due, _events.c.number).limit(1)


def _row(origin: Origin, key: str | None, state: EventState) -> dict[str, Any]:
    return {
        "key": key,
        "received": time.time(),
        "route": origin.route,
        "sender": _short(origin.sender),
        "label": _short(origin.label),
        "state": state,
    }


def _lane(event: Event) -> str | None:
    if isinstance(event, OrderEvent):
        return _token(f"{event.trigger.kind} {event.trigger.order}")
    return _token(event.reference) if isinstance(event, ResourceEvent) else None


def _token(name: str) -> str:
    """Of one length and one alphabet, whatever a sender wrote."""
    return digest(name)[:24]


def _short(text: str) -> str:
    text = text[:_MAX_TEXT]
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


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
