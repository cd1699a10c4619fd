"""Reviewing a patient's open cases again when their chart changes, or HL7 says that it will."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from overread.domain.chart import Patient
from overread.domain.errors import BadInput, NotFound
from overread.jobs.events import MergeEvent, ReportEvent
from overread.jobs.inbox import Due, Inbox, Outcome
from overread.jobs.on_order import identify
from overread.language.folding import fold
from overread.service.priors import AWAITS_REPORT
from overread.service.worklist import CaseRow, Filter
from overread.store import fields
from overread.store.patients import AmbiguousPatient, patient_named
from overread.store.port import Resource
from overread.store.prose import has_prose
from overread.store.reports import read_report

_FOR_DOCUMENTS = ("AllergyIntolerance", "MedicationRequest", "MedicationStatement")
CHART_TYPES = (
    "Patient", "Condition", "ImagingStudy", "DiagnosticReport", "DocumentReference", "ExplanationOfBenefit",
    "Composition", "Procedure", "Observation", *_FOR_DOCUMENTS,
)  # fmt: skip
MERGE_WAIT_SECONDS = 3 * 86_400

_NO_OPEN_CASE = "the patient has no open case"
_REPORT_NUMBERS = ("id", "identifier.value", "masterIdentifier.value", "basedOn.identifier.value")
# A report that is stamped this long before its message came may still be the one that it announces.
_LEAD_SECONDS = 600


def letters(text: str) -> str:
    """What is left of a text whichever way it was wrapped and encoded."""
    return "".join(char for char in fold(text) if char.isalnum())


def _may_name_priors(resource: Resource) -> bool:
    """A vital sign or a prescription does not, but a document can be checked against it."""
    kind = resource["resourceType"]
    return has_prose(resource) if kind == "Observation" else kind not in _FOR_DOCUMENTS


class OnChart:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._service = inbox.service
        self._book = inbox.service.case_records

    def changed(self, resources: Sequence[Resource]) -> list[str]:
        """Ask for a review of the open cases that these resources of the store bear on, and give them."""
        if not resources:
            return []
        people = [resource for resource in resources if resource["resourceType"] == "Patient"]
        arrivals = {name for one in people for name in fields.strings(one, "identifier.value")}
        rows: dict[str, CaseRow] = {}
        any_open = self._book.worklist.page(Filter(open_on=self._book.open_since()), limit=1).rows
        for resource in resources:
            names = [fields.reference_to(resource), *(self._subjects(resource) if any_open else ())]
            arrivals.update(names)
            # The store is not asked who these are: it may hang on one patient, and this holds up the poll.
            resting = map(self._book.worklist.find, self._book.evidence.cases_on(names)) if any_open else ()
            for row in filter(None, (*resting, *(self.open_cases(names) if any_open else ()))):
                if self._book.is_open(row) and (row.kind == "document" or _may_name_priors(resource)):
                    rows[row.id] = row
        cases = self._review(list(rows.values()))
        self._inbox.arrived(arrivals)
        return cases

    def report(self, due: Due, event: ReportEvent) -> Outcome:
        """The patient's cases wait for the report, and then need a person until it comes."""
        patient, evidence = identify(self._service, event.person), self._book.evidence
        rows = self.open_cases(patient.references) if patient else []
        if patient is None or not rows:
            evidence.withdraw(due.id)
            return Outcome(cause=_NO_OPEN_CASE)
        subjects = {"patient": ",".join(patient.references)}
        searches = [(kind, subjects) for kind in ("DiagnosticReport", "DocumentReference")]
        reports = {
            fields.versioned(one): one for found in self._service.store.search_many(searches) for one in found
        }
        new = [report for version, report in reports.items() if version not in (event.seen or ())]
        late = time.time() - due.received >= self._service.settings.report_wait_seconds
        came = any(self._is_announced(report, event) for report in new)
        if not (came or late or event.excerpt):
            # Many stores keep none of the message's numbers, so with no text to go by any new report counts.
            came = bool(new) if event.seen is not None else self._came_lately(new, rows, due)
        if came:
            evidence.withdraw(due.id)
            return Outcome(cases=self._review(rows))
        told = datetime.fromtimestamp(due.received, self._service.settings.timezone)
        name = next(iter(event.numbers), f"{told:%Y-%m-%d %H:%M}")
        if evidence.announce(due.id, patient.asked_for, name, overdue=late) or not due.waited:
            self._review(rows)
        cause = "the announced report never came" if late else AWAITS_REPORT
        event = event.model_copy(update={"seen": tuple(reports)})
        return Outcome("waiting", cause, [row.id for row in rows], patient.references, event)

    def merge(self, due: Due, event: MergeEvent) -> Outcome:
        try:
            survivor, merged = (identify(self._service, person) for person in (event.survivor, event.merged))
        except AmbiguousPatient:  # PID-3 may already list the numbers of both records
            return self._await_merge(due, event)
        # The store may never get a record that was merged away at once, as an emergency's often is.
        waiting = [] if merged else self._redirect(event)
        found: list[Patient] = [patient for patient in (survivor, merged) if patient]
        rows = self.open_cases([reference for patient in found for reference in patient.references])
        if not rows and not waiting:
            return Outcome(cause=_NO_OPEN_CASE)
        if merged is None or (survivor and survivor.reference == merged.reference):
            return Outcome(cases=waiting + self._review(rows))
        return self._await_merge(due, event)

    def _redirect(self, event: MergeEvent) -> list[str]:
        """Later messages about a waiting order name the survivor, and must find its placeholder."""
        cases = self._inbox.merge(event.merged, event.survivor)
        for row in filter(None, map(self._book.worklist.find, cases)):
            if row.patient is None:
                numbers = tuple(dict.fromkeys((*row.patient_numbers, *event.survivor.values)))
                self._book.worklist.change(row.id, patient_numbers=numbers)
        return cases

    def _await_merge(self, due: Due, event: MergeEvent) -> Outcome:
        late = time.time() - due.received > MERGE_WAIT_SECONDS
        return Outcome(
            "failed" if late else "waiting",
            "the store does not show the merge in Patient.link",
            awaits=event.survivor.values + event.merged.values,
        )

    def _subjects(self, resource: Resource) -> Iterator[str]:
        if resource["resourceType"] == "Patient":
            yield from filter(
                None, map(self._service.store.local, fields.strings(resource, "link.other.reference"))
            )
        for subject in fields.objects(resource, "subject") + fields.objects(resource, "patient"):
            try:
                yield from filter(None, [patient_named(self._service.store, resource, subject)])
            except (NotFound, BadInput):
                continue  # nobody whom we know, so nobody with a case

    def open_cases(self, references: Sequence[str]) -> list[CaseRow]:
        rows = self._book.worklist.all(Filter(patients=references, open_on=self._book.open_since()))
        return [row for row in rows if row.state != "cancelled"]

    def _review(self, rows: Sequence[CaseRow]) -> list[str]:
        return [self._book.request_review(row.id).id for row in rows]

    def _is_announced(self, report: Resource, event: ReportEvent) -> bool:
        if any(
            number in event.numbers for path in _REPORT_NUMBERS for number in fields.strings(report, path)
        ):
            return True
        store, zone = self._service.store, self._service.settings.timezone
        return bool(event.excerpt) and event.excerpt in letters(read_report(report, store, zone).text)

    def _came_lately(self, reports: Sequence[Resource], rows: Sequence[CaseRow], due: Due) -> bool:
        """Whether one came shortly before the message, and after the cases were first reviewed."""
        since = datetime.fromtimestamp(due.received - _LEAD_SECONDS, UTC)
        zone = self._service.settings.timezone
        stamps = (fields.moment(fields.string(report, "meta.lastUpdated"), zone) for report in reports)
        newest = max(filter(None, stamps), default=since)
        firsts = (entry for row in rows for entry in self._book.ledger.read(row.id).entries[:1])
        return newest > since and any(newest > entry.record.created for entry in firsts)
