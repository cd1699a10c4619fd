"""What a verdict rests on: reports, the guideline and the AI log. Each is read only when it is asked for."""

from typing import NamedTuple

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from overread.domain.chart import Report
from overread.domain.errors import NotFound, OverreadError, StoreRefused
from overread.extract.scans import scanned_pages
from overread.extract.text import from_base64
from overread.language.quotes import locate
from overread.web.access import TheService, Viewer
from overread.web.pages.case_view import CaseView, TheCaseView
from overread.web.pages.marking import Run, runs

router = APIRouter()

# An original is shown only as one of these, known by its first bytes; none of them can run a script.
_SAFE_TO_SHOW = {b"%PDF-": "application/pdf", b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg"}
# The browser's own viewer needs inline styles to fit a scan to the window.
_VIEWER_POLICY = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self'; style-src 'unsafe-inline'; "
    "frame-ancestors 'none'"
}


class Quoted(NamedTuple):
    """A report with the sentences that name a prior marked in it."""

    reference: str
    sentences: list[str]
    report: Report | None = None
    runs: tuple[Run, ...] = ()
    """Empty where the report no longer holds the sentences, or cannot be had."""


@router.get("/cases/{case_id}/priors/{prior_id}")
def evidence(view: TheCaseView, prior_id: str) -> Response:
    prior = view.case.prior(prior_id)
    sources = (*(prior.contested.sources if prior.contested else ()), *prior.candidate.sources)
    named = [(one.reference, one.text) for one in sources if one.kind in ("mention", "collector")]
    named += [(passage.report, passage.sentence) for passage in prior.passages]
    cited_sentence = (prior.verdict.source_report, prior.verdict.source_sentence)
    sentences: dict[str, list[str]] = {}
    for reference, sentence in dict.fromkeys(
        [*named, cited_sentence] if prior.contested else [cited_sentence, *named]
    ):
        if reference and sentence:
            sentences.setdefault(reference, []).append(sentence)
    cited = prior.verdict.guideline and prior.verdict.guideline.guideline
    return view.show(
        "panels/evidence",
        prior=prior,
        reports=[quoted(view, reference, quotes) for reference, quotes in sentences.items()],
        guideline=next((one for one in view.service.library.guidelines.list() if one.id == cited), None),
    )


@router.get("/cases/{case_id}/priors/{prior_id}/log")
def prior_log(view: TheCaseView, prior_id: str) -> Response:
    """The call that gave the active verdict, then those that found the prior and its facility."""
    case, candidate = view.case, view.case.prior(prior_id).candidate
    assert case.active.priors is not None
    entry = case.entry(case.active.priors.verdict_records[prior_id])
    subjects = {candidate.place, *(source.reference for source in candidate.sources)}
    # One call may read several reports or places, and names each on a line.
    behind = [one for one in view.queries.traces_behind(case) if subjects & set(one.subject.split("\n"))]
    return view.show("panels/traces", traces=[*entry.traces(), *behind])


@router.get("/cases/{case_id}/log")
def log(view: TheCaseView, record: str = "") -> Response:
    """Every call behind one record, or behind the active review."""
    case = view.case
    active = case.active.priors or case.active.document
    entry = case.entry(record or (active.record if active else ""))
    behind = [] if record else view.queries.traces_behind(case)
    return view.show("panels/log", traces=[*entry.traces(), *behind], record=entry.record)


@router.get("/cases/{case_id}/report")
def report(view: TheCaseView, reference: str) -> Response:
    found, files = view.queries.report(view.case, reference), view.queries.originals(view.case, reference)
    scanned = found.unreadable or found.ocr_confidence is not None
    pages = len(_scans(files)) if scanned else 0
    return view.show("panels/report", report=found, originals=len(files), pages=pages)


def _scans(files: list[str]) -> list[bytes]:
    return [page for file in files for page in scanned_pages(file)]


@router.get("/cases/{case_id}/original")
def original(view: TheCaseView, reference: str, number: int = 1, page: int | None = None) -> Response:
    """A report's attachment as it was filed, or one ``page`` of its scans as a PNG: browsers show no TIFF."""
    files = view.queries.originals(view.case, reference)
    if page is not None:
        if not 1 <= page <= len(pages := _scans(files)):
            raise NotFound("the report has no such scanned page")
        return Response(pages[page - 1], media_type="image/png", headers=_VIEWER_POLICY)
    if not 1 <= number <= len(files):
        raise NotFound("the report has no such attachment")
    try:
        data = from_base64(files[number - 1])
    except ValueError:
        raise StoreRefused("the attachment is damaged") from None
    kind = next((kind for start, kind in _SAFE_TO_SHOW.items() if data.startswith(start)), None)
    suffix = ".tif" if data.startswith((b"II*\0", b"MM\0*")) else ""
    saved = {} if kind else {"Content-Disposition": f'attachment; filename="report{suffix}"'}
    return Response(data, media_type=kind or "application/octet-stream", headers=_VIEWER_POLICY | saved)


@router.get("/guidelines/{guideline_id}")
def guideline(_who: Viewer, service: TheService, guideline_id: str) -> Response:
    path = service.library.guidelines.file(guideline_id)
    if path is None:
        raise NotFound("this guideline is no longer in the library")
    return FileResponse(path, media_type="application/pdf" if path.suffix == ".pdf" else "text/plain")


def quoted(view: CaseView, reference: str, sentences: list[str]) -> Quoted:
    try:
        report = view.queries.report(view.case, reference)
    except OverreadError:  # the ledger still has the sentences, and the page says that the report is away
        return Quoted(reference, sentences)
    spans = [locate(sentence, report.text) for sentence in sentences]
    return Quoted(reference, sentences, report, tuple(runs(report.text, spans)) if all(spans) else ())
