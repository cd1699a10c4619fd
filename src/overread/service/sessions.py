"""Signed-in people, and sign-ins under way. They are in the database, so any machine can answer."""

import secrets
import time
from datetime import timedelta

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import sessions as _sessions
from overread.db.tables import signin_attempts as _attempts
from overread.domain.actions import Author
from overread.domain.values import Value
from overread.service.tokens import Tokens, hashed
from overread.settings.access import Role

PREFIX = "ovs_"
ATTEMPT_LIFETIME = timedelta(minutes=10)


class Session(Value):
    author: Author
    roles: frozenset[Role]
    patients: tuple[str, ...] | None = None
    """A launch's patient first, then the records merged into it. None outside an EHR."""
    token: str | None = None
    """The id of the token that signed in. The session ends with it."""


class Attempt(Value):
    """What must be remembered while the browser is away at an authorisation server."""

    issuer: str
    redirect_uri: str
    verifier: str
    nonce: str
    destination: str = "/"


class Sessions:
    def __init__(self, database: Database, tokens: Tokens, lifetime: timedelta) -> None:
        self._database = database
        self._tokens = tokens
        self._lifetime = lifetime

    def start(self, session: Session) -> str:
        """The session's secret."""
        return self._keep(_sessions, PREFIX + secrets.token_urlsafe(32), session, self._lifetime)

    def check(self, secret: str) -> Session | None:
        body = self._database.scalar(sa.select(_sessions.c.body).where(_current(_sessions, secret)))
        session = None if body is None else Session.model_validate_json(body)
        return (
            session if session and (session.token is None or self._tokens.is_valid(session.token)) else None
        )

    def end(self, secret: str) -> None:
        self._database.execute(_sessions.delete().where(_current(_sessions, secret)))

    def end_from_provider(self, role: Role) -> None:
        """End the sessions that have this role from the OIDC provider's groups."""
        with self._database.write() as connection:
            for row in connection.execute(sa.select(_sessions)).all():
                session = Session.model_validate_json(row.body)
                if session.author.issuer and session.patients is None and role in session.roles:
                    connection.execute(_sessions.delete().where(_sessions.c.hash == row.hash))

    def begin_attempt(self, attempt: Attempt, browser: str) -> str:
        """The OAuth ``state`` that stands for it, together with a secret that only its ``browser`` holds."""
        state = secrets.token_urlsafe(32)
        self._keep(_attempts, f"{state} {browser}", attempt, ATTEMPT_LIFETIME)
        return state

    def take_attempt(self, state: str, browser: str) -> Attempt | None:
        """It works once. Another browser neither gets it nor uses it up."""
        named = _current(_attempts, f"{state} {browser}")
        taking = _attempts.delete().where(named).returning(_attempts.c.body)
        with self._database.write() as connection:
            body = connection.scalar(taking)
        return None if body is None else Attempt.model_validate_json(body)

    def _keep(self, table: sa.Table, secret: str, body: Value, lifetime: timedelta) -> str:
        now = time.time()
        row = {"hash": hashed(secret), "expires": now + lifetime.total_seconds()}
        with self._database.write() as connection:
            connection.execute(table.delete().where(table.c.expires <= now))
            connection.execute(table.insert(), row | {"body": body.model_dump_json()})
        return secret


def _current(table: sa.Table, secret: str) -> sa.ColumnElement[bool]:
    return sa.and_(table.c.hash == hashed(secret), table.c.expires > time.time())
