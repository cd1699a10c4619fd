"""Looking at cases."""

from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Query, Request
from pydantic import BaseModel, Field

from overread.domain.chart import Facility
from overread.domain.errors import BadInput
from overread.domain.priors import Verdict
from overread.domain.trace import JudgeIdentity, Trace
from overread.service.results import case_result, record_result, row_result
from overread.service.worklist import CaseState, Filter, Kind
from overread.web.access import TheQueries, TheService, Viewer, VisibleCase
from overread.web.api.routing import TheLanguage, api_router
from overread.web.api.shapes import CaseDetail, CaseList, Counts, Record

router = api_router("Cases")

MAX_LIMIT = 10_000


class History(BaseModel):
    records: list[Record] = Field(description="Oldest first.")
    head: str | None


class PastVerdict(BaseModel):
    record: str = Field(description="Name it to restore this verdict.")
    kind: str
    verdict: Verdict
    judge: JudgeIdentity


class Verdicts(BaseModel):
    verdicts: list[PastVerdict] = Field(description="Oldest first.")


class Traces(BaseModel):
    traces: list[Trace]


class PreparedRequest(BaseModel):
    facility: Facility | None
    subject: str
    text: str


async def _where(
    queries: TheQueries,
    state: Annotated[list[CaseState] | None, Query(description="May be repeated.")] = None,
    kind: Annotated[list[Kind] | None, Query(description="May be repeated.")] = None,
    patient: Annotated[str | None, Query(description="`Patient/12`, or only the id.")] = None,
    order: Annotated[str | None, Query(description="The placer order number.")] = None,
    trigger: Annotated[str | None, Query(description="A reference, such as `ServiceRequest/7`.")] = None,
    modality: Annotated[str | None, Query(description="A DICOM code.")] = None,
    assignee: Annotated[str | None, Query(description="Who has taken the case.")] = None,
    q: Annotated[str, Query(description="Words of the patient's name or numbers, or of the exam.")] = "",
    closed: Annotated[bool | None, Query(description="Only closed cases, or none of them.")] = None,
) -> Filter:
    since = queries.open_since()
    return Filter(
        states=sorted(set(state or ())),
        kinds=sorted(set(kind or ())),
        patients=[f"Patient/{patient.removeprefix('Patient/')}"] if patient else None,
        order=order,
        reference=trigger,
        modality=modality and modality.upper(),
        assignee=assignee,
        text=q,
        open_on=since if closed is False else None,
        closed_on=since if closed else None,
    )


Where = Annotated[Filter, Depends(_where)]


@router.get("/cases", response_model=CaseList)
def list_cases(
    request: Request,
    who: Viewer,
    where: Where,
    queries: TheQueries,
    language: TheLanguage,
    limit: Annotated[int, Query(ge=1, description=f"A page holds at most {MAX_LIMIT:,}.")] = 100,
    after: Annotated[str | None, Query(description="Set by `next`.")] = None,
) -> dict[str, Any]:
    """Every case, cancelled and closed ones too, soonest exam first."""
    rows, after = queries.list_cases(who, where, limit=min(limit, MAX_LIMIT), after=after)
    kept = [pair for pair in request.query_params.multi_items() if pair[0] != "after"]
    following = after and f"/api/cases?{urlencode([*kept, ('after', after)])}"
    return {"cases": [row_result(row, language) for row in rows], "next": following}


@router.get("/counts")
def count_cases(who: Viewer, where: Where, queries: TheQueries) -> Counts:
    """How many cases are in each state."""
    return Counts(states=queries.count_cases(who, where))


@router.get("/cases/{case_id}", response_model=CaseDetail, response_model_exclude_unset=True)
def read_case(row: VisibleCase, who: Viewer, queries: TheQueries, language: TheLanguage) -> dict[str, Any]:
    """The active review, with every decision applied."""
    return case_result(queries.read_case(who, row.id), language)


@router.get("/cases/{case_id}/history", response_model=History)
def read_history(row: VisibleCase, who: Viewer, queries: TheQueries) -> dict[str, Any]:
    """Every record of the case: who did what, when and why."""
    case = queries.read_case(who, row.id)
    return {"records": [record_result(case, entry) for entry in case.chain.entries], "head": case.head}


@router.get("/cases/{case_id}/verdicts")
def read_verdicts(row: VisibleCase, who: Viewer, queries: TheQueries, prior: str) -> Verdicts:
    """Every verdict that one prior has had."""
    past = queries.read_case(who, row.id).past_verdicts(prior)
    return Verdicts(verdicts=[PastVerdict(**one._asdict()) for one in past])


@router.get("/cases/{case_id}/traces")
def read_traces(
    row: VisibleCase,
    who: Viewer,
    queries: TheQueries,
    record: Annotated[str | None, Query(description="Of this record, not the active review.")] = None,
) -> Traces:
    """What the judges were given, what they searched and answered, and what validation rejected."""
    return Traces(traces=queries.traces(queries.read_case(who, row.id), record))


@router.get("/cases/{case_id}/request")
def prepare_request(
    row: VisibleCase, who: Viewer, service: TheService, queries: TheQueries, language: TheLanguage, prior: str
) -> PreparedRequest:
    """The facility's contact and a text that asks it for a missing prior."""
    case = queries.read_case(who, row.id)
    wanted = case.prior(prior)
    if wanted.in_pacs or case.row.patient is None:
        raise BadInput("only a prior that is not in PACS can be requested")
    prepared = service.requests.prepare(case, wanted, queries.patient_of(case), language)
    return PreparedRequest(facility=prepared.facility, subject=prepared.subject, text=prepared.text)
