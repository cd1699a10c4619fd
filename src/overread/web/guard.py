"""What every request passes first: who is calling, how much they send, and the headers of the answer."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from overread.domain.errors import LimitExceeded
from overread.settings.access import AccessSettings
from overread.web.access import Access, principal_of
from overread.web.errors import error_response

OPEN = ("/health", "/static", "/signin", "/signout", "/smart")
"""These paths, and those under them, need no credentials."""
SELF_GUARDED = ("/cds-services",)
"""A CDS client signs its own JWT, which these routes check."""

MAX_BODY = 32 * 1024 * 1024
MAX_UNIDENTIFIED_BODY = 4 * 1024 * 1024
MAX_OPEN_BODY = 16 * 1024

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; font-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors "
)
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Permissions-Policy": "camera=(), microphone=(), geolocation=()",
}


class Guard:
    """ASGI middleware. It decides before the body is read, so a stranger cannot make us hold one."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._ancestors = " ".join(_frame_ancestors(access.settings)) or "'none'"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request, started = Request(scope), False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                self._add_headers(request, MutableHeaders(scope=message))
            await send(message)

        try:
            limit = await self._admit(request)
            declared = request.headers.get("Content-Length", "")
            if declared.isdecimal() and int(declared) > limit:
                raise too_large(limit)
            await self._app(scope, limited(receive, limit), send_with_headers)
        except ClientDisconnect:
            return
        except Exception as error:
            if started:
                raise
            response = await run_in_threadpool(error_response, request, error)
            await response(scope, receive, send_with_headers)

    async def _admit(self, request: Request) -> int:
        """The largest body that this caller may send."""
        if _under(request.scope["path"], OPEN):
            return MAX_OPEN_BODY
        if _under(request.scope["path"], SELF_GUARDED):
            return MAX_UNIDENTIFIED_BODY
        request.state.principal = await run_in_threadpool(self._access.identify, request)
        return MAX_BODY

    def _add_headers(self, request: Request, headers: MutableHeaders) -> None:
        principal = principal_of(request)
        # A cookie reaches every patient, so what it opens must never appear inside one patient's chart.
        ancestors = "'none'" if principal and principal.by_cookie else self._ancestors
        headers.setdefault("Content-Security-Policy", _POLICY + ancestors)
        headers.setdefault("Cache-Control", "no-cache" if "ETag" in headers and not principal else "no-store")
        headers.update(_HEADERS)
        if request.scope["scheme"] == "https":
            headers["Strict-Transport-Security"] = "max-age=31536000"


def too_large(limit: int) -> HTTPException:
    # FastAPI turns any other exception that it meets while reading a body into a 400.
    return HTTPException(413, str(LimitExceeded("the request's body", limit, "bytes")))


def limited(receive: Receive, limit: int) -> Receive:
    """Counts as it reads, because a chunked body declares no length."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise too_large(limit)
        return message

    return counting


def _under(path: str, prefixes: Sequence[str]) -> bool:
    return any(path == prefix or path.startswith(f"{prefix}/") for prefix in prefixes)


def _frame_ancestors(settings: AccessSettings) -> list[str]:
    origins = (f"{url.scheme}://{url.netloc}" for url in map(urlsplit, settings.smart_issuers))
    return list(dict.fromkeys(settings.smart_frame_ancestors or origins))
