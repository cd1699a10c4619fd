"""Document cases: one for each ``DocumentReference`` that is marked as AI-written."""

from base64 import b64encode
from typing import Any

from overread.documents.review import DocumentReviewer
from overread.domain.actions import Author
from overread.domain.chart import Patient, Report
from overread.domain.documents import DocumentCase, DocumentReview
from overread.domain.errors import BadInput, NotFound, StoreRefused
from overread.domain.values import digest
from overread.ledger.records import Draft, Pointer, ReviewedDocument, Tag
from overread.service.case_records import Case, CaseRecords, Reviewed
from overread.service.evidence import RULES, versions_of
from overread.service.worklist import CaseRow, Filter
from overread.settings import Settings
from overread.store import fields
from overread.store.patients import patient_named, read_patient
from overread.store.port import Resource
from overread.store.reports import read_report

# The parts of a patient's record that a note can contradict.
_RECORD = (
    "AllergyIntolerance",
    "Condition",
    "ImagingStudy",
    "MedicationRequest",
    "MedicationStatement",
    "Procedure",
)
_REPORTS = ("DocumentReference", "DiagnosticReport")
_WITHDRAWN = frozenset({"entered-in-error", "superseded"})
_LAB_PACK, _NOTE_PACK = "lab-summary", "clinical-note"


