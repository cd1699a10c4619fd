"""Signing in outside an EHR, with a token or at the hospital's OIDC provider. Both end in a cookie."""

import re
import secrets
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from overread.domain.errors import BadInput, NotFound
from overread.service.sessions import ATTEMPT_LIFETIME, Attempt, Session
from overread.web.access import Access, TheAccess, address, base_url, cookie_name
from overread.web.oauth import Provider
from overread.web.pages.public import signin_page

router = APIRouter(include_in_schema=False)

_ATTEMPT_COOKIE = "overread_signin"
# Browsers read "//host" and "/\host" as another site, and skip tabs and line breaks while they do.
_OWN_PATH = re.compile(r"/(?!/)[^\\\x00-\x1f\x7f]{0,2000}")


def page(request: Request, destination: str, *, failure: str = "", status: int = 200) -> Response:
    """``failure`` ends the name of a ``sign_in_`` phrase."""
    if not failure and status == 401 and cookie_name(request) in request.cookies:
        failure = "ended"
    return signin_page(request, _own_path(destination), failure, status)


def signed_in(request: Request, access: Access, session: Session, destination: str = "/") -> Response:
    """Start the session in place of any that this browser had."""
    if session.roles.isdisjoint({"collector", "reader"}):
        if "admin" not in session.roles:
            failure = "token_role" if session.token else "no_role"
            return page(request, destination, failure=failure, status=403)
        destination = destination if destination.startswith("/setup") else "/setup"
    if earlier := request.cookies.get(cookie_name(request)):
        access.sessions.end(earlier)
    response = RedirectResponse(_own_path(destination), 303)
    _set_cookie(request, response, cookie_name(request), access.sessions.start(session))
    return response


def begin_attempt(
    request: Request, access: Access, issuer: str, callback: str, browser: str, destination: str = "/"
) -> tuple[Attempt, str]:
    """The attempt and its ``state``. Each is a row that a stranger can make us write, so they are counted."""
    access.failures.spend(address(request))
    attempt = Attempt(
        issuer=issuer,
        redirect_uri=base_url(request) + callback,
        verifier=secrets.token_urlsafe(64),
        nonce=secrets.token_urlsafe(32),
        destination=_own_path(destination),
    )
    return attempt, access.sessions.begin_attempt(attempt, browser)


def browser_secret(request: Request) -> str:
    """The one in its cookie is kept, so that two tabs can sign in at once."""
    return request.cookies.get(_ATTEMPT_COOKIE) or secrets.token_urlsafe(32)


def to_authorisation(request: Request, url: str, browser: str) -> Response:
    response = RedirectResponse(url, 302)
    _set_cookie(request, response, _ATTEMPT_COOKIE, browser, int(ATTEMPT_LIFETIME.total_seconds()))
    return response


def take_attempt(request: Request, access: Access, callback: str, browser: str) -> Attempt:
    """The attempt that the callback's ``state`` stands for, if it began in this browser."""
    attempt = access.sessions.take_attempt(request.query_params.get("state", ""), browser)
    if attempt is None or not attempt.redirect_uri.endswith(callback):
        access.failures.spend(address(request))
        raise BadInput("this sign-in has expired, was used already or began elsewhere; start it again")
    return attempt


@router.get("/signin")
def form(request: Request, destination: Annotated[str, Query(alias="next")] = "/") -> Response:
    return page(request, destination)


@router.post("/signin")
def with_token(
    request: Request,
    access: TheAccess,
    token: Annotated[str, Form()] = "",
    destination: Annotated[str, Form(alias="next")] = "/",
) -> Response:
    request.state.destination = _own_path(destination)
    _require_own_page(request)
    access.failures.spend(address(request), 0)
    if session := access.session_of_token(token.strip()):
        return signed_in(request, access, session, destination)
    access.failures.spend(address(request))
    known = access.tokens.find(token.strip())
    failure = "token_unknown" if known is None else "token_revoked" if known.revoked else "token_expired"
    return page(request, destination, failure=failure, status=401)


@router.get("/signin/oidc")
def to_provider(
    request: Request, access: TheAccess, destination: Annotated[str, Query(alias="next")] = "/"
) -> Response:
    request.state.destination = _own_path(destination)
    provider, browser, issuer = _provider(access), browser_secret(request), access.settings.oidc_issuer or ""
    attempt, state = begin_attempt(request, access, issuer, "/signin/callback", browser, destination)
    url = provider.authorization_url(attempt, state, scope=access.settings.oidc_scope)
    return to_authorisation(request, url, browser)


@router.get("/signin/callback")
def from_provider(request: Request, access: TheAccess) -> Response:
    provider = _provider(access)
    attempt = take_attempt(request, access, "/signin/callback", browser_secret(request))
    request.state.destination = attempt.destination
    _, claims = provider.redeem(attempt, request.query_params)
    return signed_in(request, access, access.session_of_claims(claims), attempt.destination)


@router.post("/signout")
def sign_out(request: Request, access: TheAccess) -> Response:
    """Ends the session in the header, as a launch's is, or else the cookie's."""
    _require_own_page(request)
    if header := request.headers.get("Authorization"):
        access.sessions.end(header.partition(" ")[2].strip())
        return Response(status_code=204)
    access.sessions.end(request.cookies.get(cookie_name(request), ""))
    response = RedirectResponse("/signin", 303)
    _set_cookie(request, response, cookie_name(request), "", 0)
    return response


def _provider(access: Access) -> Provider:
    if access.settings.oidc_client_id is None:
        raise NotFound("signing in by OIDC is not set up: see oidc_issuer and oidc_client_id")
    return access.oidc()


def _require_own_page(request: Request) -> None:
    """Another site's form must not sign a person in as somebody else, nor out."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    own = (base_url(request), str(request.base_url).removesuffix("/"))
    if site not in ("same-origin", "none") if site else origin is not None and origin not in own:
        raise HTTPException(403, "this form was sent from another site")


def _own_path(destination: str) -> str:
    return destination if _OWN_PATH.fullmatch(destination) else "/"


def _set_cookie(
    request: Request, response: Response, name: str, value: str, seconds: int | None = None
) -> None:
    secure = base_url(request).startswith("https:")
    # Lax, because Strict would drop the cookie on the way back from the provider.
    response.set_cookie(name, value, max_age=seconds, secure=secure, httponly=True, samesite="lax")
