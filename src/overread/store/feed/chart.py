"""Writing and erasing the feed's chart."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from overread.db import tables
from overread.db.database import Database
from overread.domain.feed import FeedDiagnosis, FeedReport, PatientNumber, Person
from overread.store.feed.entries import FeedEntries
from overread.store.feed.numbers import Authorities
from overread.store.feed.patients import FeedPatient, FeedPatients
from overread.store.feed.ties import FeedTies

_LOCK = 0x484C37
_MAX_AUTHORITIES = 30


class FeedChart:
    def __init__(self, database: Database, authorities: Mapping[str, str]) -> None:
        self.database = database
        self.authorities = Authorities(authorities)
        self.patients = FeedPatients(database, self.authorities)
        self.ties = FeedTies(self.patients)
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

    def authorities_seen(self, examples: int) -> list[tuple[int, list[Person]]]:
        """For each assigning authority, how many numbers it has given, and some patients with those alone."""
        numbers, seen = tables.feed_numbers.c, []
        names = (numbers.namespace, numbers.universal)
        counts = sa.select(*names, sa.func.count()).group_by(*names).order_by(sa.func.count().desc())
        with self.database.read() as connection:
            for namespace, universal, count in connection.execute(counts.limit(_MAX_AUTHORITIES)).all():
                its = tables.feed_numbers.select().filter_by(namespace=namespace, universal=universal)
                people = []
                for row in connection.execute(its.limit(examples)).all():
                    number = PatientNumber(value=row.value, namespace=namespace, universal=universal)
                    record = self.patients.get(connection, row.patient)
                    born = next(iter(record.birth_dates), None) if record else None
                    people.append(Person(numbers=(number,), birth_date=born))
                seen.append((count, people))
        return seen
