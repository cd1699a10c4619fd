"""A case's page, and its history."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from overread.service.by_hand import started_by_hand
from overread.service.queries import Queries
from overread.service.worklist import CaseRow
from overread.web.access import VisibleCase
from overread.web.pages.boards import board_paths
from overread.web.pages.case_view import TheCaseView
from overread.web.pages.reading import Reading
from overread.web.pages.timeline import draw

router = APIRouter(prefix="/cases/{case_id}")


@router.get("")
def case(view: TheCaseView, whole: bool = False) -> Response:
    row, active = view.case.row, view.case.active
    if active.document:
        reviewed = active.document.reviewed
        reading = Reading(reviewed.case, reviewed.review, active.document.rulings, active.document.lapsed)
        return view.show("case/document", revision=revision_of(row), reading=reading)
    if active.priors:
        day = row.day.earliest if row.day else Queries(view.service).today()
        timeline = draw(view.priors, day, active.priors.review.index_date) if view.priors else None
        return view.show(
            "case/priors",
            revision=revision_of(row),
            review=active.priors.review,
            timeline=timeline,
            whole=whole,
            board=board_paths(view.queries, view.who, [row]).get(row.id),
            by_hand=started_by_hand(row),
        )
    return view.show("case/unreviewed", revision=revision_of(row), by_hand=started_by_hand(row))


@router.get("/revision")
def revision(row: VisibleCase) -> Response:
    """Whether the case has moved. It shows nothing of it, so it is no look."""
    return PlainTextResponse(revision_of(row))


@router.get("/history")
def history(view: TheCaseView) -> Response:
    return view.show("panels/history")


@router.get("/conflict")
def conflict(view: TheCaseView, seen: str = "") -> Response:
    """Why an action was refused: all that happened after the record that it named."""
    return view.show("panels/conflict", entries=view.history(seen))


def revision_of(row: CaseRow) -> str:
    return f"{row.state}-{row.progress.due == 'now'}-{row.head}"
