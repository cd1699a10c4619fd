"""The HTTP application: the view, the API, events, the audit API and CDS Hooks, behind one guard."""

from collections.abc import Callable, Sequence
from importlib.metadata import version

from fastapi import APIRouter, FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from overread.jobs.workflows import Jobs
from overread.service.queries import Queries
from overread.service.runtime import Service
from overread.web import events, health, signin, smart
from overread.web.access import Access
from overread.web.api import routes as api
from overread.web.cds import routes as cds
from overread.web.cds.advice import Adviser
from overread.web.errors import error_response
from overread.web.fhir import routes as fhir
from overread.web.guard import Guard
from overread.web.pages import routes as pages


def create_app(
    service: Service,
    jobs: Jobs,
    *,
    ready: Callable[[], dict[str, bool]],
    extra_routers: Sequence[APIRouter] = (),
) -> FastAPI:
    """``ready`` says of each part whether it can work."""
    app = FastAPI(
        title="Overread",
        version=version("overread"),
        openapi_url=None,  # FastAPI's own pages would load their scripts from a CDN
        redirect_slashes=False,
        # Its spans and logs would hold queries and rejected input, and so patients' names.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service, app.state.inbox, app.state.ready = service, jobs.inbox, ready
    app.state.access, app.state.jobs = Access(service), jobs
    app.state.queries, app.state.adviser = Queries(service), Adviser(service)
    app.add_middleware(Guard, access=app.state.access)
    for kind in (HTTPException, RequestValidationError):  # the guard answers for all others
        app.add_exception_handler(kind, error_response)
    # Events stand before the audit API, whose last routes take whatever else is under /fhir.
    for part in (health, api, events, fhir, cds, signin, smart, pages):
        app.include_router(part.router)
    for router in extra_routers:
        app.include_router(router)
    return app
