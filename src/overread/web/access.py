"""Who is calling, and what a route asks of them.

``web.guard`` turns away whoever has no ``Principal`` before a route runs. A route then names its roles
with ``require``, and is closed to a SMART launch unless it says that it keeps to the launch's patient.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, get_args

from fastapi import Depends, Request
from starlette.exceptions import HTTPException

from overread.domain.actions import Author
from overread.domain.values import digest
from overread.jobs.inbox import Inbox
from overread.jobs.workflows import Jobs
from overread.service import sessions, tokens
from overread.service.accounts import Accounts
from overread.service.caller import Caller
from overread.service.queries import Queries
from overread.service.runtime import Service
from overread.service.sessions import Session
from overread.service.worklist import CaseRow
from overread.settings.access import Role
from overread.web.oauth import Claims, Documents, NotVerified, Provider, discover, groups, text_claim
from overread.web.rates import Rate

ROLES: tuple[Role, ...] = get_args(Role)
SAME_ORIGIN_HEADER = "X-Overread"
"""Another site's page cannot send it, because no CORS preflight is ever granted for it."""
SHOWN_PERSON_HEADER = "X-Overread-Person"
"""Whom the calling page shows. A browser's tabs share one cookie, which a later sign-in replaces."""
FAILED_SIGNINS_PER_MINUTE = 600


@dataclass(frozen=True, kw_only=True)
class Principal(Caller):
    roles: frozenset[Role]
    by_cookie: bool = False

    @property
    def embedded(self) -> bool:
        return self.patients is not None

    @property
    def key(self) -> str:
        return digest(self.author.id)


class Access(Accounts):
    """Turns credentials into a ``Principal``."""

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._service = service
        self.settings = settings = service.settings
        self.documents = Documents(settings.signin_ca)
        self.requests = Rate("requests", settings.requests_per_minute)
        self.failures = Rate("failed sign-ins", FAILED_SIGNINS_PER_MINUTE)

    def identify(self, request: Request) -> Principal:
        """401 without valid credentials. A header always wins over the cookie, a wrong one too."""
        header, cookie = request.headers.get("Authorization"), request.cookies.get(cookie_name(request))
        if header is not None:
            scheme, _, secret = header.partition(" ")
            session = self._bearer(secret.strip()) if scheme.lower() == "bearer" else None
            if session is None:
                self.failures.spend(address(request))
                raise _unknown("the bearer token is unknown, revoked or expired", "invalid_token")
        else:
            session = self.sessions.check(cookie) if cookie else None
            if session is None or session.patients is not None:
                raise _unknown("sign in, or send Authorization: Bearer")
            if request.method not in ("GET", "HEAD") and SAME_ORIGIN_HEADER not in request.headers:
                raise HTTPException(403, f"a change made with a cookie needs the {SAME_ORIGIN_HEADER} header")
        self.requests.spend(session.token or session.author.id)
        principal = Principal(session.author, session.patients, roles=session.roles, by_cookie=header is None)
        if request.headers.get(SHOWN_PERSON_HEADER, principal.key) != principal.key:
            raise _unknown("somebody else has signed in in this browser since this page was opened")
        self.people.note(principal.author)
        return principal

    def oidc(self) -> Provider:
        settings = self.settings
        described = discover(self.documents, settings.oidc_issuer or "")
        return Provider(self.documents, described, settings.oidc_client_id, settings.oidc_client_secret)

    def session_of_token(self, secret: str) -> Session | None:
        token = self.tokens.find(secret)
        if token is None or not token.valid:
            return None
        author = Author(name=token.name, kind="system" if token.role == "system" else "person")
        return Session(author=author, roles=frozenset({token.role}), token=token.id)

    def session_of_claims(self, claims: Claims) -> Session:
        """For verified claims of the hospital's OIDC provider."""
        known = self._service.settings.oidc_roles  # an administrator may have changed them
        roles = {known[group] for group in groups(claims, self.settings.oidc_groups_claim) if group in known}
        name = text_claim(claims, "preferred_username", "email", "name", "sub")
        author = account(name, claims, kind="system" if roles == {"system"} else "person")
        return Session(author=author, roles=frozenset(roles))

    def _bearer(self, secret: str) -> Session | None:
        if secret.startswith(tokens.PREFIX):
            return self.session_of_token(secret)
        if secret.startswith(sessions.PREFIX):
            return self.sessions.check(secret)
        if self.settings.oidc_audience is None or secret.count(".") != 2:
            return None
        try:
            return self.session_of_claims(self.oidc().verify(secret, self.settings.oidc_audience).claims)
        except NotVerified:
            return None


def account(name: str, claims: Claims, **more: Any) -> Author:
    """The author whom verified claims stand for."""
    shown = "".join(filter(str.isprintable, name))[: tokens.MAX_NAME]
    return Author(name=shown, issuer=claims["iss"], subject=claims["sub"], **more)


def _unknown(message: str, error: str = "") -> HTTPException:
    challenge = f', error="{error}"' if error else ""
    return HTTPException(401, message, {"WWW-Authenticate": f'Bearer realm="overread"{challenge}'})


def address(request: Request) -> str:
    return request.client.host if request.client else ""


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, so two services on one host need two names."""
    _, port = request.scope.get("server") or (None, None)
    return "overread_session" if request.app.state.service.settings.public_url else f"overread_session_{port}"


def base_url(request: Request) -> str:
    """Our own address as a browser knows it, without a closing slash."""
    return str(request.app.state.service.settings.public_url or request.base_url).removesuffix("/")


def principal_of(request: Request) -> Principal | None:
    """None on an open route, and where the caller was turned away."""
    principal: Principal | None = getattr(request.state, "principal", None)
    return principal


def require(*roles: Role, confined: bool = False) -> Callable[[Request], Awaitable[Principal]]:
    """A dependency that gives the caller if they have one of ``roles``.

    ``confined`` is the route's promise to show a SMART launch nothing of any other patient.
    """

    async def caller(request: Request) -> Principal:
        principal = principal_of(request)
        if principal is None:
            raise _unknown("sign in, or send Authorization: Bearer")
        if principal.roles.isdisjoint(roles):
            raise HTTPException(403, f"this needs the role {' or '.join(roles)}")
        if principal.embedded and not confined:
            raise HTTPException(403, "a launch from the EHR reaches only its own patient")
        return principal

    return caller


def of_app(name: str) -> Any:
    """A dependency that gives what ``create_app`` keeps under this name. It takes no worker thread."""

    async def part(request: Request) -> Any:
        return getattr(request.app.state, name)

    return Depends(part)


TheService = Annotated[Service, of_app("service")]
TheQueries = Annotated[Queries, of_app("queries")]
TheJobs = Annotated[Jobs, of_app("jobs")]
TheInbox = Annotated[Inbox, of_app("inbox")]
TheAccess = Annotated[Access, of_app("access")]

Viewer = Annotated[Principal, Depends(require("collector", "reader", confined=True))]
"""May come from a launch: hand it to ``Queries``, or use ``VisibleCase``."""
Collector = Annotated[Principal, Depends(require("collector", confined=True))]
Unconfined = Annotated[Principal, Depends(require("collector", "reader"))]
Admin = Annotated[Principal, Depends(require("admin"))]
"""Sees no patient by this role."""
UnconfinedCollector = Annotated[Principal, Depends(require("collector"))]


def _visible_case(case_id: str, who: Viewer, queries: TheQueries) -> CaseRow:
    return queries.row(who, case_id)


VisibleCase = Annotated[CaseRow, Depends(_visible_case)]
"""The row for the path's ``{case_id}``."""
