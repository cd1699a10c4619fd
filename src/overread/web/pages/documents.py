"""An AI-written document with its findings: as a case, and on the workbench."""

import threading
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from overread.assets import terminology
from overread.documents.cases import read_case
from overread.documents.source import read_source
from overread.domain.errors import BadInput, NotFound
from overread.extract.json_values import parse_json
from overread.ledger.fold_document import ActiveDocument
from overread.ledger.records import DocumentRestoration, ReviewedDocument
from overread.web.access import TheService, Viewer
from overread.web.pages.case_view import CaseView, TheCaseView
from overread.web.pages.marking import runs
from overread.web.pages.reading import Reading
from overread.web.pages.record_entries import record_entry
from overread.web.pages.rendering import render

router = APIRouter()

_judging = threading.Lock()
"""The workbench has one text before the local judge at a time, whoever types."""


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
def workbench_checks(
    request: Request, _who: Viewer, service: TheService, pasted: Pasted, judge: bool = False
) -> Response:
    """The checks alone, or with the local judge. Nothing leaves this machine, and nothing is kept."""
    given: dict[str, Any] = pasted.model_dump()
    broken_json = False
    if pasted.source.lstrip().startswith(("{", "[")):
        try:
            given["source"] = parse_json(pasted.source, "the source")
        except BadInput:  # a transcript may begin with "[doctor]"
            broken_json = pasted.source.lstrip().startswith("{")
    reviewer, case = service.documents.reviewer, read_case(given, "the workbench")
    if judge and _judging.acquire(blocking=False):
        try:
            review, follows = reviewer.review_locally(case), False
        finally:
            _judging.release()
    else:
        review = reviewer.check_only(case)
        left = any(claim.status == "open" for claim in review.claims)
        follows = left and reviewer.claim_judge is not None
    return render(
        request,
        "panels/checks",
        reading=Reading(case, review),
        broken_json=broken_json,
        judge_follows=follows,
    )


def _document(view: CaseView) -> ActiveDocument:
    if view.case.active.document is None:
        raise NotFound("this is not a document's case")
    return view.case.active.document
