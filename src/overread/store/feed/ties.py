"""Merging, linking and unlinking two records. The newer message stands, whichever comes first."""

from collections.abc import Iterator, Mapping
from itertools import product

import sqlalchemy as sa

from overread.domain.feed import Person, Stamp, Tie, is_newer
from overread.store.feed.patients import FeedPatient, FeedPatients

Stamps = tuple[Stamp, ...]


class FeedTies:
    """Every method works within its caller's transaction."""

    def __init__(self, patients: FeedPatients) -> None:
        self._patients = patients

    def apply(self, connection: sa.Connection, tie: Tie, one: Person, other: Person, at: Stamps) -> None:
        """A merge is of ``one`` into ``other``."""
        if tie == "merge":
            self._merge(connection, one, other, at)
            return
        patients = self._patients
        # A stranger gets a record too: their reports, or the merge that this undoes, may be on their way.
        ours, theirs = (
            [each.reference for each in patients.same(connection, person)]
            or [patients.learn(connection, person, None).reference]
            for person in (one, other)
        )
        change = self._link if tie == "link" else self._unlink
        for names in (*product(ours, theirs), *product(theirs, ours)):
            record, partner = (patients.get(connection, name) for name in names)
            if record and partner and record != partner:
                change(connection, record, partner, at)

    def linked(self, connection: sa.Connection, record: FeedPatient) -> Iterator[FeedPatient]:
        """The patients that it is linked to, and has not since become one with."""
        patients = self._patients
        for other in filter(None, (patients.get(connection, name) for name in record.linked)):
            survivor = patients.survivor(connection, other)
            if survivor != patients.survivor(connection, record):
                yield survivor

    def _merge(self, connection: sa.Connection, merged: Person, into: Person, at: Stamps) -> None:
        """An older merge the other way round, or into somebody else, gives way to this one."""
        patients, sent = self._patients, at[-1].start if at else None
        if merged.numbers == into.numbers:
            patients.learn(connection, into, sent)
            return
        old = patients.learn(connection, merged, None)
        survivor = patients.learn(connection, into, sent, but=[old.reference])
        back: FeedPatient | None = survivor
        while back and back.merged_into and back.merged_into != old.reference:
            back = patients.get(connection, back.merged_into)
        back = back if back and back.merged_into else None
        merges = (old.merged_at, back.merged_at if back else ())
        if _parted_since(old, survivor, at) or any(is_newer(other, at) for other in merges):
            return
        if back:
            patients.unmerge(connection, back)
        patients.save(connection, old, merged_into=survivor.reference, merged_at=at)

    def _link(self, connection: sa.Connection, record: FeedPatient, other: FeedPatient, at: Stamps) -> None:
        if not _parted_since(record, other, at):
            self._patients.save(connection, record, linked=_noted(record.linked, other, at))

    def _unlink(self, connection: sa.Connection, record: FeedPatient, other: FeedPatient, at: Stamps) -> None:
        undone = record.merged_into == other.reference and not is_newer(record.merged_at, at)
        self._patients.save(
            connection,
            record,
            merged_into=None if undone else record.merged_into,
            linked={
                name: when
                for name, when in record.linked.items()
                if name != other.reference or is_newer(when, at)
            },
            parted=_noted(record.parted, other, at),
        )


def _parted_since(one: FeedPatient, other: FeedPatient, at: Stamps) -> bool:
    times = one.parted.get(other.reference, ()), other.parted.get(one.reference, ())
    return any(is_newer(when, at) for when in times)


def _noted(times: Mapping[str, Stamps], other: FeedPatient, at: Stamps) -> dict[str, Stamps]:
    known = times.get(other.reference, ())
    return {**times, other.reference: known if is_newer(known, at) else at}
