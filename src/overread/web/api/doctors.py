"""What a doctor and a clinical lead do: dispute a verdict, and read the figures."""

from datetime import date

from pydantic import Field

from overread.domain.actions import ErrorKind
from overread.service.figures import Figures, read_figures
from overread.web.access import TheJobs, TheQueries, TheService, Unconfined, Viewer, VisibleCase
from overread.web.api.acting import Acting, Action
from overread.web.api.routing import TheLanguage, api_router
from overread.web.api.shapes import CaseDetail, Stale

router = api_router("Doctors")


class Dispute(Action):
    prior: str
    error: ErrorKind = Field(description="`other` needs a note.")


@router.post("/cases/{case_id}/dispute", responses={409: {"model": Stale}}, response_model_exclude_unset=True)
def dispute(
    who: Viewer,
    row: VisibleCase,
    service: TheService,
    queries: TheQueries,
    jobs: TheJobs,
    language: TheLanguage,
    body: Dispute,
) -> CaseDetail:
    """The one thing that a reader may record. It changes no label, and the case goes to a Collector."""
    acting = Acting(who, row, service, queries, jobs, language)
    return acting.do(body, lambda act: service.actions.dispute(act, body.prior, body.error))


@router.get("/figures")
def figures(
    _who: Unconfined, service: TheService, start: date | None = None, end: date | None = None
) -> Figures:
    """Of the cases first reviewed on these days, as they stand now. The last 30 days otherwise."""
    return read_figures(service, start, end)
