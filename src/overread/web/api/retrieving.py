"""Fetching a prior from a partner's archive into our PACS."""

from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field

from overread.domain.errors import Unavailable
from overread.service.actions import Act
from overread.service.case_records import Case
from overread.service.retrievals import newest_retrievals
from overread.web.access import TheJobs, TheQueries, Viewer, VisibleCase
from overread.web.api.acting import Action, TheActing
from overread.web.api.routing import api_router
from overread.web.api.shapes import CaseDetail, Stale

router = api_router("Actions", "/cases/{case_id}/retrieve")


class Retrieve(Action):
    prior: str = Field(description="One with `archive` among its sources.")


class RetrievalProgress(BaseModel):
    prior: str
    facility: str
    study: str = Field(description="Its Study Instance UID.")
    state: Literal["requested", "fetched", "failed"]
    done: int = Field(description="Instances that have come.")
    total: int = Field(description="Instances in the study; 0 until the partner has said.")
    cause: str = Field(description="Why it has failed, or why it waits for its next try.")


class Retrievals(BaseModel):
    retrievals: list[RetrievalProgress]


@router.post("", response_model_exclude_unset=True, responses={409: {"model": Stale}})
def retrieve(acting: TheActing, body: Retrieve) -> CaseDetail:
    """Ask for a partner's study. It answers at once; the case is reviewed again when the study has come."""

    def request(act: Act) -> Case:
        case = acting.service.actions.retrieve(act, body.prior)
        with suppress(Unavailable):  # the request is on record, and the scheduled check starts it
            acting.jobs.retrieving.start(case)
        return case

    return acting.do(body, request)


@router.get("")
def read_retrievals(queries: TheQueries, jobs: TheJobs, who: Viewer, row: VisibleCase) -> Retrievals:
    """How far the newest request for each of the case's studies has come."""
    found = []
    for entry, body in newest_retrievals(queries.inspect(who, row.id)).values():
        if body.outcome == "requested":
            said = jobs.retrieving.headway(row.id, entry.id).model_dump()
        else:
            said = {"done": body.instances, "total": body.instances, "cause": body.cause}
        named = body.model_dump(include={"facility", "study"})
        found.append(RetrievalProgress(prior=body.prior.id, state=body.outcome, **named, **said))
    return Retrievals(retrievals=found)
