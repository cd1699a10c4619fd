"""What the pages, the API, the command line and any other edge may read.

Whatever takes a ``Caller`` keeps to that caller's patients. Whatever takes a ``Case`` relies on
``read_case`` having let it through, and put the look on record.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime

from overread.domain.chart import Chart, Identifier, Patient, Report, Trigger
from overread.domain.errors import NotFound
from overread.domain.priors import ORDER_TEXT, Mention, Passage, ReportProblem
from overread.domain.trace import Hit, Trace
from overread.ledger.audit import LOOK, audit_event
from overread.ledger.basic import Entry
from overread.ledger.chain import Chain
from overread.ledger.fold import fold
from overread.ledger.fold_priors import ActivePriors
from overread.ledger.outbox import Refused
from overread.service import audit_trail
from overread.service.caller import Caller
from overread.service.case_records import Case
from overread.service.open_requests import Elsewhere
from overread.service.runtime import Service
from overread.service.worklist import CaseRow, Filter, Page
from overread.store import fields
from overread.store.patients import find_patient, read_patient
from overread.store.port import Resource
from overread.store.reports import ReportReader
from overread.store.triggers import read_triggers

_VERSION = "/_history/"
_AWAIT_SECONDS = 2


class Queries:
    def __init__(self, service: Service) -> None:
        self._service, self._records = service, service.case_records

    def today(self) -> date:
        return self._records.today()

    def open_since(self) -> date:
        """A case whose ``last_day`` is earlier has closed."""
        return self._records.open_since()

    def is_open(self, row: CaseRow) -> bool:
        return self._records.is_open(row)

    def revision(self) -> str:
        """Differs whenever any row has changed."""
        return self._service.worklist.revision()

    def count_unwritten(self) -> int:
        """How many writes the store has refused."""
        return self._records.ledger.outbox.count(refused=True)

    def unwritten(self, limit: int) -> list[Refused]:
        return self._records.ledger.outbox.refused(limit)

    def list_cases(self, who: Caller, where: Filter, *, limit: int = 50, after: str | None = None) -> Page:
        """Rows to show, soonest first. A search, or one patient's list, leaves an ``AuditEvent``."""
        where, rows = who.confine(where), list[CaseRow]()
        while len(rows) < limit:
            found, after = self._service.worklist.page(where, limit=limit - len(rows), after=after)
            rows += found
            if after is None:
                break
        if asked := where.text.strip() or where.order or where.reference or " ".join(where.patients or ()):
            audit_trail.record_list(self._service, who.author, asked, rows)
        return Page(rows, after)

    def rows(self, who: Caller, where: Filter) -> Iterator[CaseRow]:
        """Every match, to choose or count from. To show a search's result, use ``list_cases``."""
        return self._service.worklist.all(who.confine(where))

    def count_cases(self, who: Caller, where: Filter) -> dict[str, int]:
        """How many are in each state."""
        return self._service.worklist.counts(who.confine(where))

    def row(self, who: Caller, case_id: str) -> CaseRow:
        row = self._service.worklist.find(case_id)
        if row is None or not who.may_see(row):  # one answer for both, so a launch learns nothing
            raise NotFound("there is no such case")
        return row

    def resolve(self, name: str) -> CaseRow:
        """The one case that an operator means by the start of its id, its order number or its reference."""
        return self._service.worklist.resolve(name)

    def read_case(self, who: Caller, case_id: str) -> Case:
        """A case for somebody to see, which leaves an ``AuditEvent``."""
        case = self.inspect(who, case_id)
        self.note_look(who, case)
        return case

    def read_cases(self, who: Caller, ids: Iterable[str]) -> list[Case]:
        """``read_case`` for each, with one write for all the events."""
        cases, service = [self.inspect(who, one) for one in ids], self._service
        now = datetime.now(service.settings.timezone)
        if looks := [audit_event(LOOK, who.author, now, case.id, case.row.patient) for case in cases]:
            audit_trail.record(service, looks)()
        return cases

    def inspect(self, who: Caller, case_id: str) -> Case:
        """A case for code to check. If any of it is then shown, call ``note_look``."""
        case = self._records.load(self.row(who, case_id).id)
        if not who.may_see(case.row):  # a merge has moved it meanwhile
            raise NotFound("there is no such case")
        return case

    def await_reviews(self, cases: Sequence[str]) -> None:
        """Give the reviews that are due a moment, so that whoever asked is usually told their result."""
        deadline, worklist = time.monotonic() + _AWAIT_SECONDS, self._service.worklist
        for case in cases:
            while (row := worklist.find(case)) and row.progress.due and time.monotonic() < deadline:
                time.sleep(0.02)

    def note_look(self, who: Caller, case: Case) -> None:
        self._records.ledger.audit(LOOK, who.author, case.id, case.row.patient)

    def as_it_stood(self, case: Case, entry: Entry) -> Case:
        entries = tuple(one for one in case.chain.entries if one.record.sequence <= entry.record.sequence)
        chain = Chain(case.id, entries)
        return Case(case.row, chain, fold(chain))

    def versions_read(self, entry: Entry) -> dict[str, str]:
        """Each resource that the review read, with its version where the store keeps versions."""
        urls = list(entry.record.read)
        if entry.record.format == 1 and "id" in entry.resource:
            for provenance in self._service.store.search(
                "Provenance", {"target": fields.reference_to(entry.resource)}
            ):
                urls += fields.strings(provenance, "entity.what.reference")
        return {fields.tail(url.partition(_VERSION)[0]) or url: url.partition(_VERSION)[2] for url in urls}

    def traces(self, case: Case, record: str | None = None) -> list[Trace]:
        """Of one record, or else of every call that the active review rests on."""
        if record:
            return case.entry(record).traces()
        active = case.active.priors or case.active.document
        return self.traces_behind(case) + (case.entry(active.record).traces() if active else [])

    def traces_behind(self, case: Case) -> list[Trace]:
        """The mention and place calls that the active review used, whichever case first made them."""
        return self._records.traces_behind(case)

    def patient_of(self, case: Case) -> Patient:
        return self.patient(case.row.patient or "")

    def patient(self, reference: str) -> Patient:
        """The record that survives any merges of ``reference``."""
        return read_patient(self._service.store, reference)

    def patient_numbered(self, identifiers: Sequence[Identifier]) -> Patient | None:
        return find_patient(self._service.store, identifiers)

    def local_reference(self, url: str) -> str | None:
        """``Type/id``, if the URL names something in our store."""
        return self._service.store.local(url)

    def version(self, reference: str) -> str | None:
        """None if the resource is not in the store, and empty if the store keeps no versions."""
        resource = self._service.store.read(reference)
        return None if resource is None else fields.string(resource, "meta.versionId")

    def orders_in(self, resource: Resource) -> list[Trigger]:
        """The imaging orders in a resource that is not in the store, such as an EHR's draft."""
        return [
            one.trigger
            for one in read_triggers(resource, self._service.store, self._service.settings.timezone)
        ]

    def asked_elsewhere(self, case: Case) -> dict[str, Elsewhere]:
        return self._records.open_requests.elsewhere(case.id)

    def chart(self, case: Case) -> Chart:
        """The patient's record as it is now. A document's case needs only the patient."""
        return (
            self._service.priors.chart(case) if case.active.priors else Chart(patient=self.patient_of(case))
        )

    def report(self, case: Case, reference: str) -> Report:
        """A report of the case's patient, or the order's own text."""
        if reference == ORDER_TEXT and case.active.priors:
            trigger = case.active.priors.review.trigger
            return Report(reference=ORDER_TEXT, date=trigger.written, text=trigger.note)
        resource, reader = self._named_report(case, reference)
        return reader.read(resource)

    def originals(self, case: Case, reference: str) -> list[str]:
        """Such a report's attachments as they were filed, in base64."""
        if reference == ORDER_TEXT:
            return []
        resource, reader = self._named_report(case, reference)
        return reader.originals(resource)

    def search_reports(self, case: Case, words: str, *, limit: int = 5) -> list[Hit]:
        """Passages of the case's patient, and of nobody else."""
        chart = self._service.priors.chart(case)
        return self._service.library.reports(chart.patient.reference, chart.reports).search(
            words, limit=limit
        )

    def _named_report(self, case: Case, reference: str) -> tuple[Resource, ReportReader]:
        priors, store = case.active.priors, self._service.store
        known = (priors and reference in _reports_named(priors)) or (
            case.row.patient
            and any(one.reference == reference for one in self._service.priors.chart(case).reports)
        )
        resource = store.read(reference) if known else None
        if resource is None:
            raise NotFound("this case has no such report")
        patient = self.patient_of(case).references
        if not set(fields.references(resource, "subject", "Patient")) <= set(patient):
            raise NotFound("this report now belongs to another patient")
        return resource, ReportReader(store, self._service.settings.timezone, patient)


def _reports_named(priors: ActivePriors) -> set[str | None]:
    review, passages = priors.review, (one.passage for one in priors.passages.values())
    naming: list[Mention | ReportProblem | Passage] = [
        *review.mentions,
        *review.problems,
        *review.unexplained,
        *passages,
    ]
    return {one.report for one in naming} | {prior.verdict.source_report for prior in priors.priors}
