"""Reviewing a patient's open cases again when their chart changes, or HL7 says that it will."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from overread.domain.errors import BadInput, NotFound
from overread.domain.feed import spellings
from overread.jobs.events import ReportEvent
from overread.jobs.inbox import Inbox
from overread.jobs.turns import Due, Outcome
from overread.service.priors import AWAITS_REPORT
from overread.service.worklist import CaseRow, Filter
from overread.store import fields
from overread.store.feed.resources import is_placeholder
from overread.store.labels import is_own_summary
from overread.store.patients import patient_named
from overread.store.port import Resource
from overread.store.prose import has_prose

_FOR_DOCUMENTS = ("AllergyIntolerance", "MedicationRequest", "MedicationStatement")
CHART_TYPES = (
    "Patient", "Condition", "ImagingStudy", "DiagnosticReport", "DocumentReference", "ExplanationOfBenefit",
    "Composition", "Procedure", "Observation", *_FOR_DOCUMENTS,
)  # fmt: skip

_NO_OPEN_CASE = "the patient has no open case"
_REPORT_NUMBERS = ("id", "identifier.value", "masterIdentifier.value", "basedOn.identifier.value")
# A report that is stamped this long before its message came may still be the one that it announces.
_LEAD_SECONDS = 600


def _may_name_priors(resource: Resource) -> bool:
    """A vital sign or a prescription does not, but a document can be checked against it."""
    kind = resource["resourceType"]
    return has_prose(resource) if kind == "Observation" else kind not in _FOR_DOCUMENTS


class OnChart:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._service = inbox.service
        self._records = inbox.service.case_records

    def changed(self, resources: Sequence[Resource]) -> list[str]:
        """Ask for a review of the open cases that these resources of the store bear on, and give them."""
        resources = [resource for resource in resources if not is_own_summary(resource)]
        if not resources:
            return []
        people = [resource for resource in resources if resource["resourceType"] == "Patient"]
        arrivals = {spellings(name)[0] for one in people for name in fields.strings(one, "identifier.value")}
        for person in people:
            self._service.identities.leave_merges_to_store(person)
        rows: dict[str, CaseRow] = {}
        any_open = self._records.worklist.page(Filter(open_on=self._records.open_since()), limit=1).rows
        for resource in resources:
            names = [fields.reference_to(resource), *(self._subjects(resource) if any_open else ())]
            arrivals.update(names)
            # The store is not asked who these are: it may hang on one patient, and this holds up the poll.
            for row in self._records.affected_by(names) if any_open else ():
                if row.kind == "document" or _may_name_priors(resource):
                    rows[row.id] = row
        cases = self._records.request_reviews(rows.values())
        self._inbox.arrived(arrivals)
        return cases

    def report(self, due: Due, event: ReportEvent) -> Outcome:
        """The patient's cases wait for the report, and then need a person until it comes."""
        patient, evidence = self._service.identities.find(event.person), self._records.evidence
        rows = self._records.open_cases(patient.references) if patient else []
        if patient is None or not rows:
            evidence.withdraw(due.id)
            return Outcome(cause=_NO_OPEN_CASE)
        subjects = {"patient": ",".join(patient.references)}
        searches = [(kind, subjects) for kind in ("DiagnosticReport", "DocumentReference")]
        reports = {
            fields.versioned(one): one
            for found in self._service.store.search_many(searches)
            for one in found
            if not is_placeholder(one)
        }
        new = [report for version, report in reports.items() if version not in (event.seen or ())]
        late = time.time() - due.received >= self._service.settings.report_wait_seconds
        came = any(
            one in event.numbers
            for report in new
            for path in _REPORT_NUMBERS
            for one in fields.strings(report, path)
        )
        if not (came or late):
            # Many stores keep none of the message's numbers, so any new report counts.
            came = bool(new) if event.seen is not None else self._came_lately(new, rows, due)
        if came:
            evidence.withdraw(due.id)
            return Outcome(cases=self._records.request_reviews(rows))
        told = datetime.fromtimestamp(due.received, self._service.settings.timezone)
        name = next(iter(event.numbers), f"{told:%Y-%m-%d %H:%M}")
        if evidence.announce(due.id, [patient.asked_for], name, overdue=late) or not due.waited:
            self._records.request_reviews(rows)
        cause = "the announced report never came" if late else AWAITS_REPORT
        event = event.model_copy(update={"seen": tuple(reports)})
        return Outcome("waiting", cause, [row.id for row in rows], patient.references, event)

    def _subjects(self, resource: Resource) -> Iterator[str]:
        if resource["resourceType"] == "Patient":
            yield from (record.reference for record, _ in self._service.store.feed_records(resource))
            yield from filter(
                None, map(self._service.store.local, fields.strings(resource, "link.other.reference"))
            )
        for subject in fields.objects(resource, "subject") + fields.objects(resource, "patient"):
            try:
                yield from filter(None, [patient_named(self._service.store, resource, subject)])
            except (NotFound, BadInput):
                continue  # nobody whom we know, so nobody with a case

    def _came_lately(self, reports: Sequence[Resource], rows: Sequence[CaseRow], due: Due) -> bool:
        """Whether one came shortly before the message, and after the cases were first reviewed."""
        since = datetime.fromtimestamp(due.received - _LEAD_SECONDS, UTC)
        zone = self._service.settings.timezone
        stamps = (fields.moment(fields.string(report, "meta.lastUpdated"), zone) for report in reports)
        newest = max(filter(None, stamps), default=since)
        firsts = (entry for row in rows for entry in self._records.ledger.read(row.id).entries[:1])
        return newest > since and any(newest > entry.record.created for entry in firsts)
