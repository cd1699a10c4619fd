"""What administrators have chosen, as the database keeps it: one row for each part."""

import secrets
import time
from datetime import datetime
from typing import Literal, TypeVar

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import setup as _setup
from overread.domain.actions import Author
from overread.domain.chart import Facility
from overread.domain.errors import Conflict
from overread.domain.values import Value
from overread.priors.policy import Policy
from overread.settings.access import Role
from overread.settings.documents import Seat

Part = Literal["oidc_roles", "facilities", "guidelines", "policy", "model", "council"]
"""Each but ``guidelines`` is named after the setting that fixes it."""


class Stamp(Value):
    version: str
    """Random, since a counter would repeat itself after a backup is restored."""
    author: str
    changed: datetime


class GroupRoles(Value):
    roles: dict[str, Role] = {}  # noqa: RUF012 - pydantic copies it


class Facilities(Value):
    facilities: tuple[Facility, ...] = ()


class ChosenPolicy(Value):
    policy: Policy | None = None


class Provider(Value):
    spec: str
    """``PROVIDER:NAME``."""
    url: str | None = None
    sealed_key: str | None = None


class Providers(Value):
    providers: tuple[Provider, ...] = ()
    judge: str | None = None
    """The ``spec`` of the one in the judge's seat."""

    def get(self, spec: str) -> Provider | None:
        return next((one for one in self.providers if one.spec == spec), None)


class Council(Value):
    seats: tuple[Seat, ...] = ()


_Body = TypeVar("_Body", bound=Value)


class Choices:
    def __init__(self, database: Database) -> None:
        self._database = database

    def stamps(self) -> dict[str, Stamp]:
        """Of the parts that have ever been changed."""
        stamps = sa.select(_setup.c.part, _setup.c.version, _setup.c.author, _setup.c.changed)
        rows = self._database.rows(stamps)
        return {row.part: Stamp(version=row.version, author=row.author, changed=row.changed) for row in rows}

    def read(self, part: Part, shape: type[_Body]) -> _Body:
        body = self._database.scalar(sa.select(_setup.c.body).where(_setup.c.part == part))
        return shape.model_validate_json(body or "{}")

    def write(
        self, connection: sa.Connection, part: Part, body: Value, who: Author, seen: str | None
    ) -> None:
        """``seen`` is the version that was shown, empty before the first change. None replaces any."""
        row = {
            "part": part,
            "version": secrets.token_hex(8),
            "author": who.name,
            "changed": time.time(),
            "body": body.model_dump_json(),
        }
        unmoved = None if seen is None else _setup.c.version == seen
        if connection.scalar(self._database.upsert(_setup, unmoved).returning(_setup.c.part), row) is None:
            raise Conflict("somebody else has changed this part of the set-up since you last saw it")
