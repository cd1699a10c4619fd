"""Writing and erasing the feed's chart."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from overread.db import tables
from overread.db.database import Database
from overread.domain.feed import FeedDiagnosis, FeedReport, PatientNumber
from overread.store.feed.entries import FeedEntries
from overread.store.feed.numbers import Authorities
from overread.store.feed.patients import FeedPatient, FeedPatients

_LOCK = 0x484C37


class FeedChart:
    def __init__(self, database: Database, authorities: Mapping[str, str]) -> None:
        self.database = database
        self.authorities = Authorities(authorities)
        self.patients = FeedPatients(database, self.authorities)
        self.entries = FeedEntries(database)

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction during which nobody else writes to it, so that one person gets one record."""
        with self.database.write() as connection:
            if self.database.shared:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
            else:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def file(
        self,
        connection: sa.Connection,
        record: FeedPatient,
        reports: Sequence[FeedReport],
        diagnoses: Sequence[FeedDiagnosis],
        *,
        live: bool = True,
    ) -> bool:
        """False if that changes nothing."""
        if not (reports or diagnoses):
            return False
        others = (one.reference for one in self.patients.family(connection, record))
        family = list(dict.fromkeys([record.reference, *others]))
        changes = [self.entries.file_report(connection, family, one, live=live) for one in reports]
        changes += [self.entries.file_diagnosis(connection, family, one) for one in diagnoses]
        return any(changes)

    def erase(self, references: Collection[str]) -> int:
        """Gives the number of reports and diagnoses that went."""
        with self.writing() as connection:
            entries, numbers, patients = tables.feed_entries, tables.feed_numbers, tables.feed_patients
            connection.execute(numbers.delete().where(numbers.c.patient.in_(references)))
            connection.execute(patients.delete().where(patients.c.reference.in_(references)))
            return connection.execute(entries.delete().where(entries.c.patient.in_(references))).rowcount

    def unheard_of(self, seconds: float, limit: int) -> list[list[FeedPatient]]:
        """The records of each person whom no message has named for this long."""
        patients, since = tables.feed_patients, time.time() - seconds
        query = sa.select(patients.c.reference).where(
            patients.c.heard < since, patients.c.merged_into.is_(None)
        )
        with self.database.read() as connection:
            found = (
                self.patients.get(connection, one) for one in connection.scalars(query.limit(limit)).all()
            )
            families = [self.patients.family(connection, record) for record in found if record]
            lately = sa.select(patients.c.reference).where(
                patients.c.heard >= since,
                patients.c.reference.in_([one.reference for family in families for one in family]),
            )
            heard = set(connection.scalars(lately))
        return [family for family in families if heard.isdisjoint(one.reference for one in family)]

    def authorities_seen(self, examples: int) -> Iterator[tuple[int, list[PatientNumber]]]:
        """For each assigning authority, how many patients have its numbers, and some of those."""
        numbers = tables.feed_numbers.c
        names = (numbers.namespace, numbers.universal)
        with self.database.read() as connection:
            counts = sa.select(*names, sa.func.count()).group_by(*names).order_by(sa.func.count().desc())
            for namespace, universal, count in connection.execute(counts.limit(30)).all():
                its = sa.select(numbers.value).where(
                    numbers.namespace == namespace, numbers.universal == universal
                )
                values = connection.scalars(its.order_by(numbers.patient).limit(examples))
                yield (
                    count,
                    [PatientNumber(value=one, namespace=namespace, universal=universal) for one in values],
                )
