"""How an event stands in its row of the table."""

from functools import cache
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter

from overread.domain.values import digest
from overread.jobs.events import About, Event

Route = Literal["mllp", "http", "subscription", "operation", "poll", "load"]

UNFINISHED = ("waiting", "failed")
UNDER_WAY = ("pending", "waiting")
CLOSED = {"state": "done"} | dict.fromkeys(("priority", "body", "message", "about", "known_as"))
_MAX_TEXT = 500


class Origin(NamedTuple):
    route: Route
    sender: str
    """An address, or the name of a token."""
    label: str
    """The message's type and control id, or the resource."""
    about: About | None = None


@cache
def event_reader() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def origin_of(row: sa.Row[Any]) -> Origin:
    return Origin(
        row.route, row.sender, row.label, About.model_validate_json(row.about) if row.about else None
    )


def short(text: str) -> str:
    text = text[:_MAX_TEXT]
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def token(name: str) -> str:
    """Of one length and one alphabet, whatever a sender wrote."""
    return digest(name)[:24]
