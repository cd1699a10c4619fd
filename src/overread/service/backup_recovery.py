"""Noticing that our database and the FHIR store disagree, as they do once either is restored from a backup.

With an older database, an order whose case only the store remembers would get a second one. With an older
store, a case would stay cleared on a decision that is gone. An older database also lacks part of the feed's
chart: see ``feed_losses``.
"""

import logging
import threading
import time
from datetime import UTC, datetime

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import level_with_store as _level
from overread.service.case_records import CaseRecords
from overread.service.evidence import RULES
from overread.service.feed_losses import tells_of_loss
from overread.service.worklist import CaseRow, Filter

logger = logging.getLogger(__name__)

_CLOCK_SKEW_SECONDS = 300


class BackupRecovery:
    def __init__(self, database: Database, case_records: CaseRecords) -> None:
        self._database = database
        self._records = case_records
        self._lock = threading.Lock()
        self._level = False
        self._known_lost: set[str] = set()

    def ensure(self) -> None:
        """Take in what only the store knows. A process asks the store once; ``Unavailable`` until it can."""
        with self._lock:
            if self._level:
                return
            records, at = self._records, self._last_level()
            since = None if at is None else datetime.fromtimestamp(at - _CLOCK_SKEW_SECONDS, UTC)
            if adopted := [case for case in sorted(records.ledger.ahead_of_us(since)) if records.adopt(case)]:
                logger.warning("the store was ahead of the database in %d cases, now taken in", len(adopted))
            if damaged := sum(is_damaged(records.worklist.get(case)) for case in adopted):
                logger.error(
                    "%d cases need a person: their records do not verify. Were the keys lost?", damaged
                )
            if lacking := self.cases_lacking_messages():
                logger.error("the database has lost HL7 messages. %d open cases need a person", lacking)
            self._look_for_losses(at)
            self._note()
            self._level = True

    def keep_level(self) -> None:
        """For a process that runs long: the store may be restored under it."""
        self.ensure()
        self._look_for_losses(self._last_level())
        self._note()

    def verify_open_cases(self) -> int:
        """Read each one's records, which brings damage to the worklist, and give how many have any."""
        records = self._records
        rows = list(records.worklist.all(Filter(open_on=records.open_since())))
        return sum(is_damaged(records.load(row.id).row) for row in rows if row.head)

    def cases_lacking_messages(self) -> int:
        """How many open cases rest on lost HL7 messages, with no person's word on that."""
        records, losses = self._records, self._records.feed_losses
        patients = losses.patients()
        rows = records.worklist.all(Filter(open_on=records.open_since())) if patients else ()
        return sum(
            self._is_unreviewed(row) or any(map(tells_of_loss, row.standing.open if row.standing else ()))
            for row in rows
            if row.patient in patients and row.state != "cancelled" and losses.gaps([row.patient])
        )

    def _is_unreviewed(self, row: CaseRow) -> bool:
        return bool(row.progress.due) or RULES not in self._records.evidence.of([row.id])[row.id]

    def _look_for_losses(self, at: float | None) -> None:
        lost = self._records.ledger.lost_heads(at)
        if not lost <= self._known_lost:
            logger.error(
                "the store has lost records. Was an older backup restored? %d open cases need a person",
                self.verify_open_cases(),
            )
            self._known_lost |= lost

    def _last_level(self) -> float | None:
        at: float | None = self._database.scalar(sa.select(_level.c.at))
        return at

    def _note(self) -> None:
        self._database.execute(self._database.upsert(_level), {"id": 1, "at": time.time()})


def is_damaged(row: CaseRow) -> bool:
    """Whether it has a missing or unverified record that nobody has acknowledged."""
    return row.state != "cancelled" and any(
        item.kind == "ledger" for item in (row.standing.open if row.standing else ())
    )
