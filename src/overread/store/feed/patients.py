"""The feed's own record of each patient. Every method works within its caller's transaction."""

import time
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from itertools import combinations, islice
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from overread.db.database import Database
from overread.db.tables import feed_numbers as _numbers
from overread.db.tables import feed_patients as _patients
from overread.domain.dates import PartialDate
from overread.domain.feed import PatientNumber, Person, Stamp
from overread.domain.values import Value, digest
from overread.store.feed.numbers import Authorities, Match, Traits, born_alike
from overread.store.patients import AmbiguousPatient, named_like
from overread.store.portable import FEED_ID

_MAX_NAMED = 100
_MAX_REMEMBERED = 50
"""Earlier names and contacts of one patient."""
_by_number = sa.select(_patients.c.body).where(
    _patients.c.reference.in_(
        sa.select(_numbers.c.patient).where(_numbers.c.value.in_(sa.bindparam("values", expanding=True)))
    )
)
_by_reference = sa.select(_patients.c.body).where(_patients.c.reference == sa.bindparam("name"))
_by_survivor = sa.select(_patients.c.body).where(_patients.c.merged_into == sa.bindparam("name"))
_update = _patients.update().where(_patients.c.reference == sa.bindparam("name"))


class FeedPatient(Value):
    reference: str
    numbers: tuple[PatientNumber, ...] = ()
    names: tuple[str, ...] = ()
    """The present one first."""
    birth_dates: tuple[PartialDate, ...] = ()
    """More than one only after a merge, or where a person has confirmed that they are one patient's."""
    sex: str | None = None
    contacts: tuple[str, ...] = ()
    merged_into: str | None = None
    merged_at: tuple[Stamp, ...] = ()
    """Of the newest message that merged it into another, also once that is undone."""
    linked: dict[str, tuple[Stamp, ...]] = {}  # noqa: RUF012 - pydantic copies it
    parted: dict[str, tuple[Stamp, ...]] = {}  # noqa: RUF012
    """The records that it is linked to, and those that it was unlinked from, each with when."""
    sent: datetime | None = None
    """Of the newest message that gave the name."""
    version: int = 0

    @property
    def traits(self) -> Traits:
        return Traits(self.numbers, self.birth_dates, self.names, self.sex)


