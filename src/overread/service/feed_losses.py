"""What the ledger says was read from the feed's chart, and our database no longer has.

That chart is in our database alone. Without a report that it has lost, a case would clear, and so would the
patient's next one.
"""

from collections.abc import Collection, Iterable

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import feed_losses as _losses
from overread.domain.chart import Gap
from overread.domain.standing import OpenItem
from overread.domain.values import digest
from overread.ledger.chain import Chain
from overread.service.evidence import versions_of
from overread.store import fields
from overread.store.port import FhirStore
from overread.store.portable import is_from_feed

_KIND = "lost-messages"


def tells_of_loss(item: OpenItem) -> bool:
    return item.subject.startswith(_KIND)


class FeedLosses:
    def __init__(self, database: Database, store: FhirStore) -> None:
        self._database, self._store = database, store

    def note(self, chain: Chain) -> None:
        """Of the records that our database has not seen. What it saw and lacks was erased on purpose."""
        seen = chain.recorded.sequence if chain.recorded else 0
        records = (entry.record for entry in chain.entries if entry.record.sequence > seen)
        cited = {(record.patient, *one) for record in records for one in self._cited(record.read)}
        if rows := [
            {"patient": patient, "reference": reference, "version": version}
            for patient, reference, version in cited
            if self._held(reference) < version
        ]:
            with self._database.write() as connection:
                connection.execute(self._database.insert(_losses).on_conflict_do_nothing(), rows)

    def patients(self) -> set[str]:
        return set(self._database.scalars(sa.select(_losses.c.patient).distinct()))

    def gaps(self, patients: Collection[str], among: Collection[str] | None = None) -> tuple[Gap, ...]:
        """One for all that has not come back, so that a person acknowledges it once."""
        lost = set()
        for row in self._database.rows(_losses.select().where(_losses.c.patient.in_(patients))):
            if self._held(row.reference) >= row.version:
                self._database.execute(_losses.delete().filter_by(**row._asdict()))
            elif among is None or row.reference in among:
                lost.add(row.reference)
        return (Gap(kind=_KIND, subject=f"{_KIND}-{digest(sorted(lost))[:12]}"),) if lost else ()

    def _cited(self, read: Iterable[str]) -> list[tuple[str, int]]:
        cited = {name: int(at) for name, at in versions_of(read).items() if at and is_from_feed(name)}
        people = [name for name in cited if name.startswith("Patient/")]
        # A patient's record tells of no exam. It matters only where a merge has joined it to another.
        return [(name, at) for name, at in cited.items() if [name] != people]

    def _held(self, reference: str) -> int:
        """The feed counts versions from 1."""
        return int(fields.string(self._store.read(reference), "meta.versionId") or 0)
