"""An AI-written document with its findings: as a case, and on the workbench."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from overread.assets import terminology
from overread.documents.cases import read_case
from overread.documents.source import read_source
from overread.domain.documents import DocumentReview, Finding
from overread.domain.errors import BadInput, NotFound
from overread.extract.json_values import parse_json
from overread.ledger.fold_document import ActiveDocument
from overread.ledger.records import DocumentRestoration, ReviewedDocument
from overread.web.access import TheService, Viewer
from overread.web.pages.case_view import CaseView, TheCaseView
from overread.web.pages.marking import Run, runs
from overread.web.pages.record_entries import record_entry
from overread.web.pages.rendering import render

router = APIRouter()

_TONES = {"confirmed": "red", "inconclusive": "amber", "disproved": "green"}
_RULED = {"defect": "confirmed", "no-defect": "disproved"}


class Numbered(NamedTuple):
    number: int
    finding: Finding
    tone: str
    ruling: str | None


@dataclass(frozen=True)
class Reading:
    """A review laid over its document."""

    text: str
    review: DocumentReview
    rulings: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def findings(self) -> list[Numbered]:
        """Numbered as they stand in the text, so that a ruling renumbers none, and listed gravest first."""
        in_text = sorted(self.review.findings, key=lambda finding: finding.span or (len(self.text), 0))
        numbered = []
        for number, finding in enumerate(in_text, 1):
            ruling = self.rulings.get(finding.id)
            numbered.append(
                Numbered(number, finding, _TONES[_RULED[ruling] if ruling else finding.outcome], ruling)
            )
        return sorted(numbered, key=lambda one: list(_TONES.values()).index(one.tone))

    @property
    def runs(self) -> list[Run]:
        """A mark past the last finding is that of a sentence which no check could verify."""
        spans = [one.finding.span for one in self.findings] + [claim.span for claim in self.review.unverified]
        return runs(self.text, spans)


@router.get("/cases/{case_id}/source")
def source(view: TheCaseView, finding: str = "") -> Response:
    """What the document was checked against, with one finding's evidence marked."""
    reviewed = _document(view).reviewed
    excerpt = next((one.source for one in reviewed.review.findings if one.id == finding), None)
    read = read_source(reviewed.case.source)
    passages = []
    for passage in read.passages:
        span = excerpt.span if excerpt and excerpt.reference == passage.reference else None
        passages.append((passage, runs(passage.text, [span])))
    passages.sort(key=lambda pair: not any(run.marks for run in pair[1]))
    prose = {passage.reference for passage in read.passages}
    entries = [entry for entry in map(record_entry, read.resources) if entry.reference not in prose]
    return view.show("panels/source", passages=passages, entries=entries, excerpt=excerpt)


@router.get("/cases/{case_id}/reviews")
def reviews(view: TheCaseView, compare: bool = False) -> Response:
    """Re-judge and restore. After a re-judge, the review that stood before it is shown beside it."""
    active = _document(view)
    stood = [
        record.body.record if isinstance(record.body, DocumentRestoration) else name
        for name, record in view.records.items()
        if isinstance(record.body, ReviewedDocument | DocumentRestoration)
    ]
    stood = [name for name in stood if name in view.records]
    return view.show(
        "panels/reviews",
        document=active,
        past=list(dict.fromkeys(stood)),
        before=stood[-2] if compare and len(stood) > 1 else None,
    )


@router.get("/cases/{case_id}/ruling")
def ruling(view: TheCaseView) -> Response:
    return view.show("panels/ruling", document=_document(view))


class Pasted(BaseModel):
    pack: str
    source: str
    document: str


@router.get("/workbench")
def workbench(request: Request, _who: Viewer, service: TheService) -> Response:
    packs = service.documents.reviewer.catalogue.names()
    return render(request, "workbench", packs=packs, examples=terminology("phrases/view_examples"))


@router.post("/workbench/checks")
def workbench_checks(request: Request, _who: Viewer, service: TheService, pasted: Pasted) -> Response:
    """The checks alone: no model is called and nothing is kept."""
    given: dict[str, Any] = pasted.model_dump()
    broken_json = False
    if pasted.source.lstrip().startswith(("{", "[")):
        try:
            given["source"] = parse_json(pasted.source, "the source")
        except BadInput:  # a transcript may begin with "[doctor]"
            broken_json = pasted.source.lstrip().startswith("{")
    review = service.documents.reviewer.check_only(read_case(given, "the workbench"))
    return render(request, "panels/checks", reading=Reading(pasted.document, review), broken_json=broken_json)


def _document(view: CaseView) -> ActiveDocument:
    if view.case.active.document is None:
        raise NotFound("this is not a document's case")
    return view.case.active.document
