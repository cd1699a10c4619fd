"""Asking for a missing prior. Overread prepares the words and tracks a ``Task``; a person sends them."""

import logging
from dataclasses import dataclass
from datetime import timedelta

from overread.domain.actions import ImageRequest
from overread.domain.chart import Facility, Patient
from overread.domain.errors import Conflict, StoreRefused, Unavailable
from overread.domain.values import Language
from overread.language.phrases import Phrases
from overread.ledger import vocabulary
from overread.ledger.basic import Entry, person_reference
from overread.ledger.extensions import fhir_string
from overread.priors.directory import load_directory
from overread.priors.state import ActivePrior, name_prior
from overread.service.case_records import Case, CaseRecords, image_requests
from overread.service.worklist import CaseRow
from overread.settings.site import SiteSettings
from overread.store.port import NewResource, Resource

logger = logging.getLogger(__name__)

_phrases = Phrases("requests")


@dataclass(frozen=True)
class PreparedRequest:
    facility: Facility | None
    subject: str
    text: str


class ImageRequests:
    def __init__(self, settings: SiteSettings, case_records: CaseRecords) -> None:
        self._settings = settings
        self._case_records = case_records

    def prepare(
        self, case: Case, prior: ActivePrior, patient: Patient, language: Language | None = None
    ) -> PreparedRequest:
        """The contact and a text for it, in the site's language unless another is asked for.

        Once a request to that facility is approved, its text is the one offered.
        """
        approved = prior.request.text if prior.request and prior.requested and language is None else None
        language = language or self._settings.language
        directory, own = load_directory(self._settings), self._settings.own_facility
        ours = directory.get(own) if own else None
        exam = name_prior(prior.candidate)
        paragraphs = [
            _phrases.say(language, "opening", exam=exam),
            _phrases.say(language, "patient", name=patient.name, born=patient.birth_date or "–"),
            _phrases.say(language, f"needed_{case.row.kind}", date=case.row.day) if case.row.day else "",
            _phrases.say(language, "send_to", ae_title=own) if own else "",
            _phrases.say(language, "closing", us=ours.name if ours else "").strip(),
        ]
        facility = directory.get(prior.candidate.facility) if prior.candidate.facility else None
        # The subject line names no patient: it shows in every mailbox and log on the way.
        subject = _phrases.say(language, "subject", exam=exam)
        return PreparedRequest(facility, subject, approved or "\n\n".join(filter(None, paragraphs)))

    def is_overdue(self, row: CaseRow) -> bool:
        """Whether the exam is so near that a request which is still open is late."""
        near = self._case_records.today() + timedelta(days=self._settings.overdue_days)
        return row.day is not None and row.day.earliest <= near

    def reconcile(self, case: Case) -> None:
        """Bring the case's ``Task`` resources in line with its records, now or else by ``catch_up``."""
        if not image_requests(case.chain):
            return
        try:
            self._write_tasks(case)
            self._case_records.tasks_written(case)
        except (Unavailable, StoreRefused, Conflict) as error:
            logger.warning("the tasks of case %s wait: %s", case.id, error)

    def catch_up(self) -> None:
        """Finish what a crash or the store cut short. Raises ``Unavailable`` while the store is away."""
        for case in map(self._case_records.load, self._case_records.due_tasks.cases()):
            try:
                self._write_tasks(case)
            except StoreRefused as error:
                logger.error("the store refuses the tasks of case %s: %s", case.id, error)
            except Conflict:
                continue  # somebody else has just changed one, and it stays due
            self._case_records.tasks_written(case)

    def _write_tasks(self, case: Case) -> None:
        store, priors = self._case_records.ledger.store, case.active.priors
        standing = (
            {record: priors.prior(name) for record, name in priors.request_records.items()} if priors else {}
        )
        for entry, request in image_requests(case.chain):
            prior = standing.get(entry.id)
            status = _status(prior, case)
            query = {"identifier": f"{vocabulary.REQUEST_IDS}|{entry.id}"}
            tasks = list(store.search("Task", query))
            if not tasks:
                store.create([NewResource(_task(entry, request, case.row) | _progress(status, prior), query)])
            for task in (task for task in tasks if task.get("status") != status):
                kept = {name: value for name, value in task.items() if name != "output"}
                store.update_task(kept | _progress(status, prior))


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


def _task(entry: Entry, request: ImageRequest, row: CaseRow) -> Resource:
    record = entry.record
    task: Resource = {
        "resourceType": "Task",
        "meta": {"profile": [vocabulary.DEFINITIONS + "image-request"]},
        "identifier": [{"system": vocabulary.REQUEST_IDS, "value": entry.id}],
        "groupIdentifier": {"system": vocabulary.CASE_IDS, "value": record.case},
        "intent": "order",
        "code": {"coding": [{"system": vocabulary.TASK_CODES, "code": "request-images"}]},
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