class DocumentCases:
    def __init__(self, settings: Settings, case_records: CaseRecords, reviewer: DocumentReviewer) -> None:
        self.reviewer = reviewer
        self._settings = settings
        self._case_records = case_records
        self._store = case_records.ledger.store

    def is_ai_written(self, resource: Resource) -> bool:
        """Whether a ``DocumentReference`` carries one of the site's markers."""
        labels = _tokens(resource, "meta.security", "meta.tag", "securityLabel", "category")
        marked = not labels.isdisjoint(self._settings.ai_markers)
        return marked and resource.get("resourceType") == "DocumentReference"

    def open(self, resource: Resource, *, backlog: bool = False) -> CaseRow | None:
        """Open the document's case and ask for its review; cancel it if the document was withdrawn."""
        book, reference = self._case_records, fields.reference_to(resource)
        patient = self._patient_of(resource, reference)
        withdrawn = not _WITHDRAWN.isdisjoint(
            fields.string(resource, name) for name in ("status", "docStatus")
        )
        known = None
        for row in book.worklist.all(Filter(reference=reference)):
            if row.patient in patient.references:
                known = row
            if withdrawn or row.patient not in patient.references:
                book.cancel(row.id)
        if withdrawn:
            return known and book.worklist.get(known.id)
        report = read_report(resource, self._store, self._settings.timezone)
        named = {"reference": reference, "title": report.title, "day": report.date}
        row = known or CaseRow(
            id=digest(patient.reference, reference)[:16], kind="document", opened=book.real_today()
        )
        with book.worklist.opening(patient.reference) as connection:
            row = book.admit(
                connection, row, lambda row: row.of_patient(patient).model_copy(update=named), backlog=backlog
            )
        book.on_queued()
        return row

    def rules(self) -> str:
        """A digest of all that decides a review, apart from its document and its sources."""
        packs = sorted({_LAB_PACK, _NOTE_PACK, *self._settings.document_packs.values()})
        return digest(
            [self.reviewer.key(DocumentCase(id="", pack=pack, source="", document="")) for pack in packs]
        )

    def review(self, case: Case) -> Reviewed:
        book, asked = self._case_records, case.row.progress.asked
        resource = self._fetch(case.row.reference or "")
        if case.row.patient not in self._patient_of(resource, case.row.reference or "").references:
            self.open(resource)  # it was moved, or a merge was undone: its patient gets a case, and this ends
            return Reviewed(book.load(case.id))
        rules = self.rules()
        report, subject, versions = self._read(case)
        records = dict.fromkeys(subject.patient.references if subject.patient else ())
        for record in filter(None, map(self._store.read, records)):
            records |= versions_of([fields.versioned(record)])
        book.evidence.replace(case.id, records | versions_of(versions) | {RULES: rules})
        key = self.reviewer.key(subject)
        known = next(
            (e.id for e in case.chain.entries if e.record.key == key and "llm-cache" in e.record.tags), None
        )
        review = None if known else self.reviewer.review(subject)

        def write(case: Case) -> Case:
            active = None if case.active.cancelled else case.active.document
            drafts = []
            if review:
                drafts = [self._draft(report, subject, review, key)]
                # A judge that stays away is tried again and again; the first record of that says it all.
                if review.fallback and active and active.reviewed == drafts[0].body:
                    drafts = []
            elif known and (active is None or active.latest != known):
                drafts = [Draft(Pointer(record=known), tags=("llm-cache",))]
            return (
                case
                if case.row.state == "cancelled"
                else book.conclude(case, drafts, asked=asked, read=versions)
            )

        case = book.insist(case, write)
        if review is None:
            return Reviewed(case, cached=True)
        return Reviewed(case, fallback=review.fallback, judge_away=any(trace.away for trace in review.traces))

    def rejudge(self, case: Case, who: Author, note: str) -> tuple[Draft, list[str]]:
        """The record of a new hearing with the Collector's note, and the versions that it read."""
        report, subject, versions = self._read(case)
        review = self.reviewer.review(subject, note=note)
        body = _body(report, subject, review).model_copy(update={"kind": "document-re-judge"})
        tags: tuple[Tag, ...] = ("llm-override", "llm-fallback") if review.fallback else ("llm-override",)
        return Draft(body, who, tags, note=note, traces=review.traces), versions

    def _draft(self, report: Report, subject: DocumentCase, review: DocumentReview, key: str) -> Draft:
        judges = ", ".join(dict.fromkeys(vote.judge.name for vote in review.votes)) or "checks alone"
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

    def _read(self, case: Case) -> tuple[Report, DocumentCase, list[str]]:
        reference = case.row.reference or ""
        resource = self._fetch(reference)
        patient = self._patient_of(resource, reference)
        if case.row.patient not in patient.references:
            raise StoreRefused(f"{reference} now belongs to another patient")
        report = read_report(resource, self._store, self._settings.timezone)
        if report.unreadable:
            raise BadInput(f"{reference} cannot be read: {report.unreadable}")
        related = self._related(resource, patient)
        pack = self._pack(resource, related)
        sources = related + ([] if pack == _LAB_PACK else self._record(patient))
        unique = {fields.reference_to(one): one for one in sources}
        entries = [{"resource": self._as_source(unique[name])} for name in sorted(unique)]
        bundle: Any = {"resourceType": "Bundle", "type": "collection", "entry": entries}
        subject = DocumentCase(id=case.id, pack=pack, source=bundle, document=report.text, patient=patient)
        return report, subject, [fields.versioned(one) for one in (resource, *unique.values())]

    def _fetch(self, reference: str) -> Resource:
        resource = self._store.read(reference)
        if resource is None:
            raise NotFound(f"{reference} is not in the store")
        return resource

    def _related(self, document: Resource, patient: Patient) -> list[Resource]:
        """What the document says it was written from, with the results of a laboratory report."""
        links = [link for link in fields.objects(document, "relatesTo") if link.get("code") != "replaces"]
        found = self._linked([document], "context.related") + self._linked(links, "target")
        for path in ("result", "hasMember"):
            found += self._linked(found, path)
        return self._only_of(patient, found)

    def _linked(self, nodes: list[Resource], path: str) -> list[Resource]:
        linked = []
        for url in (url for node in nodes for url in fields.strings(node, f"{path}.reference")):
            reference = self._store.local(url)
            if reference is None:
                raise BadInput("the document names a source that is not a resource of this store")
            linked.append(self._fetch(reference))
        return linked

    def _record(self, patient: Patient) -> list[Resource]:
        searches = [(kind, {"patient": reference}) for kind in _RECORD for reference in patient.references]
        return self._only_of(patient, [one for found in self._store.search_many(searches) for one in found])

    def _only_of(self, patient: Patient, resources: list[Resource]) -> list[Resource]:
        for resource in resources:
            named = {
                one for path in ("subject", "patient") for one in fields.references(resource, path, "Patient")
            }
            if not named <= set(patient.references):
                raise StoreRefused(f"{fields.reference_to(resource)} belongs to another patient")
        return resources

    def _pack(self, document: Resource, related: list[Resource]) -> str:
        types = _tokens(document, "type")
        chosen = next((pack for code, pack in self._settings.document_packs.items() if code in types), None)
        kinds = {one["resourceType"] for one in related}
        return chosen or (
            _LAB_PACK if "Observation" in kinds and "DocumentReference" not in kinds else _NOTE_PACK
        )

    def _as_source(self, resource: Resource) -> Resource:
        """Without what a server rewrites, and with a report's text inline, wherever it was kept."""
        plain = {name: value for name, value in resource.items() if name != "meta"}
        if resource["resourceType"] not in _REPORTS:
            return plain
        report = read_report(resource, self._store, self._settings.timezone)
        if report.unreadable or not report.text:
            return plain
        attachment = {
            "contentType": "text/plain; charset=utf-8",
            "data": b64encode(report.text.encode()).decode(),
        }
        if resource["resourceType"] == "DocumentReference":
            return plain | {"content": [{"attachment": attachment}]}
        return {name: value for name, value in plain.items() if name != "conclusion"} | {
            "presentedForm": [attachment]
        }


def _body(report: Report, subject: DocumentCase, review: DocumentReview) -> ReviewedDocument:
    return ReviewedDocument(
        reference=report.reference,
        title=report.title,
        date=report.date,
        case=subject.model_copy(update={"patient": None}),
        review=review.model_copy(update={"traces": ()}),  # they ride in the record's llm-trace
    )


def _tokens(resource: Resource, *paths: str) -> set[str]:
    """Each coding at the paths as a setting may name it: ``system|code``, or the code alone."""
    codings = (coding for path in paths for coding in fields.codings(resource, path))
    return {token for coding in codings for token in (f"{coding.system}|{coding.code}", coding.code)}
