"""The assistant's panel, on the worklist and on a case. What it proposes goes to the API like any action."""

import threading

from fastapi import APIRouter, Request, Response

from overread.domain.errors import JudgeFailed
from overread.service.assistant import answering
from overread.service.assistant.answering import Question
from overread.service.assistant.tools import Tools
from overread.service.runtime import Service
from overread.service.worklist import CaseRow
from overread.web.access import Principal, TheQueries, TheService, Viewer, VisibleCase
from overread.web.pages.languages import language_of
from overread.web.pages.rendering import render

router = APIRouter()

_asking = threading.Semaphore(8)
"""A slow model must not take every thread of the server."""


@router.get("/assistant")
def panel(request: Request, _who: Viewer, service: TheService) -> Response:
    return _panel(request, service, None)


@router.get("/cases/{case_id}/assistant")
def case_panel(
    request: Request, who: Viewer, service: TheService, queries: TheQueries, row: VisibleCase
) -> Response:
    return _panel(request, service, queries.read_case(who, row.id).row)


@router.post("/assistant")
def ask(request: Request, who: Viewer, service: TheService, asked: Question) -> Response:
    return _answer(request, who, service, asked, None)


@router.post("/cases/{case_id}/assistant")
def ask_on_case(
    request: Request, who: Viewer, service: TheService, row: VisibleCase, asked: Question
) -> Response:
    return _answer(request, who, service, asked, row)


def _panel(request: Request, service: Service, row: CaseRow | None) -> Response:
    model = service.models.default()
    return render(request, "assistant/panel", row=row, model=model and model.identity, limits=answering)


def _answer(
    request: Request, who: Principal, service: Service, asked: Question, row: CaseRow | None
) -> Response:
    model = service.models.default()
    if model is None:
        return render(request, "assistant/failure", status=409, why="unset", cause="")
    if not _asking.acquire(blocking=False):
        return render(request, "assistant/failure", status=429, why="busy", cause="")
    try:
        tools = Tools(service, who, language_of(request), f"assistant on {model.identity.name}")
        reply = answering.answer(model, tools, asked, row, may_act="collector" in who.roles)
    except JudgeFailed as failure:
        return render(request, "assistant/failure", status=502, why="failed", cause=str(failure))
    finally:
        _asking.release()
    return render(request, "assistant/answer", question=asked.question, reply=reply, row=row)
