"""Starting a check with no order from the hospital's system."""

import datetime as dt
from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from overread.domain.chart import Identifier
from overread.service import by_hand
from overread.service.actions import MAX_NOTE
from overread.service.results import row_result
from overread.web.access import TheQueries, TheService, UnconfinedCollector, VisibleCase
from overread.web.api.routing import TheLanguage, api_router
from overread.web.api.shapes import CaseSummary

router = api_router("Checks by hand")


class FoundPatient(BaseModel):
    reference: str
    name: str
    birth_date: str | None
    identifiers: list[Identifier]


class FoundPatients(BaseModel):
    patients: list[FoundPatient]
    more: bool = Field(description="Whether others fit too.")


class Check(BaseModel):
    model_config = ConfigDict(extra="forbid")

    patient: str = Field(max_length=200, examples=["Patient/12"])
    kind: Literal["exam", "mdt"]
    name: str = Field("", max_length=200, description="Of the exam, such as `CT chest`, or of the board.")
    day: dt.date
    time: dt.time | None = Field(None, description="In the site's zone.")
    note: str = Field("", max_length=MAX_NOTE, description="It is read like an order's own text.")


@router.get("/patients")
def find_patients(
    who: UnconfinedCollector,
    service: TheService,
    q: Annotated[str, Query(max_length=200, description="A whole number, or the starts of names.")],
) -> FoundPatients:
    """The search goes on record, with the patients that it found."""
    found = by_hand.find_patients(service, who.author, q)
    patients = [FoundPatient.model_validate(dict(one)) for one in found[: by_hand.MAX_FOUND]]
    return FoundPatients(patients=patients, more=len(found) > len(patients))


@router.post("/cases", response_model_exclude_unset=True)
def start_check(
    who: UnconfinedCollector, service: TheService, queries: TheQueries, language: TheLanguage, body: Check
) -> CaseSummary:
    """A patient who already has this exam or board on that day gets that case, and no second one."""
    row = by_hand.start_check(
        service, who.author, body.patient, body.kind, body.name, body.day, body.time, body.note
    )
    return CaseSummary.model_validate(row_result(queries.row(who, row.id), language))


@router.post("/cases/{case_id}/cancel", response_model_exclude_unset=True)
def cancel_check(
    who: UnconfinedCollector, row: VisibleCase, service: TheService, language: TheLanguage
) -> CaseSummary:
    """Only a check that was started by hand."""
    return CaseSummary.model_validate(
        row_result(by_hand.cancel_check(service, who.author, row).row, language)
    )
