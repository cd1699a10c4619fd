"""Starting a check by hand: find the patient, then name the exam or the board."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from overread.service.boards import open_meetings
from overread.service.by_hand import MAX_FOUND, find_patients, patient_for_check
from overread.service.worklist import Filter
from overread.web.access import TheQueries, TheService, UnconfinedCollector
from overread.web.pages.rendering import render

router = APIRouter()

_BOARDS_OFFERED = 8


@router.get("/start")
def find(
    request: Request,
    who: UnconfinedCollector,
    service: TheService,
    q: Annotated[str, Query(max_length=200)] = "",
) -> Response:
    found = find_patients(service, who.author, q)
    return render(request, "start", q=q, found=found[:MAX_FOUND], more=len(found) > MAX_FOUND)


@router.get("/start/check")
def name_the_check(
    request: Request, who: UnconfinedCollector, service: TheService, queries: TheQueries, patient: str
) -> Response:
    chosen, today = patient_for_check(service, who.author, patient), queries.today()
    rows = queries.rows(who, Filter(patients=chosen.references, open_on=queries.open_since()))
    coming = [
        one.first
        for one in open_meetings(queries, who)
        if one.first.day and one.first.day.precision == "day" and one.first.day.earliest >= today
    ]
    return render(
        request,
        "start_check",
        patient=chosen,
        rows=[row for row in rows if row.state != "cancelled" and row.kind != "document"],
        boards=coming[:_BOARDS_OFFERED],
    )
