"""Who the workers are, and which of them are dead."""

import itertools
import socket
import sqlite3
import time
from collections.abc import Iterable
from pathlib import Path

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import workers as _workers
from overread.domain.errors import Unavailable
from overread.domain.values import digest


class Worker:
    """This process. After a restart it has the same id, and so takes up its own work at once."""

    def __init__(self, database: Database, folder: Path, silence: float) -> None:
        self._database = database
        self._silence = silence
        self._heard: dict[str, tuple[float | None, float]] = {}
        seat, self._seat = _take_seat(folder)
        self.id = digest(socket.gethostname(), str(folder.resolve()), seat)[:16]

    def beat(self) -> None:
        now = time.time()
        upsert = self._database.insert(_workers).values(id=self.id, beat=now)
        with self._database.write() as connection:
            connection.execute(upsert.on_conflict_do_update(index_elements=["id"], set_={"beat": now}))

    def dead_among(self, others: Iterable[str]) -> list[str]:
        """Those who have left, or whose beat has stood still. Two machines' clocks are never compared."""
        others = set(others) - {self.id}
        if not others:
            return []
        with self._database.read() as connection:
            beats = {row.id: row.beat for row in connection.execute(sa.select(_workers))}
        now, heard = time.monotonic(), self._heard
        self._heard = {
            one: heard[one] if one in heard and heard[one][0] == beats.get(one) else (beats.get(one), now)
            for one in others
        }
        return [one for one, (beat, at) in self._heard.items() if beat is None or now - at > self._silence]

    def leave(self) -> None:
        try:
            with self._database.write() as connection:
                connection.execute(_workers.delete().where(_workers.c.id == self.id))
        finally:
            self._seat.close()


def _take_seat(folder: Path) -> tuple[int, sqlite3.Connection]:
    """The lowest number that no running process holds. SQLite's file lock is portable, and dies with us."""
    for seat in itertools.count():
        lock = sqlite3.connect(
            folder / f"worker-{seat}.lock", 0, isolation_level=None, check_same_thread=False
        )
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            lock.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise Unavailable(f"{folder}: cannot take a worker's lock: {error}") from None
        else:
            break
    return seat, lock
