"""Which events must be applied in order, and how soon."""

from functools import cache
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from overread.db.tables import events as _events
from overread.domain.feed import Person
from overread.jobs.event_rows import UNDER_WAY, token
from overread.jobs.events import Event, MergeEvent, OrderEvent, ResourceEvent
from overread.service.progress import priority

_FIRST = 1


def priority_of(event: Event) -> int:
    if isinstance(event, ResourceEvent):
        return _FIRST if event.requested else priority(event.day, backlog=event.backlog)
    day = (event.trigger.date or event.placed) if isinstance(event, OrderEvent) else None
    return priority(day.latest if day else None)


def lane_of(connection: sa.Connection, event: Event) -> str | None:
    """A patient's messages share a lane. One about an order joins the unfinished ones, whomever it names."""
    person = event.merged if isinstance(event, MergeEvent) else getattr(event, "person", None)
    own = token(person.values[0]) if person and person.values else subject_of(event)
    if person is not None:
        # What follows a merge names the survivor, and must not be applied before it.
        own = connection.scalar(_lane_of_subject(), {"subject": _patient_token(person)}) or own
    if not isinstance(event, OrderEvent):
        return own
    lanes = (
        connection.scalar(_lane_of_subject(), {"subject": order_token(event, number)})
        # Only a change or a message without a patient can belong to another patient's lane.
        for number in (event.numbers if event.moves or person is None else event.numbers[:1])
    )
    lane = next(filter(None, lanes), None)
    if lane is None and person is None and event.lacks_placer_number:
        named = _events.c.body.contains(f":{to_json(event.trigger.order).decode()}", autoescape=True)
        lane = connection.scalar(sa.select(_events.c.lane).where(_events.c.state.in_(UNDER_WAY), named))
    return lane or own


@cache
def _lane_of_subject() -> sa.Select[Any]:
    under_way = sa.or_(*(_events.c.state == state for state in UNDER_WAY))
    return sa.select(_events.c.lane).where(under_way, _events.c.subject == sa.bindparam("subject")).limit(1)


def subject_of(event: Event) -> str | None:
    """The order or resource on which it is the latest word."""
    if isinstance(event, OrderEvent):
        return order_token(event, event.trigger.order)
    if isinstance(event, MergeEvent):
        return _patient_token(event.survivor)
    return token(event.reference) if isinstance(event, ResourceEvent) else None


def filler_of(event: Event) -> str | None:
    """So that a message which has only that number finds this one."""
    if isinstance(event, OrderEvent) and len(event.numbers) > 1:
        return order_token(event, event.numbers[1])
    return None


def _patient_token(person: Person) -> str:
    return token(f"patient {person.values[0]}")


def order_token(event: OrderEvent, number: str | None) -> str:
    return token(f"{event.trigger.kind} {number}")
