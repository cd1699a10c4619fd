"""How every SQLite file of ours is opened."""

import sqlite3
import time
from pathlib import Path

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
    except BaseException:
        connection.close()
        raise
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
