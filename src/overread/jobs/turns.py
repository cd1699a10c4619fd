"""Whose turn it is among the stored events, and what came of it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import events as _events
from overread.jobs.event_rows import (
    CLOSED,
    UNDER_WAY,
    UNFINISHED,
    Origin,
    event_reader,
    origin_of,
    short,
    token,
)
from overread.jobs.events import About, Event, IdentityEvent, OrderEvent, ResourceEvent
from overread.jobs.lanes import order_token
from overread.service.progress import BACKLOG, most_urgent

_RETRIED = 2 * BACKLOG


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


class Turns:
    def __init__(self, database: Database, on_due: Callable[[], None]) -> None:
        self._database, self._on_due = database, on_due

    def due_lanes(self, limit: int) -> list[tuple[str, int]]:
        """Those with an event due, and its priority. Of equals the newest is first, to pass an import."""
        query = sa.select(_events.c.lane, _events.c.priority).where(_is_due())
        query = query.order_by(_events.c.priority, _events.c.number.desc()).limit(limit)
        return most_urgent(self._database.rows(query))

    def due_events(self, lane: str) -> list[str]:
        query = sa.select(_events.c.number).where(_is_due(), _events.c.lane == lane)
        return list(map(str, self._database.scalars(query.order_by(_events.c.number).limit(50))))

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
        event, cases = event_reader().validate_json(row.body), tuple(row.cases.split())
        origin, waited = origin_of(row), row.state == "waiting"
        return Due(row.number, event, row.received, row.attempts, waited, cases, row.subject, origin)

    def said_before(self, due: Due, event: OrderEvent) -> list[OrderEvent]:
        """The other messages with one of this order's numbers that have had their turn, as they came."""
        subjects = [order_token(event, number) for number in event.numbers]
        had_turn = _events.c.state.in_(("done", *UNFINISHED))
        named = had_turn & _events.c.subject.in_(subjects)
        if event.lacks_placer_number:
            named |= had_turn & _events.c.filler.in_(subjects)
        query = sa.select(_events.c.body).where(
            named, _events.c.number != due.id, _events.c.body.is_not(None)
        )
        bodies = self._database.scalars(query.order_by(_events.c.number))
        return list(map(OrderEvent.model_validate_json, bodies))

    def retry(self, event: str, attempts: int) -> None:
        self.retry_unfinished(_events.c.number == int(event), _events.c.attempts == attempts)

    def retry_unfinished(self, *which: sa.ColumnElement[bool]) -> None:
        paused = _events.update().where(_events.c.state.in_(UNDER_WAY), _events.c.priority.is_(None), *which)
        self._database.execute(paused, {"priority": _RETRIED})
        self._on_due()

    def settle(self, due: Due, outcome: Outcome) -> list[int]:
        """Gives the events that had been held up or had failed, and are now done with."""
        values: dict[str, Any] = {
            "state": outcome.state,
            "cause": outcome.cause and short(outcome.cause),
            "cases": " ".join(outcome.cases),
            "attempts": due.attempts + 1,
            "priority": None,
        }
        if outcome.awaits is not None:
            values["awaits"] = " ".join(map(token, outcome.awaits))
        if outcome.state == "done" and not isinstance(due.event, OrderEvent):
            # An order's is kept, in case an older message is still on its way.
            values |= CLOSED
            if isinstance(due.event, IdentityEvent):  # so that the same mistake is asked about again
                values["key"] = None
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

    def _supersede(self, connection: sa.Connection, due: Due, outcome: Outcome) -> None:
        """The newer word on a resource or a case replaces the older, which must not be applied after it."""
        earlier = _events.update().where(
            _events.c.state.in_(UNFINISHED),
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


def corrected_by(connection: sa.Connection, about: About, among: sa.ColumnElement[bool]) -> list[int]:
    named = _events.c.known_as.in_([token(name) for name in about.names])
    found = connection.execute(sa.select(_events.c.number, _events.c.about).where(named, among))
    return [row.number for row in found if about.corrects(About.model_validate_json(row.about))]


def _drop_corrected(connection: sa.Connection, event: int, about: About) -> list[int]:
    """A failed order has a case to show it, and is replaced together with that."""
    stuck = (_events.c.state == "refused") | _events.c.state.in_(UNFINISHED) & (_events.c.cases == "")
    mended = corrected_by(connection, about, stuck & (_events.c.number < event))
    if mended:
        done = CLOSED | {"cause": f"replaced by event {event}"}
        connection.execute(_events.update().where(_events.c.number.in_(mended)), done)
    return mended
