"""What needs no session: signing in, starting a framed session, errors, and the static files."""

from functools import cache
from hashlib import sha256

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from overread.domain.errors import NotFound, Unavailable
from overread.web.pages.rendering import WEB, render

router = APIRouter()

# Not left to ``mimetypes``: on Windows the registry may call a script plain text, which no browser runs.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_SIGN_IN_FAILURES = {400: "stale", 403: "refused", 404: "not_set_up", 429: "too_many", 503: "unreachable"}


def signin_page(
    request: Request, destination: str, failure: str = "", status: int = 200, message: str = ""
) -> HTMLResponse:
    oidc = request.app.state.service.settings.oidc_client_id is not None
    shown = {"destination": destination, "oidc": oidc, "failure": failure, "message": message}
    return render(request, "signin", status=status, remembered=False, **shown)


def error_page(request: Request, status: int, message: str) -> HTMLResponse:
    """A sign-in that fails ends on the sign-in page, still on its way to where it was going."""
    section = request.scope["path"].split("/")[1]
    if section == "signin":
        failure = "other_site" if (request.method, status) == ("POST", 403) else _SIGN_IN_FAILURES.get(status)
        destination = getattr(request.state, "destination", "/")
        return signin_page(request, destination, failure or "failed", status, message)
    shown = {"code": status, "message": message, "launching": section == "smart"}
    try:
        return render(request, "error", status=status, remembered=True, **shown)
    except Unavailable:
        return render(request, "error", status=status, remembered=False, **shown)


@router.get("/smart/session")
def resume(request: Request) -> HTMLResponse:
    """The address of a framed session. After a reload, its script finds the token in the frame's history."""
    return render(request, "boot", token="", path="")


@cache
def _static_files() -> dict[str, Response]:
    folder = WEB / "static"
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.suffix in _MEDIA_TYPES}
    return {
        path.relative_to(folder).as_posix(): Response(
            data, media_type=_MEDIA_TYPES[path.suffix], headers={"ETag": f'"{sha256(data).hexdigest()[:20]}"'}
        )
        for path, data in files.items()
    }


@router.get("/static/{name:path}")
async def static(request: Request, name: str) -> Response:
    file = _static_files().get(name)
    if file is None:
        raise NotFound("there is no such file")
    if request.headers.get("If-None-Match") == file.headers["ETag"]:
        return Response(status_code=304, headers={"ETag": file.headers["ETag"]})
    return Response(file.body, headers=file.headers)
