"""Bearer tokens. Only a hash is kept, so a copy of the database lets nobody in."""

import hashlib
import secrets
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import tokens as _tokens
from overread.domain.errors import BadInput, LimitExceeded, NotFound
from overread.domain.values import Value
from overread.settings import Settings
from overread.settings.access import Role

PREFIX = "ovr_"
MAX_NAME = 200

_by_hash = sa.select(_tokens).where(_tokens.c.hash == sa.bindparam("key"))
_by_id = sa.select(_tokens).where(_tokens.c.id == sa.bindparam("key"))


class Token(Value):
    id: str
    name: str
    role: Role
    created: datetime
    expires: datetime | None
    revoked: datetime | None

    @property
    def valid(self) -> bool:
        return self.revoked is None and (self.expires is None or datetime.now(UTC) < self.expires)


def hashed(secret: str) -> str:
    """256 random bits cannot be guessed, so they need no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@contextmanager
def open_tokens(settings: Settings) -> Iterator["Tokens"]:
    """Without the rest of the service, which is slow to start."""
    assert settings.data is not None
    url = settings.database_url and settings.database_url.get_secret_value()
    with closing(Database(settings.data, url or None)) as database:
        yield Tokens(database)


class Tokens:
    """Nothing is cached: what another process makes or revokes counts from the next request."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, role: Role, *, lifetime: timedelta | None = None) -> str:
        """The new token, which cannot be shown again. ``name`` is the author of what is done with it."""
        name = " ".join(name.split())
        if not name or not name.isprintable():
            raise BadInput("a token needs the name of the person or system that will use it")
        if len(name) > MAX_NAME:
            raise LimitExceeded("the token's name", MAX_NAME, "characters")
        secret, now = PREFIX + secrets.token_urlsafe(32), time.time()
        expires = None if lifetime is None else now + lifetime.total_seconds()
        row = {"id": secrets.token_hex(6), "hash": hashed(secret), "name": name, "role": role}
        self._database.execute(_tokens.insert(), row | {"created": now, "expires": expires})
        return secret

    def find(self, secret: str) -> Token | None:
        """Also one that is no longer ``valid``."""
        return self._find(_by_hash, hashed(secret))

    def is_valid(self, token_id: str) -> bool:
        token = self._find(_by_id, token_id)
        return token is not None and token.valid

    def revoke(self, name_or_id: str) -> int:
        """Revoke one token by its id, or all of that name, and say how many."""
        named = sa.or_(_tokens.c.id == name_or_id, _tokens.c.name == name_or_id)
        with self._database.write() as connection:
            revoking = _tokens.update().where(named, _tokens.c.revoked.is_(None)).values(revoked=time.time())
            count = connection.execute(revoking).rowcount
        if not count:
            raise NotFound("no token in use has that name or id")
        return count

    def list(self) -> list[Token]:
        return [_token(row) for row in self._database.rows(sa.select(_tokens).order_by(_tokens.c.created))]

    def _find(self, query: sa.Select[Any], key: str) -> Token | None:
        with self._database.read() as connection:
            row = connection.execute(query, {"key": key}).first()
        return None if row is None else _token(row)


def _token(row: sa.Row[Any]) -> Token:
    return Token.model_validate(row, from_attributes=True)
