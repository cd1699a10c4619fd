"""Document cases: one for each ``DocumentReference`` that is marked as AI-written."""

from collections.abc import Container
from typing import Any

from overread.documents.review import DocumentReviewer
from overread.domain.actions import Author
from overread.domain.chart import Patient, Report
from overread.domain.documents import DocumentCase, DocumentReview
from overread.domain.errors import BadInput, NotFound, OverreadError, StoreRefused
from overread.domain.values import digest
from overread.ledger.records import Draft, Pointer, ReviewedDocument, Tag, override
from overread.service.case_records import Case, CaseRecords, Reviewed
from overread.service.document_sources import LAB_PACK, NOTE_PACK, DocumentSources, Filed
from overread.service.evidence import RULES, versions_of
from overread.service.worklist import CaseRow, Filter
from overread.settings import Settings
from overread.store import fields
from overread.store.labels import is_ai_note
from overread.store.patients import patient_named, read_patient
from overread.store.port import Resource
from overread.store.reports import ReportReader, read_report

_WITHDRAWN = frozenset({"entered-in-error", "superseded"})


class DocumentCases:
    def __init__(self, settings: Settings, case_records: CaseRecords, reviewer: DocumentReviewer) -> None:
        self.reviewer = reviewer
        self._settings = settings
        self._records = case_records
        self._store = case_records.ledger.store
        self._sources = DocumentSources(settings, self._store, lambda name: bool(self._rows(name)))

    def is_ai_written(self, resource: Resource) -> bool:
        """Whether a ``DocumentReference`` carries one of the site's markers."""
        kind = resource.get("resourceType")
        return kind == "DocumentReference" and is_ai_note(resource, self._settings.ai_markers)

    def open(self, resource: Resource, *, backlog: bool = False) -> CaseRow | None:
        """Open the document's case and ask for its review; cancel it if it was withdrawn or replaced.

        Where its patient cannot be found, it is shown on the worklist, and the error is raised.
        """
        try:
            patient = self._patient_of(resource, fields.reference_to(resource))
        except (NotFound, BadInput) as error:
            if self._show_unplaced(resource, error):
                raise
            return None
        successors = self._sources.filed(patient).successors
        # An earlier version's case ends with this one, and comes back if this was entered in error.
        for reference in self._sources.replaced_by(resource):
            earlier = self._store.read(reference)
            if earlier and any(row.patient in patient.references for row in self._rows(reference)):
                self._open(earlier, self._patient_of(earlier, reference), successors, backlog)
        return self._open(resource, patient, successors, backlog)

    def _open(
        self, resource: Resource, patient: Patient, successors: Container[str], backlog: bool
    ) -> CaseRow | None:
        records, reference = self._records, fields.reference_to(resource)
        over = _is_withdrawn(resource) or reference in successors
        known = None
        for row in self._rows(reference):
            ours = row.patient is None or row.patient in patient.references
            known = row if ours else known
            if over or not ours:
                records.cancel(row.id)
        if over:
            return known and records.worklist.get(known.id)
        row = known or CaseRow(
            id=digest(patient.reference, reference)[:16], kind="document", opened=records.real_today()
        )
        named = self._named(resource)
        with records.worklist.opening(patient.reference) as connection:
            row = records.admit(connection, row, patient, named, backlog=backlog)
        records.on_queued()
        return row

    def _show_unplaced(self, resource: Resource, error: OverreadError) -> bool:
        """False for a withdrawn document, which waits for nobody. A case that it has says the same itself."""
        records, reference = self._records, fields.reference_to(resource)
        rows = self._rows(reference)
        live = [row for row in rows if row.state != "cancelled"]
        if _is_withdrawn(resource):
            for row in live:
                records.cancel(row.id)
            return False
        if not live:
            case = digest("placeholder", reference, len(rows))[:16]
            name = fields.string(resource, "subject.display")
            row = CaseRow(
                id=case,
                kind="document",
                opened=records.real_today(),
                patient_name=name,
                **self._named(resource),
            )
            live = [records.worklist.add_placeholder(row)]
        for row in live:
            if row.patient is None:
                records.worklist.stall(
                    row, "waiting" if isinstance(error, NotFound) else "failed", str(error)
                )
        return True

    def _rows(self, reference: str) -> list[CaseRow]:
        return list(self._records.worklist.all(Filter(reference=reference)))

    def _named(self, resource: Resource) -> dict[str, Any]:
        report = read_report(resource, self._store, self._settings.timezone)
        return {"reference": report.reference, "title": report.title, "day": report.date}

    def rules(self) -> str:
        """A digest of all that decides a review, apart from its document and its sources."""
        packs = sorted({LAB_PACK, NOTE_PACK, *self._settings.document_packs.values()})
        return digest(
            [self.reviewer.key(DocumentCase(id="", pack=pack, source="", document="")) for pack in packs]
        )

    def review(self, case: Case) -> Reviewed:
        records, asked = self._records, case.row.progress.asked
        reference = case.row.reference or ""
        resource, patient, filed = self._fetch(reference)
        successors = filed.successors
        # If it was moved, or a merge was undone, its patient gets a case. Either way this one ends.
        if case.row.patient not in patient.references or reference in successors or _is_withdrawn(resource):
            self._open(resource, patient, successors, backlog=False)
            return Reviewed(records.load(case.id))
        rules = self.rules()
        report, subject, versions, absent = self._read(case, resource, patient, filed)
        stored = map(fields.versioned, filter(None, map(self._store.read, patient.references)))
        sought = dict.fromkeys((*patient.references, *absent))
        rests_on = sought | versions_of([*stored, *versions]) | {RULES: rules}
        records.evidence.replace(case.id, rests_on)
        key = self.reviewer.key(subject)
        known = next(
            (e.id for e in case.chain.entries if e.record.key == key and "llm-cache" in e.record.tags), None
        )
        review = None if known else self.reviewer.review(subject)

        def write(case: Case) -> Case:
            if case.row.state == "cancelled":
                return case
            active = None if case.active.cancelled else case.active.document
            drafts = []
            if review:
                drafts = [self._draft(report, subject, review, key)]
                # A judge that stays away is tried again and again; the first record of that says it all.
                if review.fallback and active and active.reviewed == drafts[0].body:
                    drafts = []
            elif known and (active is None or active.latest != known):
                drafts = [Draft(Pointer(record=known), tags=("llm-cache",))]
            return records.conclude(case, drafts, asked=asked, read=versions)

        case = records.insist(case, write)
        if review is None:
            return Reviewed(case, cached=True)
        return Reviewed(case, fallback=review.fallback, judge_away=any(trace.away for trace in review.traces))

    def rejudge(self, case: Case, who: Author, note: str) -> tuple[Draft, list[str]]:
        """The record of a new review with the Collector's note, and the versions that it read."""
        report, subject, versions, _ = self._read(case, *self._fetch(case.row.reference or ""))
        review = self.reviewer.review(subject, note=note)
        body = _body(report, subject, review).model_copy(update={"kind": "document-re-judge"})
        return override(body, who, note, review.traces, fallback=review.fallback), versions

    def _draft(self, report: Report, subject: DocumentCase, review: DocumentReview, key: str) -> Draft:
        judges = ", ".join(dict.fromkeys(trace.judge.name for trace in review.traces)) or "checks alone"
        tag: Tag = "llm-fallback" if review.fallback else "llm-cache"
        return Draft(
            _body(report, subject, review),
            Author(name=judges, kind="judge"),
            (tag,),
            key,
            traces=review.traces,
        )

    def _patient_of(self, resource: Resource, reference: str) -> Patient:
        subject = patient_named(self._store, resource, next(iter(fields.objects(resource, "subject")), {}))
        if subject is None:
            raise BadInput(f"{reference}: its subject is not a Patient of this store")
        return read_patient(self._store, subject)

    def _fetch(self, reference: str) -> tuple[Resource, Patient, Filed]:
        resource = self._sources.fetch(reference)
        patient = self._patient_of(resource, reference)
        return resource, patient, self._sources.filed(patient)

    def _read(
        self, case: Case, resource: Resource, patient: Patient, filed: Filed
    ) -> tuple[Report, DocumentCase, list[str], list[str]]:
        """With the versions that were read, and what was looked for in vain."""
        reference = case.row.reference
        if case.row.patient not in patient.references:
            raise StoreRefused(f"{reference} now belongs to another patient")
        reader = ReportReader(self._store, self._settings.timezone)
        report = reader.read(resource, results=False)
        if report.unreadable:
            raise BadInput(f"{reference} cannot be read: {report.unreadable}")
        pack, bundle, versions, absent, gaps = self._sources.of(resource, patient, filed)
        cited = versions_of(one for entry in case.chain.entries for one in entry.record.read)
        gaps += self._records.feed_losses.gaps(patient.references, among=cited)
        subject = DocumentCase(
            id=case.id, pack=pack, source=bundle, document=report.text, patient=patient, gaps=tuple(gaps)
        )
        read = dict.fromkeys([fields.versioned(resource), *reader.versions, *versions])
        return report, subject, list(read), absent


def _is_withdrawn(resource: Resource) -> bool:
    return not _WITHDRAWN.isdisjoint(fields.string(resource, name) for name in ("status", "docStatus"))


def _body(report: Report, subject: DocumentCase, review: DocumentReview) -> ReviewedDocument:
    return ReviewedDocument(
        reference=report.reference,
        title=report.title,
        date=report.date,
        case=subject.model_copy(update={"patient": None}),
        review=review.model_copy(update={"traces": ()}),  # they ride in the record's llm-trace
    )
