"""Asking for a prior's images, its report or the insurer's statement: the words, and a ``Task`` for each."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from overread.domain.actions import ImageRequest, RecordRequest, RequestEnd
from overread.domain.chart import Chart, Facility, Patient
from overread.domain.errors import Conflict, StoreRefused, Unavailable
from overread.domain.priors import Candidate
from overread.domain.values import Language
from overread.language.exams import read_exam, same_anatomy
from overread.ledger import vocabulary
from overread.ledger.basic import Entry, person_reference
from overread.ledger.extensions import fhir_string
from overread.ledger.records import Draft
from overread.priors.candidates import reading_of
from overread.priors.state import ActivePrior, name_prior
from overread.service.case_records import Case, CaseRecords, approved_requests
from overread.service.contacts import Contacts
from overread.service.letters import Letters
from overread.service.worklist import CaseRow
from overread.settings import Settings
from overread.store.port import NewResource, Resource

logger = logging.getLogger(__name__)

_CODES = {
    "request": "request-images",
    "report-request": "request-report",
    "statement-request": "request-statement",
}
_ENDED = {None: "requested", "received": "completed", "unobtainable": "failed", "withdrawn": "cancelled"}


@dataclass(frozen=True)
class PreparedRequest:
    facility: Facility | None
    subject: str
    text: str


class ImageRequests:
    def __init__(self, settings: Settings, case_records: CaseRecords, contacts: Contacts) -> None:
        self._contacts = contacts
        self._settings = settings
        self._records = case_records

    def prepare(
        self, case: Case, prior: ActivePrior, patient: Patient, language: Language | None = None
    ) -> PreparedRequest:
        """The contact and a text for it, in the site's language unless another is asked for.

        Once a request to that facility is approved, its text is the one offered.
        """
        approved = prior.request.text if prior.request and prior.requested and language is None else None
        letters, exam = Letters(self._settings, language), name_prior(prior.candidate)
        text = approved or letters.for_one("opening", patient, case.row, images=True, exam=exam)
        # The subject line names no patient: it shows in every mailbox and log on the way.
        return PreparedRequest(
            self._facility(prior.candidate.facility), letters.say("subject", exam=exam), text
        )

    def prepare_record(self, case: Case, prior: ActivePrior | None, patient: Patient) -> PreparedRequest:
        """For the report of ``prior``, or with none for the insurer's statement."""
        letters, what = Letters(self._settings), "report" if prior else "statement"
        exam, facility = prior and name_prior(prior.candidate), prior.candidate.facility if prior else None
        text = letters.for_one(f"opening_{what}", patient, case.row, images=False, exam=exam)
        return PreparedRequest(self._facility(facility), letters.say(f"subject_{what}", exam=exam), text)

    def note_reports(self, case: Case, read_chart: Callable[[Case], Chart]) -> Case:
        """After a review, end the requests for reports that have come."""
        if not _awaited_reports(case):
            return case
        chart = read_chart(case)

        def write(case: Case) -> Case:
            came = [one for one in _awaited_reports(case) if one.prior and is_reported(one.prior, chart)]
            drafts = [Draft(RequestEnd(item=one.item, outcome="received")) for one in came]
            return self._records.append(case, drafts) if drafts else case

        case = self._records.insist(case, write)
        self.reconcile(case)
        return case

    def is_overdue(self, row: CaseRow) -> bool:
        """Whether the exam is so near that a request which is still open is late."""
        near = self._records.today() + timedelta(days=self._settings.overdue_days)
        return row.day is not None and row.day.earliest <= near

    def reconcile(self, case: Case) -> None:
        """Bring the case's tasks in line with its records, now or else by ``write_due_tasks``."""
        if not approved_requests(case.chain):
            return
        try:
            self._write_tasks(case)
            self._records.tasks_written(case)
        except (Unavailable, StoreRefused, Conflict) as error:
            logger.warning("the tasks of case %s wait: %s", case.id, error)

    def write_due_tasks(self) -> None:
        """Finish what a crash or the store cut short. Raises ``Unavailable`` while the store is away."""
        for case in map(self._records.load, self._records.due_tasks.cases()):
            try:
                self._write_tasks(case)
            except StoreRefused as error:
                logger.error("the store refuses the tasks of case %s: %s", case.id, error)
            except Conflict:
                continue  # somebody else has just changed one, and it stays due
            self._records.tasks_written(case)

    def _facility(self, ae_title: str | None) -> Facility | None:
        contact = self._contacts.get(ae_title)
        return contact.facility if contact else None

    def _write_tasks(self, case: Case) -> None:
        store, priors = self._records.ledger.store, case.active.priors
        standing = (
            {record: priors.prior(name) for record, name in priors.request_records.items()} if priors else {}
        )
        for entry, request in approved_requests(case.chain):
            prior = standing.get(entry.id)
            status = (
                _status(prior, case) if isinstance(request, ImageRequest) else _record_status(entry, case)
            )
            query = {"identifier": f"{vocabulary.REQUEST_IDS}|{entry.id}"}
            tasks = list(store.search("Task", query))
            if not tasks:
                store.create([NewResource(_task(entry, request, case.row) | _progress(status, prior), query)])
            for task in (task for task in tasks if task.get("status") != status):
                kept = {name: value for name, value in task.items() if name != "output"}
                store.update_task(kept | _progress(status, prior))


