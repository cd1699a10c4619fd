"""Events, kept in the order received from before they are acknowledged until they have been handled."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter
from pydantic_core import to_json

from overread.db.tables import events as _events
from overread.domain.actions import Author
from overread.domain.errors import BadInput, Conflict, NotFound
from overread.domain.feed import Person
from overread.domain.values import Value, digest
from overread.jobs.events import About, Event, MergeEvent, OrderEvent, ResourceEvent
from overread.jobs.metrics import Metrics
from overread.jobs.placeholders import placeholder_for, same_order
from overread.jobs.silence import Silence
from overread.ledger.audit import LOOK
from overread.service.audit_trail import case_event, record
from overread.service.progress import BACKLOG, most_urgent, priority
from overread.service.runtime import Service
from overread.service.worklist import CaseRow

Route = Literal["mllp", "http", "subscription", "operation", "poll", "load"]
EventState = Literal["pending", "waiting", "done", "failed", "refused", "dismissed"]

MAX_KEPT_BYTES = 64 * 1024
"""Of one refused message."""
MAX_REFUSED = 10_000
STALE_ORDER = timedelta(days=365)
"""An HL7 order for a day this long past is a replay. A younger one may have been entered late."""
_MAX_TEXT = 500

_FIRST, _REVIVED, _RETRIED = 1, priority(None), 2 * BACKLOG
_UNFINISHED = ("waiting", "failed")
_UNDER_WAY = ("pending", "waiting")
_AT_ONCE = 500
_CLOSED = {"state": "done"} | dict.fromkeys(("priority", "body", "message", "about", "known_as"))
_SUMMARY = [column for column in _events.c if column.name not in ("awaits", "body", "message", "about")]


class Origin(NamedTuple):
    route: Route
    sender: str
    """An address, or the name of a token."""
    label: str
    """The message's type and control id, or the resource."""
    about: About | None = None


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
    subject: str | None
    origin: Origin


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
        self.silence = Silence(service)
        self.metrics = Metrics(service, self.depth, self.silence)
        self.on_accepted: Callable[[], None] = lambda: None
        """Only saves the queue a wait."""
        self.poll_wanted = threading.Event()
        """Set when the store says that something has changed, but not what."""
        self.last_accepted = 0.0
        """By the monotonic clock."""
        self._database = service.database
        self._insert = self._database.insert(_events).on_conflict_do_nothing().returning(_events.c.number)

    def accept(self, origin: Origin, events: Sequence[Event], *, key: str | None = None) -> list[int]:
        """Store the events, all or none, and give their ids; none if ``key`` has been seen before.

        Once this returns they are durable, and each new order is on the worklist. Else ``Unavailable``.
        """
        with self._database.write(urgent=True) as connection:
            ids = self.add(connection, origin, events, key=key)
        self.last_accepted = time.monotonic()
        self.on_accepted()
        return ids

    def add(
        self, connection: sa.Connection, origin: Origin, events: Sequence[Event], *, key: str | None = None
    ) -> list[int]:
        """``accept``, within the caller's transaction."""
        ids: list[int] = []
        for event in map(self._unless_stale, events):
            row = _row(origin, None if ids else key, "pending") | {
                "subject": _subject(event),
                "lane": _lane(connection, event),
                "priority": _priority(event),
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
                self._insert, _row(origin._replace(about=None), key, "done") | {"cause": _short(why)}
            ):
                self.add(connection, origin, patients)
        self.on_accepted()
        self.metrics.passed_over.inc()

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
        self.audit(LOOK, who, event_id)
        return bytes(row.message or (row.body or "").encode())

    def audit(self, action: str, who: Author, event_id: int) -> None:
        case = next(iter(self.event(event_id).cases), "")
        record(self.service, [case_event(self.service, action, who, case, None, {"event": str(event_id)})])()

    def refused(self, event_id: int) -> tuple[Origin, bytes] | None:
        """What was kept of a message, if it was refused."""
        row = self._get(event_id)
        return (_origin(row), bytes(row.message)) if row.state == "refused" else None

    def close(self, event_id: int, why: str) -> EventSummary:
        with self._database.write() as connection:
            connection.execute(_events.update().where(_events.c.number == event_id), _CLOSED | {"cause": why})
        return self.event(event_id)

    def depth(self) -> dict[str, int]:
        """Events that are not done, by state; the reviews that are asked for; and the outbox."""
        states = ("pending", "waiting", "failed", "refused")
        query = sa.select(_events.c.state, sa.func.count()).where(_events.c.state.in_(states))
        with self._database.read() as connection:
            counts = {row[0]: row[1] for row in connection.execute(query.group_by(_events.c.state))}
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
        if row.subject and not row.cases and isinstance(_reader().validate_json(row.body), OrderEvent):
            # It names no case, so nothing could mark it as replaced when a newer one was applied.
            newer = (_events.c.state == "done") & (_events.c.subject == row.subject) & (_events.c.cases != "")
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

    def due_lanes(self, limit: int) -> list[tuple[str, int]]:
        """Those with an event due, and its priority. Of equals the newest is first, to pass an import."""
        query = sa.select(_events.c.lane, _events.c.priority).where(_is_due())
        with self._database.read() as connection:
            found = connection.execute(
                query.order_by(_events.c.priority, _events.c.number.desc()).limit(limit)
            )
            return most_urgent(found)

    def due_events(self, lane: str) -> list[str]:
        query = sa.select(_events.c.number).where(_is_due(), _events.c.lane == lane)
        with self._database.read() as connection:
            return list(map(str, connection.scalars(query.order_by(_events.c.number).limit(50))))

    def take(self, event_id: int) -> Due | None:
        """None unless it is next: an earlier event whose outcome was not stored will be applied again."""
        earlier = _events.alias("unsettled")
        behind = sa.exists().where(
            earlier.c.lane == _events.c.lane, earlier.c.state == "pending", earlier.c.number < event_id
        )
        with self._database.read() as connection:
            row = connection.execute(
                _events.select().where(_events.c.number == event_id, _events.c.priority > 0, ~behind)
            ).first()
        if row is None:
            return None
        event, cases = _reader().validate_json(row.body), tuple(row.cases.split())
        origin, waited = _origin(row), row.state == "waiting"
        return Due(row.number, event, row.received, row.attempts, waited, cases, row.subject, origin)

    def said_before(self, due: Due, event: OrderEvent) -> list[OrderEvent]:
        """The other messages with one of this order's numbers that have had their turn, as they came."""
        subjects = [_order_token(event, number) for number in event.numbers]
        query = sa.select(_events.c.body).where(
            _events.c.state.in_(("done", *_UNFINISHED)),
            _events.c.subject.in_(subjects),
            _events.c.number != due.id,
            _events.c.body.is_not(None),
        )
        with self._database.read() as connection:
            bodies = connection.scalars(query.order_by(_events.c.number))
            return list(map(OrderEvent.model_validate_json, bodies))

    def retry(self, event: str, attempts: int) -> None:
        self.retry_unfinished(_events.c.number == int(event), _events.c.attempts == attempts)

    def retry_unfinished(self, *which: sa.ColumnElement[bool]) -> None:
        paused = _events.update().where(_events.c.state.in_(_UNDER_WAY), _events.c.priority.is_(None), *which)
        with self._database.write() as connection:
            connection.execute(paused, {"priority": _RETRIED})
        self.on_accepted()

    def settle(self, due: Due, outcome: Outcome) -> list[int]:
        """Gives the events that had been held up or had failed, and are now done with."""
        values: dict[str, Any] = {
            "state": outcome.state,
            "cause": outcome.cause and _short(outcome.cause),
            "cases": " ".join(outcome.cases),
            "attempts": due.attempts + 1,
            "priority": None,
        }
        if outcome.awaits is not None:
            values["awaits"] = " ".join(map(_token, outcome.awaits))
        if outcome.state == "done" and not isinstance(due.event, OrderEvent):
            # An order's is kept, in case an older message is still on its way.
            values |= _CLOSED
        elif outcome.event:
            values["body"] = outcome.event.model_dump_json()
        with self._database.write() as connection:
            connection.execute(_events.update().where(_events.c.number == due.id), values)
            replaces = isinstance(due.event, OrderEvent | ResourceEvent) and not due.waited
            if replaces and outcome.state != "pending":
                self._supersede(connection, due, outcome)
            applied = outcome.state in ("done", "waiting") and due.origin.about
            mended = _drop_corrected(connection, due.id, applied) if applied else []
        return [due.id, *mended] if outcome.state == "done" and due.attempts else mended

    def prune(self) -> None:
        """Forget what ended long ago. The event of a failed case stays, since a retry needs it."""
        old = time.time() - self.service.settings.keep_events_days * 86_400
        refused = sa.select(_events.c.number).where(_events.c.state == "refused")
        surplus = refused.order_by(_events.c.number.desc()).offset(MAX_REFUSED).limit(1).scalar_subquery()
        with self._database.write() as connection:
            # A message that has failed may hold a report, and stays until somebody dismisses it.
            given_up = (_events.c.state == "failed") & _events.c.about.is_(None) | (
                _events.c.state == "dismissed"
            )
            caseless = given_up & (_events.c.cases == "")
            finished = _events.c.state.in_(("done", "refused")) | caseless
            connection.execute(_events.delete().where(finished, _events.c.received < old))
            connection.execute(
                _events.delete().where(_events.c.state == "refused", _events.c.number <= surplus)
            )

    def _unless_stale(self, event: Event) -> Event:
        day = event.trigger.date if isinstance(event, OrderEvent) else None
        stale = day and day.latest < self.service.case_records.today() - STALE_ORDER
        return event.model_copy(update={"opens": False}) if stale else event

    def _supersede(self, connection: sa.Connection, due: Due, outcome: Outcome) -> None:
        """The newer word on a resource or a case replaces the older, which must not be applied after it."""
        earlier = _events.update().where(
            _events.c.state.in_(_UNFINISHED),
            _events.c.subject == due.subject,
            _events.c.number < due.id,
        )
        done = {"state": "done", "priority": None, "cause": f"replaced by event {due.id}"}
        if isinstance(due.event, OrderEvent):
            if not due.event.person or not outcome.cases:
                return
            earlier = earlier.where(_events.c.cases == outcome.cases[0])
        else:
            done["body"] = None
        connection.execute(earlier, done)

    def _revive(self, which: sa.ColumnElement[bool]) -> None:
        unfinished = sa.and_(
            _events.c.state.in_((*_UNFINISHED, "dismissed")), _events.c.body.is_not(None), which
        )
        with self._database.write() as connection:
            connection.execute(_events.update().where(unfinished), {"state": "waiting", "priority": _REVIVED})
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
def _is_due() -> sa.ColumnElement[bool]:
    """An event that could not be applied, and awaits its next try, holds up the later ones of its lane."""
    earlier = _events.alias("earlier")
    paused = sa.exists().where(
        earlier.c.lane == _events.c.lane,
        earlier.c.state == "pending",
        earlier.c.priority.is_(None),
        earlier.c.number < _events.c.number,
    )
    return (_events.c.priority > 0) & ~paused


