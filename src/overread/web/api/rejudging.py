"""Asking the judge again, which with a model can take a minute."""

from typing import Annotated, Any, Literal

from fastapi import Header
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from overread.domain.errors import Conflict
from overread.jobs.case_jobs import Run
from overread.jobs.rejudging import RejudgeRequest
from overread.service.actions import Act
from overread.service.case_records import Case
from overread.web.access import TheJobs, TheQueries, Viewer, VisibleCase
from overread.web.api.acting import Action, TheActing, stale
from overread.web.api.routing import api_router
from overread.web.api.shapes import CaseDetail, Stale
from overread.web.errors import explain

router = api_router("Actions", "/cases/{case_id}/rejudge")


class Rejudge(Action):
    note: str = Field(description="What the judge should know.", pattern=r"\S")
    prior: str | None = Field(None, description="Left out for a document.")


class Search(BaseModel):
    tool: str
    query: str
    hits: int


class Progress(BaseModel):
    id: str
    url: str = Field(description="The path to poll.")
    state: Literal["running", "done", "failed"] = "running"
    seconds: float = 0
    steps: list[Search] = Field([], description="The judge's searches so far.")
    head: str | None = Field(None, description="Once done, the record with the new verdict.")
    status: int | None = Field(None, description="Once failed, the HTTP status of `problem`.")
    problem: Stale | None = None


@router.post(
    "",
    response_model=CaseDetail,
    response_model_exclude_unset=True,
    responses={202: {"model": Progress}, 409: {"model": Stale}},
)
def rejudge(
    acting: TheActing,
    body: Rejudge,
    prefer: Annotated[str, Header(description="`respond-async` answers 202 at once (RFC 7240).")] = "",
) -> Any:
    """Ask the judge again about one prior, or the council about a document, with a note."""
    rejudges, case = acting.jobs.rejudges, acting.row.id
    acting.require_current(body)
    request = RejudgeRequest(seen=body.seen, who=acting.who.author, note=body.note, prior=body.prior)
    run = rejudges.start(case, request)
    if "respond-async" in prefer.lower():
        progress = _progress(case, run)
        return JSONResponse(progress.model_dump(mode="json"), 202, {"Location": progress.url})

    def finished(_act: Act) -> Case:
        rejudges.wait(case, run.id)
        return acting.case()

    return acting.do(body, finished)


@router.get("/{run}")
def read_progress(queries: TheQueries, jobs: TheJobs, who: Viewer, row: VisibleCase, run: str) -> Progress:
    """How far a re-judge has come. It is kept for an hour."""
    found = jobs.rejudges.read(row.id, run)
    progress = _progress(row.id, found)
    if error := found.error:
        conflict = isinstance(error, Conflict) and stale(queries, row.id, who, found.request.seen, str(error))
        progress.status, problem = explain(conflict or error)
        progress.problem = Stale.model_validate(problem.model_dump())
    return progress


def _progress(case: str, run: Run[RejudgeRequest]) -> Progress:
    url, steps = f"/api/cases/{case}/rejudge/{run.id}", run.progress or []
    return Progress(id=run.id, url=url, state=run.state, seconds=run.seconds, steps=steps, head=run.result)
