"""Liveness, readiness and metrics."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from overread.service.queries import Queries
from overread.web.access import ROLES, TheInbox, TheService, require

router = APIRouter(tags=["Operation"])


class Health(BaseModel):
    status: Literal["ok", "not-ready"]


class Readiness(Health):
    parts: dict[str, bool]


@router.get("/health", responses={503: {"model": Health}}, openapi_extra={"security": []})
async def health(
    request: Request,
    response: Response,
    ready: Annotated[bool, Query(description="Answer 503 unless events can be taken.")] = False,
) -> Health:
    """Whether the service is alive. It needs no credentials, and so gives no details."""
    # Liveness takes no worker thread: all of them may be waiting for the store.
    parts = await run_in_threadpool(request.app.state.ready) if ready else {}
    return Health(status=_status(parts, response))


@router.get("/ready", responses={503: {"model": Readiness}}, dependencies=[Depends(require(*ROLES))])
def readiness(request: Request, response: Response, service: TheService) -> Readiness:
    """Whether each part can work, and the store takes what we write. Any role may ask."""
    parts = request.app.state.ready()
    # Not in /health: a load balancer would take every machine out for the sake of one record.
    if parts.get("database") and Queries(service).count_unwritten():
        parts |= {"outbox": False}
    return Readiness(status=_status(parts, response), parts=parts)


@router.get("/metrics", response_class=Response, dependencies=[Depends(require(*ROLES))])
def metrics(inbox: TheInbox) -> Response:
    """Counters and gauges in Prometheus's text format. Any role may ask."""
    return Response(inbox.metrics.render(), media_type=CONTENT_TYPE_LATEST)


def _status(parts: dict[str, bool], response: Response) -> Literal["ok", "not-ready"]:
    response.status_code = 200 if all(parts.values()) else 503
    return "ok" if all(parts.values()) else "not-ready"
