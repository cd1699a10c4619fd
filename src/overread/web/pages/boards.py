"""Tumour boards: the meetings, and all the patients of one as a summary to print."""

from collections.abc import Iterable
from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from overread.priors.directory import load_directory
from overread.service.boards import find_meeting, meetings, open_meetings
from overread.service.caller import Caller
from overread.service.queries import Queries
from overread.service.summaries import summarise
from overread.service.worklist import CaseRow, Filter
from overread.web.access import TheQueries, TheService, Unconfined
from overread.web.pages.rendering import render

router = APIRouter()


def board_paths(queries: Queries, who: Caller, rows: Iterable[CaseRow]) -> dict[str, str]:
    """The address of the meeting, by the id of each case that is on one. A launch opens no board."""
    boards = {row.board for row in rows if row.board and who.patients is None}
    found = (one for board in boards for one in meetings(queries.rows(who, Filter(board=board))))
    return {row.id: f"/boards/{meeting.id}" for meeting in found for row in meeting.booked}


@router.get("/boards")
def boards(request: Request, who: Unconfined, queries: TheQueries) -> Response:
    found, today = open_meetings(queries, who), queries.today()
    past = [one for one in found if one.first.day and one.first.day.latest < today]
    coming = [one for one in found if not one.first.day or one.first.day.latest >= today]
    return render(request, "boards", coming=coming, past=past[::-1])


@router.get("/boards/{board_id}")
def summary(
    request: Request, board_id: str, who: Unconfined, service: TheService, queries: TheQueries
) -> Response:
    """A case's id leads to its meeting's own address, which holds whoever leaves."""
    meeting = find_meeting(queries, who, board_id)
    if board_id in {row.id for row in meeting.booked}:
        return RedirectResponse(f"/boards/{meeting.id}", 303)
    cases = queries.read_cases(who, [row.id for row in meeting.rows])
    return render(
        request,
        "board",
        first=meeting.first,
        patients=[(case, summarise(service, case) if case.active.priors else None) for case in cases],
        directory=load_directory(service.settings),
        now=datetime.now(UTC),
    )
