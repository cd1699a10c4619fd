"""Noticing that our database is older than the FHIR store, as it is once a backup has been restored.

Without this, an order whose case only the store remembers would get a second one.
"""

import logging
import threading
import time
from datetime import UTC, datetime

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import level_with_store as _level
from overread.service.case_records import CaseRecords

logger = logging.getLogger(__name__)

_CLOCK_SKEW_SECONDS = 300


class BackupRecovery:
    def __init__(self, database: Database, case_records: CaseRecords) -> None:
        self._database = database
        self._case_records = case_records
        self._lock = threading.Lock()
        self._level = False

    def ensure(self) -> None:
        """Take in what only the store knows. A process asks the store once; ``Unavailable`` until it can."""
        with self._lock:
            if self._level:
                return
            with self._database.read() as connection:
                at = connection.scalar(sa.select(_level.c.at))
            since = None if at is None else datetime.fromtimestamp(at - _CLOCK_SKEW_SECONDS, UTC)
            if adopted := sum(
                map(self._case_records.adopt, sorted(self._case_records.ledger.ahead_of_us(since)))
            ):
                logger.warning("the store was ahead of the database in %d cases, now taken in", adopted)
            self._note()
            self._level = True

    def keep_level(self) -> None:
        """For a process that runs long, so that the next start has little to look at."""
        self.ensure()
        self._note()

    def _note(self) -> None:
        at = {"at": time.time()}
        upsert = self._database.insert(_level).values(id=1, **at)
        with self._database.write() as connection:
            connection.execute(upsert.on_conflict_do_update(index_elements=["id"], set_=at))
