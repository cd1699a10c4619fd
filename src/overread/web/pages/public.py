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


def boot_page(request: Request, session_token: str, path: str) -> HTMLResponse:
    """Hands a launch's token to the frame's script, which then fetches ``path`` with it."""
    return render(request, "boot", token=session_token, path=path)


def signin_page(
    request: Request, *, destination: str = "/", oidc: bool = False, failed: bool = False, status: int = 200
) -> HTMLResponse:
    return render(request, "signin", status=status, destination=destination, oidc=oidc, failed=failed)


def error_page(request: Request, status: int, message: str) -> HTMLResponse:
    try:
        return render(request, "error", status=status, code=status, message=message)
    except Unavailable:
        return render(request, "error", status=status, remembered=False, code=status, message=message)


@router.get("/smart/session")
def resume(request: Request) -> HTMLResponse:
    """The address of a framed session. After a reload, its script finds the token in the frame's history."""
    return boot_page(request, "", "")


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