class FeedPatients:
    def __init__(self, database: Database, authorities: Authorities) -> None:
        self.authorities = authorities
        self._add_number = database.insert(_numbers).on_conflict_do_nothing()
        self._add = _patients.insert()

    def get(self, connection: sa.Connection, reference: str) -> FeedPatient | None:
        return next(iter(_read(connection, _by_reference, name=reference)), None)

    def numbered(self, connection: sa.Connection, keys: Iterable[str]) -> list[FeedPatient]:
        """Those with one of these numbers, of whichever authority."""
        return _read(connection, _by_number, values=sorted(set(keys)))

    def named(self, connection: sa.Connection, words: Sequence[str]) -> list[FeedPatient]:
        """It reads every record, which only a person's search can afford."""
        bodies = connection.scalars(sa.select(_patients.c.body))
        found = (body for body in bodies if named_like(from_json(body)["names"], words))
        return list(map(FeedPatient.model_validate_json, islice(found, _MAX_NAMED)))

    def merged_into(self, connection: sa.Connection, reference: str) -> list[FeedPatient]:
        return _read(connection, _by_survivor, name=reference)

    def survivor(self, connection: sa.Connection, record: FeedPatient) -> FeedPatient:
        while record.merged_into and (later := self.get(connection, record.merged_into)):
            record = later
        return record

    def family(self, connection: sa.Connection, record: FeedPatient) -> list[FeedPatient]:
        """All the records of one person, the survivor first."""
        found = [self.survivor(connection, record)]
        for member in found:
            found += self.merged_into(connection, member.reference)
        return found

    def matches(self, connection: sa.Connection, person: Person) -> list[tuple[FeedPatient, Match]]:
        found = []
        for record in self.numbered(connection, (number.key for number in person.numbers)):
            dates = (*record.birth_dates, *self.survivor(connection, record).birth_dates)
            match = self.authorities.between(Traits.of(person), record.traits._replace(birth_dates=dates))
            found.append((record, match))
        return found

    def same(self, connection: sa.Connection, person: Person) -> list[FeedPatient]:
        return [record for record, match in self.matches(connection, person) if match is Match.SAME]

    def learn(
        self, connection: sa.Connection, person: Person, sent: datetime | None, *, but: Collection[str] = ()
    ) -> FeedPatient:
        """The person's record, made or brought up to date. Another birth date gets a record of its own."""
        same = [record for record in self.same(connection, person) if record.reference not in but]
        survivors = {one.reference: one for one in (self.survivor(connection, record) for record in same)}
        if len(survivors) > 1:
            if not all(self._complement(*pair) for pair in combinations(survivors.values(), 2)):
                raise AmbiguousPatient.among(survivors)
            same = [self.unite(connection, list(survivors.values()))]
        record = min(same, key=lambda one: one.merged_into is not None, default=None)
        record = record or FeedPatient(reference=self._new_reference(connection, person))
        # The numbers of a record that was merged into this one stay with it, in case that is undone.
        theirs = [number for other in same if other is not record for number in other.numbers]
        taken = [
            one
            for one in person.numbers
            if any(one.key == other.key and self.authorities.same_authority(one, other) for other in theirs)
        ]
        return self.save(connection, record, **_told(record, person, sent, taken))

    def unite(
        self, connection: sa.Connection, records: Sequence[FeedPatient], stored: Sequence[Traits] = ()
    ) -> FeedPatient:
        """They were one person all along. The first keeps the numbers, and the others only lead to it.

        It also takes from the person's ``stored`` records whatever would keep it apart from them.
        """
        first, *others = records
        for other in others:
            connection.execute(_numbers.delete().where(_numbers.c.patient == other.reference))
            self.save(connection, other, numbers=(), merged_into=first.reference)
        numbers = _once(number for record in records for number in record.numbers)
        numbers += _once(
            one for theirs in stored for one in self.authorities.differing(Traits(numbers), theirs)
        )
        everyone = [*(record.traits for record in records), *stored]
        dates = _once(date for one in everyone for date in one.birth_dates if date)
        names = _once(name for record in records for name in record.names)[:_MAX_REMEMBERED]
        linked = {name: at for record in records for name, at in record.linked.items()}
        parted = {name: at for record in records for name, at in record.parted.items()}
        return self.save(
            connection, first, numbers=numbers, birth_dates=dates, names=names, linked=linked, parted=parted
        )

    def unmerge(self, connection: sa.Connection, record: FeedPatient) -> None:
        self.save(connection, record, merged_into=None)

    def _complement(self, one: FeedPatient, other: FeedPatient) -> bool:
        """One was known by the hospital's number and the other by the birth number, say."""
        pairs = ((ours, theirs) for ours in one.numbers for theirs in other.numbers if ours.key != theirs.key)
        differ = any(self.authorities.same_authority(*pair) for pair in pairs)
        return not differ and born_alike(one.birth_dates, other.birth_dates)

    def _new_reference(self, connection: sa.Connection, person: Person) -> str:
        """The same each time, so that cases find their patient again when the history is loaded anew."""
        first = person.numbers[0]
        name = digest(first.key, first.namespace, first.universal, person.birth_date)
        while self.get(connection, reference := f"Patient/{FEED_ID}{name[:24]}"):
            name = digest(name)
        return reference

    def save(self, connection: sa.Connection, record: FeedPatient, **changes: Any) -> FeedPatient:
        values: dict[str, Any] = {"heard": time.time()}
        new = record.model_copy(update=changes)
        if new != record:
            said_anew = new.model_copy(update={"sent": record.sent}) != record
            new = new.model_copy(update={"version": record.version + said_anew})
            values |= {"body": new.model_dump_json(), "merged_into": new.merged_into}
        if record.version:
            connection.execute(_update, values | {"name": record.reference})
        else:
            connection.execute(self._add, values | {"reference": record.reference})
        rows = [
            {
                "value": one.key,
                "namespace": one.namespace,
                "universal": one.universal,
                "patient": new.reference,
            }
            for one in new.numbers
            if one not in record.numbers
        ]
        if rows:
            connection.execute(self._add_number, rows)
        return new


def _told(
    record: FeedPatient, person: Person, sent: datetime | None, taken: Collection[PatientNumber]
) -> dict[str, Any]:
    """What a message leaves out stays. One that is late adds only what was not known."""
    late = bool(sent and record.sent and sent < record.sent)
    names = [*record.names, person.name] if late else [person.name, *record.names]
    numbers: dict[object, PatientNumber] = {}
    for one in (*record.numbers, *(one for one in person.numbers if one not in taken)):
        numbers.setdefault((one.key, one.namespace, one.universal), one)
    exact = person.birth_date and all(person.birth_date.startswith(one) for one in record.birth_dates)
    changes = {
        "numbers": tuple(numbers.values()),
        "names": _once(filter(None, names))[:_MAX_REMEMBERED],
        "birth_dates": (person.birth_date,) if exact else record.birth_dates,
        "sex": (record.sex or person.sex) if late else (person.sex or record.sex),
        "contacts": _once([*record.contacts, *person.contacts])[-_MAX_REMEMBERED:],
    }
    return changes if late or not person.name else changes | {"sent": sent or record.sent}


def _once(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(values))


def _read(connection: sa.Connection, query: sa.Select[Any], **values: Any) -> list[FeedPatient]:
    records = map(FeedPatient.model_validate_json, connection.scalars(query, values))
    return sorted(records, key=lambda record: record.reference)
