"""The cases whose ``Task`` resources may be behind their records.

The note is made in the transaction that adds the records, so it outlives a crash and a store that is away.
"""

import time

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import due_tasks as _due

# Whoever added the records is bringing the tasks in line, and is left this long to finish.
_WRITER_SECONDS = 3


class DueTasks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def note(self, connection: sa.Connection, case: str, pause: float = _WRITER_SECONDS) -> None:
        due = {"due": time.time() + pause}
        upsert = self._database.insert(_due).values(case_id=case, **due)
        connection.execute(upsert.on_conflict_do_update(index_elements=["case_id"], set_=due))

    def noted(self, case: str) -> float | None:
        """What tells the standing note from a later one."""
        with self._database.read() as connection:
            due: float | None = connection.scalar(sa.select(_due.c.due).where(_due.c.case_id == case))
            return due

    def clear(self, connection: sa.Connection, case: str, noted: float | None) -> None:
        """A later note stays: a writer with an older view of the case may have set the tasks back."""
        connection.execute(_due.delete().where(_due.c.case_id == case, _due.c.due == noted))

    def cases(self) -> list[str]:
        with self._database.read() as connection:
            query = sa.select(_due.c.case_id).where(_due.c.due <= time.time()).order_by(_due.c.due)
            return list(connection.scalars(query))
