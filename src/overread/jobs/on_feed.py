"""Applying what the feed says about a patient: who they are, their reports and diagnoses, and merges."""

from collections.abc import Sequence
from datetime import datetime

from overread.domain.chart import Patient
from overread.domain.feed import FeedDiagnosis, FeedReport, Person
from overread.jobs.events import About, BirthDateEvent, ChartEvent, MergeEvent, OrderEvent
from overread.jobs.inbox import Inbox
from overread.jobs.turns import Due, Outcome
from overread.store.feed.numbers import Match
from overread.store.patients import AmbiguousPatient

OTHER_BIRTH_DATE = "a patient with this number has another birth date"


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
            self._ask_about_birth_date(due, person, record.reference, rivals)  # as after a load
            return patient, []
        doubtful = self._identities.rivals(person, Match.UNKNOWN_AUTHORITY)
        self._ask_about_birth_date(
            due, person, record.reference, doubtful and self._identities.rivals(person)
        )
        cases = self.review([*patient.references, *doubtful])
        self._inbox.arrived([*person.values, *patient.references])
        return patient, cases

    def _ask_about_birth_date(self, due: Due, person: Person, record: str, rivals: Sequence[str]) -> None:
        if rivals:
            origin = due.origin._replace(about=About.of(person))
            self._inbox.accept(origin, [BirthDateEvent(person=person)], key=BirthDateEvent.KEY + record)

    def birth_date(self, event: BirthDateEvent) -> Outcome:
        rivals = self._identities.rivals(event.person)
        if rivals and not event.confirmed:
            return Outcome("failed", OTHER_BIRTH_DATE)
        if rivals:
            self._identities.confirm(event.person)
        return Outcome(cases=self.review(self._references([event.person])))

    def merge(self, event: MergeEvent) -> Outcome:
        if event.undone:
            before = self._references([event.merged, event.survivor])
            self._identities.unmerge(event.merged, event.survivor)
            return Outcome(cases=self.review(before))
        self._identities.merge(event.merged, event.survivor, event.sent)
        self._inbox.arrived(event.merged.values + event.survivor.values)
        return Outcome(cases=self.review(self._references([event.merged, event.survivor])))

    def review(self, patients: Sequence[str]) -> list[str]:
        return self._records.request_reviews(self._records.open_cases(patients)) if patients else []

    def _references(self, people: Sequence[Person]) -> list[str]:
        return [
            one for patient in filter(None, map(self._identities.find, people)) for one in patient.references
        ]
