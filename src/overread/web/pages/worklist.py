"""The worklist, the way from one case to the next, and the messages that became no case."""

from dataclasses import replace
from itertools import groupby
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from overread.jobs.inbox import Inbox
from overread.jobs.problems import Problems
from overread.priors.directory import load_directory
from overread.service.queries import Queries
from overread.service.worklist import Filter, cursor_after
from overread.web.access import TheInbox, TheQueries, TheService, Unconfined, Viewer, VisibleCase
from overread.web.pages.boards import board_paths
from overread.web.pages.rendering import render
from overread.web.pages.timeline import MODALITIES

router = APIRouter()

PAGE = 50
# The cursors of this many earlier pages ride in the address, for the way back.
_TRAIL = 20
_WANT_A_PERSON = ("flagged", "escalated", "failed")
_TABS = {
    "todo": (*_WANT_A_PERSON, "waiting", "queued"),
    "flagged": ("flagged",),
    "escalated": ("escalated",),
    "stalled": ("failed", "waiting", "queued"),
    "cleared": ("cleared",),
    "all": (),
}
Tab = Literal["todo", "flagged", "escalated", "stalled", "cleared", "all"]


@router.get("/")
def worklist(
    request: Request,
    who: Viewer,
    service: TheService,
    queries: TheQueries,
    inbox: TheInbox,
    show: Tab | None = None,
    q: str = "",
    kind: str = "",
    modality: str = "",
    mine: bool = False,
    closed: bool = False,
    after: Annotated[list[str] | None, Query()] = None,
) -> Response:
    revision = _revision(queries, inbox)  # first, so that a change made while we read is not missed
    show = show or ("all" if who.embedded else "todo")
    trail, since = after or [], queries.open_since()
    where = Filter(
        kinds=[kind] if kind else (),
        modality=modality,
        assignee_id=who.author.id if mine else None,
        text=q,
        open_on=None if closed else since,
        closed_on=since if closed else None,
    )
    counts = queries.count_cases(who, where)
    page = queries.list_cases(
        who, replace(where, states=_TABS[show]), limit=PAGE, after=trail[-1] if trail else None
    )
    days = groupby(page.rows, lambda row: row.day)
    return render(
        request,
        "worklist",
        revision=revision,
        show=show,
        tabs={tab: sum(counts.get(state, 0) for state in states or counts) for tab, states in _TABS.items()},
        filters={"q": q, "kind": kind, "modality": modality, "mine": int(mine), "closed": int(closed)},
        modalities=MODALITIES,
        days=[(day, list(rows)) for day, rows in days],
        boards=board_paths(queries, who, page.rows),
        earlier=trail[:-1] if trail else None,
        later=[*trail[-_TRAIL:], page.next] if page.next else None,
        directory=load_directory(service.settings),
        is_overdue=service.requests.is_overdue,
        unhandled=0 if who.embedded else len(inbox.problems()),
        silent_since=None if who.embedded else inbox.silence.since(),
        unwritten=0 if who.embedded else queries.count_unwritten(),
    )


@router.get("/revision")
def revision(_who: Viewer, queries: TheQueries, inbox: TheInbox) -> Response:
    """What an open worklist asks every few seconds."""
    return PlainTextResponse(_revision(queries, inbox))


@router.get("/patient")
def launched_patient(who: Viewer, queries: TheQueries) -> Response:
    """Where a launch opens: the patient's one open case, or else their list."""
    rows = [
        row for row in queries.rows(who, Filter(open_on=queries.open_since())) if row.state != "cancelled"
    ]
    return RedirectResponse(f"/cases/{rows[0].id}" if len(rows) == 1 else "/", 303)


@router.get("/cases/{case_id}/next")
def next_case(row: VisibleCase, who: Viewer, queries: TheQueries) -> Response:
    """The next that wants a person and that no colleague has taken; after the last, the worklist."""
    where = Filter(states=_WANT_A_PERSON, open_on=queries.open_since())
    cursor: str | None = cursor_after(row)
    while cursor:
        rows, cursor = queries.list_cases(who, where, limit=PAGE, after=cursor)
        if free := next((one for one in rows if one.assignee_id in (None, who.author.id)), None):
            return RedirectResponse(f"/cases/{free.id}", 303)
    return RedirectResponse("/", 303)


@router.get("/problems")
def problems(
    request: Request, _who: Unconfined, queries: TheQueries, inbox: TheInbox, before: int | None = None
) -> Response:
    found = Problems(inbox).newest(limit=PAGE + 1, before=before)
    unwritten = [] if before else queries.unwritten(PAGE)
    older = found[PAGE - 1].event.id if len(found) > PAGE else None
    return render(request, "problems", problems=found[:PAGE], older=older, before=before, unwritten=unwritten)


def _revision(queries: Queries, inbox: Inbox) -> str:
    """A feed that falls silent changes no row."""
    return queries.revision() + ("-silent" if inbox.silence.since() else "")
