"""Which workers are dead, which DBOS cannot tell without its hosted service.

Each worker holds a lock that ends with its process, so whoever can take the lock knows.
"""

import itertools
import secrets
import sqlite3
from collections.abc import Iterator, Set
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from overread.db.database import Database
from overread.domain.errors import Unavailable

_LOCKS = 0x4F565244  # any number that other users of the PostgreSQL database will not pick
# PostgreSQL then ends the session of a machine that has vanished within about ten seconds.
_KEEP_ALIVE = "SET tcp_keepalives_idle = 4; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3"


class Worker:
    """This process."""

    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder
        # A lock file is used again. A lock that PostgreSQL lost in a restart must not go to a newcomer.
        for number in itertools.count(secrets.randbelow(2**30) if database.shared else 0):
            if lock := self._take(number):
                self.id, self._lock = str(number), lock
                break

    def dead_among(self, workers: Set[str]) -> Iterator[str]:
        """Each stays dead until the next is asked for."""
        if isinstance(self._lock, sa.Connection):
            try:
                self._lock.exec_driver_sql("SELECT 1")
            except sa.exc.SQLAlchemyError:
                self._lock = self._take(int(self.id)) or self._lock
        for other in filter(str.isdecimal, workers - {self.id}):
            if lock := self._take(int(other)):
                with closing(lock):
                    yield other

    def close(self) -> None:
        self._lock.close()

    def _take(self, number: int) -> sa.Connection | sqlite3.Connection | None:
        if self._database.shared:
            session = self._database.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            session.detach()  # closing it ends the session, and so the lock
            session.exec_driver_sql(_KEEP_ALIVE)
            if session.exec_driver_sql(f"SELECT pg_try_advisory_lock({_LOCKS}, {number})").scalar():
                return session
            session.close()
            return None
        # SQLite's file lock is the portable one.
        path = self._folder / f"worker-{number}.lock"
        lock = sqlite3.connect(path, 0, isolation_level=None, check_same_thread=False)
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            lock.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise Unavailable(f"{self._folder}: cannot take a worker's lock: {error}") from None
            return None
        return lock
