"""The cases whose ``Task`` resources may be behind their records.

The note is made in the transaction that adds the records, so it outlives a crash and a store that is away.
It stays until the case closes: a writer with an older view can set a task back, and die before it says so.
"""

import time

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import due_tasks as _due

# Whoever added the records is bringing the tasks in line, and is left this long to finish.
_WRITER_SECONDS = 3
_RECHECK_SECONDS = 900


class DueTasks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def note(self, connection: sa.Connection, case: str) -> None:
        due = time.time() + _WRITER_SECONDS
        connection.execute(self._database.upsert(_due), {"case_id": case, "due": due})

    def settle(self, connection: sa.Connection, case: str, *, closed: bool) -> None:
        """A note that is not due yet stays as it is: it may be a slower writer's."""
        change = _due.delete() if closed else _due.update().values(due=time.time() + _RECHECK_SECONDS)
        connection.execute(change.where(_due.c.case_id == case, _due.c.due <= time.time()))

    def hasten(self) -> None:
        """After a start, which may follow a crash."""
        self._database.execute(_due.update().values(due=time.time()))

    def cases(self) -> list[str]:
        query = sa.select(_due.c.case_id).where(_due.c.due <= time.time()).order_by(_due.c.due.desc())
        return self._database.scalars(query.limit(100))