def _drop_corrected(connection: sa.Connection, event: int, about: About) -> list[int]:
    """A failed order has a case to show it, and is replaced together with that."""
    stuck = (_events.c.state == "refused") | _events.c.state.in_(_UNFINISHED) & (_events.c.cases == "")
    named = _events.c.known_as.in_([_token(name) for name in about.names])
    found = connection.execute(
        sa.select(_events.c.number, _events.c.about).where(named, stuck, _events.c.number < event)
    )
    mended = [row.number for row in found if about.corrects(About.model_validate_json(row.about))]
    if mended:
        done = _CLOSED | {"cause": f"replaced by event {event}"}
        connection.execute(_events.update().where(_events.c.number.in_(mended)), done)
    return mended


def _origin(row: sa.Row[Any]) -> Origin:
    return Origin(
        row.route, row.sender, row.label, About.model_validate_json(row.about) if row.about else None
    )


def _row(origin: Origin, key: str | None, state: EventState) -> dict[str, Any]:
    about = origin.about
    return {
        "about": about and about.model_dump_json(exclude_defaults=True),
        "known_as": _token(about.names[0]) if about and about.names else None,
        "key": key,
        "received": time.time(),
        "route": origin.route,
        "sender": _short(origin.sender),
        "label": _short(origin.label),
        "state": state,
    }


