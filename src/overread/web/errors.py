"""Failures as HTTP answers: an OperationOutcome under ``/fhir``, a page for a browser, JSON otherwise."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from overread.domain.errors import (
    BadInput,
    Conflict,
    JudgeFailed,
    LimitExceeded,
    NotFound,
    StoreRefused,
    Unavailable,
)
from overread.domain.values import Wording
from overread.service.refusals import Refusal
from overread.store.port import UnsupportedSearch
from overread.web import signin
from overread.web.oauth import NotVerified
from overread.web.pages.public import error_page

logger = logging.getLogger(__name__)

RETRY_SECONDS = 5
# The narrower kind stands before the wider.
_STATUSES: tuple[tuple[type[Exception], int], ...] = (
    (LimitExceeded, 413),
    (BadInput, 400),
    (UnsupportedSearch, 400),
    (NotVerified, 403),
    (NotFound, 404),
    (Conflict, 409),
    (StoreRefused, 502),
    (JudgeFailed, 502),
    (Unavailable, 503),
)
# Our word for each status, and FHIR's (the value set issue-type).
_CODES = {
    400: ("bad-input", "invalid"),
    401: ("unauthenticated", "login"),
    403: ("forbidden", "forbidden"),
    404: ("not-found", "not-found"),
    405: ("method-not-allowed", "not-supported"),
    409: ("conflict", "conflict"),
    413: ("too-large", "too-long"),
    429: ("too-many-requests", "throttled"),
    502: ("refused-upstream", "exception"),
    503: ("unavailable", "transient"),
}


class Problem(BaseModel):
    error: str = Field(description="A word for programs, such as `bad-input` or `not-found`.")
    message: str = Field(description="The cause, in English.")


class BadEntry(Problem):
    field: str = Field(description="The one at fault.")
    wording: Wording = Field(description="The cause, in Czech and English.")


class Refused(Exception):
    """An answer that says more than its message."""

    def __init__(self, status: int, problem: Problem) -> None:
        self.status, self.problem = status, problem


def explain(error: Exception) -> tuple[int, Problem]:
    """The status and the words for a failure. An unforeseen one is logged, and its text is not shown."""
    if isinstance(error, Refused):
        return error.status, error.problem
    if isinstance(error, Refusal):
        return 400, BadEntry(error="bad-input", message=str(error), field=error.field, wording=error.wording)
    status, message = next((code for kind, code in _STATUSES if isinstance(error, kind)), 500), str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, str(error.detail)
    elif isinstance(error, RequestValidationError):
        # Pydantic's own text repeats the input, which may be a patient's.
        status, message = 400, "; ".join(map(_field_problem, error.errors()[:5]))
    elif status == 500:
        logger.error("a request failed", exc_info=error)
        message = "Overread failed; the service's log says where"
    elif status > 500 or isinstance(error, NotVerified):
        logger.warning("a request was answered %s: %s", status, message)
    code = _CODES[status][0] if status in _CODES else HTTPStatus(status).phrase.lower().replace(" ", "-")
    return status, Problem(error=code, message=message.encode(errors="replace").decode())


def _field_problem(problem: Mapping[str, Any]) -> str:
    """The field as the caller named it, and its fault."""
    field = ".".join(map(str, problem["loc"][1:] or problem["loc"]))
    return f"{field[:100]}: {problem['msg'].removeprefix('Value error, ')[:200]}"


def error_response(request: Request, error: Exception) -> Response:
    status, problem = explain(error)
    headers: Mapping[str, str] = (error.headers or {}) if isinstance(error, HTTPException) else {}
    path = request.scope["path"]
    if path == "/fhir" or path.startswith("/fhir/"):
        response: Response = _operation_outcome(status, problem.message)
    elif "text/html" not in request.headers.get("Accept", "") or path.startswith("/api/"):
        response = JSONResponse(problem.model_dump(mode="json"), status)
    elif status == 401 and "Authorization" not in request.headers:
        query = request.scope["query_string"].decode("latin-1")
        response = signin.page(request, f"{path}?{query}" if query else path, status=401)
    else:
        response = error_page(request, status, problem.message)
    response.headers.update({"Retry-After": str(RETRY_SECONDS)} if status == 503 else {})
    response.headers.update(headers)
    return response


def _operation_outcome(status: int, message: str) -> Response:
    code = _CODES[status][1] if status in _CODES else "exception" if status >= 500 else "processing"
    issue = {"severity": "error", "code": code, "diagnostics": message}
    outcome = {"resourceType": "OperationOutcome", "issue": [issue]}
    return JSONResponse(outcome, status, media_type="application/fhir+json")
