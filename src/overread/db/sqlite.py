"""How every SQLite file of ours is opened."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path

from overread.domain.errors import BadInput, OverreadError, Unavailable

WAIT_SECONDS = 30


def connect(path: Path | None, *, durable: bool = True) -> sqlite3.Connection:
    """In memory without a path. What is ``durable`` outlives a power cut, and costs a flush a commit."""
    connection = sqlite3.connect(path or ":memory:", WAIT_SECONDS, check_same_thread=False)
    try:
        _use_wal(connection)
        connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        connection.execute("PRAGMA cache_size = -256")  # kB for each connection; the system caches the file
        connection.execute("PRAGMA journal_size_limit = 67108864")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")  # what is erased must not stay in free pages
    except BaseException:
        connection.close()
        raise
    return connection


class SqliteFile:
    """A file with a schema of its own, which threads and processes share. It opens on first use."""

    def __init__(
        self, path: Path | None, schema: str, version: int, damaged: type[OverreadError] = Unavailable
    ) -> None:
        self._path, self._schema, self._version, self._damaged = path, schema, version, damaged
        self._idle: list[sqlite3.Connection] = []
        self._closed = False
        # Writers queue here, not in SQLite's sleep-and-retry. In memory there is one connection for all.
        self._turn = threading.RLock()

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        name = self._path or "the database in memory"
        with nullcontext() if self._path else self._turn:
            if self._closed:
                raise Unavailable(f"{name} is closed")
            try:
                connection = self._take()
                try:
                    yield connection
                finally:
                    self._idle.append(connection)
                    if self._closed:
                        self.close()
            except (sqlite3.OperationalError, OSError) as error:  # a full disk, a lock held too long
                raise Unavailable(f"{name}: {error}") from None
            except sqlite3.DatabaseError as error:
                raise self._damaged(f"{name} is damaged: {error}") from None
            except UnicodeEncodeError:
                raise self._damaged("the text holds half of a character") from None

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        with self._turn, self.read() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        with self._turn:
            self._closed = True
            while self._idle:
                self._idle.pop().close()

    def _take(self) -> sqlite3.Connection:
        with suppress(IndexError):
            return self._idle.pop()
        if self._path and not self._path.exists():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(closing(connect(self._path)))
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found > self._version:
                raise BadInput(f"{self._path}: format {found} is from a newer Overread; upgrade to open it")
            if not found:
                connection.executescript(
                    f"BEGIN IMMEDIATE; {self._schema}; PRAGMA user_version = {self._version}; COMMIT"
                )
            on_failure.pop_all()
        return connection


def _use_wal(connection: sqlite3.Connection) -> None:
    # SQLite does not wait for this one lock, which two processes may want on a new file.
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
