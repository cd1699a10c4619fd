"""A case's page, and its history."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from overread.service.by_hand import started_by_hand
from overread.web.access import VisibleCase
from overread.web.pages.boards import board_paths
from overread.web.pages.case_view import TheCaseView, revision_of
from overread.web.pages.reading import Reading

router = APIRouter(prefix="/cases/{case_id}")


@router.get("")
def case(view: TheCaseView, whole: bool = False) -> Response:
    row, active = view.case.row, view.case.active
    if active.document:
        reviewed = active.document.reviewed
        reading = Reading(reviewed.case, reviewed.review, active.document.rulings, active.document.lapsed)
        return view.show("case/document", reading=reading)
    by_hand = started_by_hand(row)
    if not active.priors:
        return view.show("case/unreviewed", by_hand=by_hand)
    board = board_paths(view.queries, view.who, [row]).get(row.id)
    return view.show("case/priors", review=active.priors.review, whole=whole, board=board, by_hand=by_hand)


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
