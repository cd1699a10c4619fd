"""Tumour boards: the sittings, and all the patients of one as a summary to print."""

from collections import defaultdict
from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response

from overread.domain.errors import NotFound
from overread.priors.directory import load_directory
from overread.service.worklist import CaseRow, Filter
from overread.web.access import TheQueries, TheService, VisibleCase
from overread.web.pages.rendering import render
from overread.web.pages.worklist import Unconfined

router = APIRouter()


@router.get("/boards")
def sittings(request: Request, who: Unconfined, queries: TheQueries) -> Response:
    boards: dict[str | None, list[CaseRow]] = defaultdict(list)
    for row in queries.rows(who, Filter(kinds=["mdt"], open_on=queries.open_since())):
        if row.state != "cancelled":
            boards[row.board].append(row)
    today = queries.today()
    past = [rows for rows in boards.values() if rows[0].day and rows[0].day.latest < today]
    coming = [rows for rows in boards.values() if not rows[0].day or rows[0].day.latest >= today]
    return render(request, "boards", coming=coming, past=past[::-1])


@router.get("/boards/{case_id}")
def summary(
    request: Request, row: VisibleCase, who: Unconfined, service: TheService, queries: TheQueries
) -> Response:
    """A sitting has no id of its own, so any of its cases names it."""
    if row.board is None:
        raise NotFound("this case is not on a tumour board")
    rows = (one for one in queries.rows(who, Filter(board=row.board)) if one.state != "cancelled")
    return render(
        request,
        "board",
        sitting=row,
        cases=[queries.read_case(who, one.id) for one in rows],
        directory=load_directory(service.settings),
        is_overdue=service.requests.is_overdue,
        now=datetime.now(UTC),
    )
