"""Who the patient of a message is, among the store's patients and the feed's; merges; erasing."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from overread.domain.chart import Patient
from overread.domain.errors import BadInput, NotFound
from overread.domain.feed import PatientNumber, Person, Stamp, Tie
from overread.store import fields
from overread.store.feed.chart import FeedChart
from overread.store.feed.joined import JoinedStore
from overread.store.feed.numbers import Match, Traits
from overread.store.feed.patients import FeedPatient
from overread.store.patients import AmbiguousPatient, patient_of, read_patient
from overread.store.port import Resource
from overread.store.portable import is_from_feed


class Admitted(NamedTuple):
    patient: Patient
    record: FeedPatient
    changed: bool
    """Whether the record is new, or says anything new."""


class Identities:
    def __init__(self, store: JoinedStore, feed: FeedChart) -> None:
        self._store, self._feed, self._records = store, feed, feed.patients

    def find(self, person: Person) -> Patient | None:
        """By number and assigning authority, with no other birth date. It writes nothing."""
        with self._feed.database.read() as connection:
            records = self._records.same(connection, person)
        found = [read_patient(self._store, one) for one in self._stored(person)]
        known = {reference for patient in found for reference in patient.references}
        found += [read_patient(self._store, one.reference) for one in records if one.reference not in known]
        # A message may show two records of the feed to be one person's. It cannot do so for the store's.
        if len(stored := {one.reference for one in found if not is_from_feed(one.reference)}) > 1:
            raise AmbiguousPatient.among(stored)
        # A survivor is often given the numbers of the record that was merged into it.
        return min(found, key=lambda one: (is_from_feed(one.asked_for), one.named is None), default=None)

    def admit(self, person: Person, sent: datetime | None) -> Admitted:
        """``find``, after the feed's record of the person has been made or brought up to date."""
        patient = self.find(person)
        with self._feed.writing() as connection:
            before = self._records.same(connection, person)
            record = self._records.learn(connection, person, sent)
        changed = all((one.reference, one.version) != (record.reference, record.version) for one in before)
        if changed or patient is None:
            stored = patient.asked_for if patient and not is_from_feed(patient.asked_for) else None
            patient = read_patient(self._store, stored or record.reference)
        return Admitted(patient, record, changed)

    def rivals(self, person: Person, least: Match = Match.OTHER_BIRTH_DATE) -> list[str]:
        """The patients who have this person's number, and yet are not read as this person."""
        with self._feed.database.read() as connection:
            found = [(one.reference, match) for one, match in self._records.matches(connection, person)]
        stored = self._store.stored_patients(Traits.of(person))
        found += [(fields.reference_to(one), match) for one, match in stored]
        rivals = [one for one, match in found if least <= match < Match.SAME]
        own = patient.references if rivals and (patient := self.find(person)) else ()
        return [one for one in rivals if one not in own]

    def confirm(self, person: Person) -> None:
        """A person has said that all who have this number are one patient, whatever else differs."""
        matches = self._store.stored_patients(Traits.of(person))
        stored = [one for one, match in matches if match >= Match.OTHER_BIRTH_DATE]
        survivors = {read_patient(self._store.own, fields.reference_to(one)).reference for one in stored}
        if len(survivors) > 1:
            raise AmbiguousPatient.among(survivors)
        with self._feed.writing() as connection:
            found = [self._records.learn(connection, person, None)]
            others = self._records.matches(connection, person)
            found += [one for one, match in others if match >= Match.OTHER_BIRTH_DATE]
            records = {
                one.reference: one for one in (self._records.survivor(connection, one) for one in found)
            }
            theirs = [Traits.of_stored(patient_of({"": one})) for one in stored]
            self._records.unite(connection, list(records.values()), theirs)

    def mistyped(self, person: Person, record: FeedPatient) -> list[FeedPatient]:
        """Records of another birth date that hold nothing but what has since come again for this one."""
        entries, keys = self._feed.entries, {one.key for one in record.numbers}
        with self._feed.database.read() as connection:
            return [
                other
                for other, match in self._records.matches(connection, person)
                if match is Match.OTHER_BIRTH_DATE
                and keys.issuperset(one.key for one in other.numbers)
                and len(self._records.family(connection, other)) == 1
                and entries.are_repeated(connection, other.reference, record.reference)
            ]

    def tie(self, tie: Tie, one: Person, other: Person, at: tuple[Stamp, ...]) -> None:
        """A merge is of ``one`` into ``other``."""
        if tie == "unlink" or not self._is_one_in_store(one, other):
            with self._feed.writing() as connection:
                self._feed.ties.apply(connection, tie, one, other, at)

    def leave_merges_to_store(self, patient: Resource) -> None:
        """Once ``Patient.link`` shows a merge that the feed told of, undoing it there must undo it here."""
        if not fields.objects(patient, "link"):
            return
        for record, _ in self._store.feed_records(patient):
            with self._feed.database.read() as connection:
                family = {one.reference: one for one in self._records.family(connection, record)}
            for one in family.values():
                if one.merged_into and self._is_one_in_store(_person(one), _person(family[one.merged_into])):
                    with self._feed.writing() as connection:
                        self._records.unmerge(connection, one)

    def with_number(self, value: str, authority: str | None) -> list[FeedPatient]:
        """All the feed's records of the one person whom an operator means by a number."""
        key = PatientNumber(value=value).key

        def is_meant(number: PatientNumber) -> bool:
            names = map(str.casefold, (number.namespace, *self._feed.authorities.systems(number)))
            return number.key == key and (authority is None or authority.casefold() in names)

        with self._feed.database.read() as connection:
            named = self._records.get(connection, value)
            records = [
                one for one in self._records.numbered(connection, [key]) if any(map(is_meant, one.numbers))
            ]
            families = [self._records.family(connection, one) for one in ([named] if named else records)]
        people = {family[0].reference: family for family in families}
        if not people:
            raise NotFound("the feed has given no patient with this number")
        if len(people) > 1:
            listed = "; ".join(_described(family) for family in people.values())
            raise BadInput(f"several patients have this number; give --authority, or one of: {listed}")
        return next(iter(people.values()))

    def _stored(self, person: Person) -> list[str]:
        found = self._store.stored_patients(Traits.of(person))
        return sorted(fields.reference_to(one) for one, match in found if match is Match.SAME)

    def _is_one_in_store(self, one: Person, other: Person) -> bool:
        ours, theirs = (
            {read_patient(self._store.own, reference).reference for reference in self._stored(person)}
            for person in (one, other)
        )
        return len(ours) == 1 and ours == theirs


def _person(record: FeedPatient) -> Person:
    return Person(numbers=record.numbers)


def _described(family: Sequence[FeedPatient]) -> str:
    numbers: Iterable[PatientNumber] = (number for record in family for number in record.numbers)
    authorities = ", ".join(
        dict.fromkeys(one.namespace or one.universal or "no authority" for one in numbers)
    )
    return f"{family[0].reference} (born {next(iter(family[0].birth_dates), '?')}; {authorities})"