def is_reported(prior: Candidate, chart: Chart) -> bool:
    """Whether a report is filed under this study or its order, or is of such an exam on that day."""
    orders = {one for study in chart.studies if study.reference == prior.study for one in study.based_on}
    for report in chart.reports:
        if prior.study in report.studies or orders & set(report.based_on):
            return True
        if report.exam and prior.date and (report.exam_date or report.date) == prior.date:
            told, held = read_exam(report.exam), reading_of(prior)
            if told.modality == held.modality and same_anatomy(told, held):
                return True
    return False


def _awaited_reports(case: Case) -> list[RecordRequest]:
    return [one.body for one in case.active.record_requests.values() if one.body.prior and not one.outcome]


def _record_status(entry: Entry, case: Case) -> str:
    standing = next((one for one in case.active.record_requests.values() if one.record == entry.id), None)
    if standing is None or (case.active.cancelled and not standing.outcome):
        return "cancelled"
    return _ENDED[standing.outcome]


def _status(prior: ActivePrior | None, case: Case) -> str:
    if prior and (prior.in_pacs or prior.settled in ("received", "same-as")):
        return "completed"
    if prior and prior.settled == "unobtainable":
        return "failed"
    if prior is None or prior.label == "not-relevant" or case.active.cancelled:
        return "cancelled"
    return "requested"


def _progress(status: str, prior: ActivePrior | None) -> Resource:
    study = prior.candidate.study if prior and status == "completed" else None
    if study is None:
        return {"status": status}
    # One that only our PACS lists is no resource of the store.
    by_uid = {"type": "ImagingStudy", "identifier": {"system": "urn:dicom:uid", "value": study}}
    named = by_uid if study.startswith("urn:oid:") else {"reference": study}
    return {"status": status, "output": [{"type": {"text": "study"}, "valueReference": named}]}


def _task(entry: Entry, request: ImageRequest | RecordRequest, row: CaseRow) -> Resource:
    record = entry.record
    task: Resource = {
        "resourceType": "Task",
        "meta": {"profile": [vocabulary.DEFINITIONS + "image-request"]},
        "identifier": [{"system": vocabulary.REQUEST_IDS, "value": entry.id}],
        "groupIdentifier": {"system": vocabulary.CASE_IDS, "value": record.case},
        "intent": "order",
        "code": {"coding": [{"system": vocabulary.TASK_CODES, "code": _CODES[request.kind]}]},
        "description": fhir_string(request.text),
        "for": {"reference": record.patient},
        "authoredOn": record.created.isoformat(timespec="seconds"),
        "requester": person_reference(record.author),
    }
    if row.reference:
        task["focus"] = {"reference": row.reference}
    if request.facility:
        task["owner"] = {"identifier": {"system": vocabulary.AE_TITLES, "value": request.facility}}
    if row.day:
        task["restriction"] = {"period": {"end": str(row.day)}}
    return task
