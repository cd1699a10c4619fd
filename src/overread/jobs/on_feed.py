"""Applying what the feed says about a patient: who they are, their reports and diagnoses, and merges."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from overread.domain.chart import Patient
from overread.domain.errors import Conflict
from overread.domain.feed import FeedDiagnosis, FeedReport, Person
from overread.jobs.events import About, ChartEvent, IdentityEvent, MergeEvent, OrderEvent
from overread.jobs.inbox import Inbox
from overread.jobs.turns import Due, Outcome
from overread.service.erasing import erase
from overread.store.feed.numbers import Match
from overread.store.feed.patients import FeedPatient
from overread.store.patients import AmbiguousPatient

OTHER_BIRTH_DATE = "a patient with this number has another birth date"
OTHER_NUMBER = "a patient with this number has another record number, name or sex"


class OnFeed:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox, self._service = inbox, inbox.service
        self._records, self._identities = inbox.service.case_records, inbox.service.identities

    def chart(self, due: Due, event: ChartEvent) -> Outcome:
        try:
            _, cases = self.learn(due, event.person, event.sent, event.reports, event.diagnoses)
        except AmbiguousPatient as error:
            # Whoever's the report is, none of their cases may clear without it.
            for report in event.reports[:1]:
                name = next(iter(report.numbers), due.origin.label)
                self._records.evidence.announce(due.id, error.patients, name, overdue=True)
                self.review(error.patients)
            return Outcome("failed", str(error), awaits=event.person.values)
        if event.fault:
            return Outcome("failed", event.fault)
        return Outcome(cases=cases)

    def learn(
        self,
        due: Due,
        person: Person,
        sent: datetime | None,
        reports: Sequence[FeedReport] = (),
        diagnoses: Sequence[FeedDiagnosis] = (),
    ) -> tuple[Patient, list[str]]:
        """The patient, and the open cases that are now to be reviewed again."""
        feed = self._service.feed
        patient, record, changed = self._identities.admit(person, sent)
        if reports or diagnoses:
            with feed.writing() as connection:
                changed |= feed.file(connection, record, reports, diagnoses)
        if not (changed or reports or due.attempts):  # a try that was cut short may have changed it
            rivals = self._identities.rivals(person) if isinstance(due.event, OrderEvent) else []
            self._ask_who_it_is(due, person, patient, rivals)  # as after a load
            return patient, []
        doubtful = self._identities.rivals(person, Match.UNKNOWN_AUTHORITY)
        if doubtful and reports:
            self._drop_mistyped(person, record)
        self._ask_who_it_is(due, person, patient, doubtful and self._identities.rivals(person))
        cases = self.review([*patient.references, *doubtful])
        self._inbox.arrived([*person.values, *patient.references])
        return patient, cases

    def _drop_mistyped(self, person: Person, record: FeedPatient) -> None:
        """A sender mends a birth date by sending the report again, which leaves nothing to ask a person."""
        for other in self._identities.mistyped(person, record):
            if not self._records.evidence.announced([other.reference]):
                with suppress(Conflict):  # an order has that birth date too
                    erase(self._service, [other])
                    self._inbox.arrived(IdentityEvent.awaits(person))

    def _ask_who_it_is(self, due: Due, person: Person, patient: Patient, rivals: Sequence[str]) -> None:
        if rivals:
            origin, key = (
                due.origin._replace(about=About.of(person)),
                IdentityEvent.key([*patient.references, *rivals]),
            )
            self._inbox.accept(origin, [IdentityEvent(person=person)], key=key)

    def identity(self, event: IdentityEvent) -> Outcome:
        person = event.person
        rivals = self._identities.rivals(person) if self._identities.find(person) else []
        if rivals and not event.confirmed:
            cause = OTHER_NUMBER if self._identities.rivals(person, Match.OTHER_NUMBER) else OTHER_BIRTH_DATE
            return Outcome("failed", cause, awaits=IdentityEvent.awaits(person))
        if rivals:
            self._identities.confirm(person)
        return Outcome(cases=self.review(self._references([event.person])))

    def merge(self, event: MergeEvent) -> Outcome:
        people = (event.merged, event.survivor)
        before = self._references(people) if event.tie == "unlink" else []
        self._identities.tie(event.tie, event.merged, event.survivor, event.stamps)
        self._inbox.arrived(name for one in people for name in (*one.values, *IdentityEvent.awaits(one)))
        return Outcome(cases=self.review([*before, *self._references(people)]))

    def review(self, patients: Sequence[str]) -> list[str]:
        return self._records.request_reviews(self._records.open_cases(patients)) if patients else []

    def _references(self, people: Sequence[Person]) -> list[str]:
        return [
            one for patient in filter(None, map(self._identities.find, people)) for one in patient.references
        ]