def _priority(event: Event) -> int:
    if isinstance(event, ResourceEvent):
        return _FIRST if event.requested else priority(event.day, backlog=event.backlog)
    day = (event.trigger.date or event.placed) if isinstance(event, OrderEvent) else None
    return priority(day.latest if day else None)


def _lane(connection: sa.Connection, event: Event) -> str | None:
    """A patient's messages share a lane. One about an order joins the unfinished ones, whomever it names."""
    person = event.merged if isinstance(event, MergeEvent) else getattr(event, "person", None)
    own = _token(person.values[0]) if person and person.values else _subject(event)
    if person is not None:
        # What follows a merge names the survivor, and must not be applied before it.
        own = connection.scalar(_lane_of_subject(), {"subject": _patient_token(person)}) or own
    if not isinstance(event, OrderEvent):
        return own
    lane = connection.scalar(_lane_of_subject(), {"subject": _subject(event)})
    if lane is None and person is None and event.lacks_placer_number:
        named = _events.c.body.contains(f":{to_json(event.trigger.order).decode()}", autoescape=True)
        lane = connection.scalar(sa.select(_events.c.lane).where(_events.c.state.in_(_UNDER_WAY), named))
    return lane or own


@cache
def _lane_of_subject() -> sa.Select[Any]:
    under_way = sa.or_(*(_events.c.state == state for state in _UNDER_WAY))
    return sa.select(_events.c.lane).where(under_way, _events.c.subject == sa.bindparam("subject")).limit(1)


def _subject(event: Event) -> str | None:
    """The order or resource on which it is the latest word."""
    if isinstance(event, OrderEvent):
        return _order_token(event, event.trigger.order)
    if isinstance(event, MergeEvent):
        return _patient_token(event.survivor)
    return _token(event.reference) if isinstance(event, ResourceEvent) else None


def _patient_token(person: Person) -> str:
    return _token(f"patient {person.values[0]}")


def _order_token(event: OrderEvent, number: str | None) -> str:
    return _token(f"{event.trigger.kind} {number}")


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
