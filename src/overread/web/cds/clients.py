"""Who is calling: a CDS client with its own JWT ("Trusting CDS Clients" in the standard), or one of ours."""

import time
from pathlib import Path

import jwt
from fastapi import Request
from starlette.exceptions import HTTPException

from overread.domain.actions import Author
from overread.domain.errors import BadInput, Unavailable
from overread.extract.json_values import parse_json
from overread.extract.text import read_bytes
from overread.service.shown_cards import ShownCards
from overread.web.access import Access, Principal, address, base_url
from overread.web.oauth import CACHE_SECONDS, CLOCK_SKEW_SECONDS, Claims, Documents, NotVerified

# Each jti is remembered until its JWT expires.
MAX_LIFETIME_SECONDS = 3600


class _KeyFile(Documents):
    """A JWK Set that was handed over beforehand. Each call reads it, so a removed key ends at once."""

    def cached(self, url: str, max_age: float = CACHE_SECONDS) -> Claims:
        try:
            keys = parse_json(read_bytes(Path(url)), url)
        except BadInput:
            keys = None
        if not isinstance(keys, dict):
            raise Unavailable("this client's jwks_file cannot be read as a JWK Set")
        return keys


def identify(request: Request, access: Access, shown: ShownCards) -> Principal:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    issuer = _claimed_issuer(token := token.strip()) if scheme.lower() == "bearer" else None
    if issuer is None or issuer not in access.settings.cds_clients:
        principal = access.identify(request)
        if not principal.roles:
            raise HTTPException(403, "this needs a role")
        return principal
    try:
        _verify(request, access, shown, issuer, token)
    except NotVerified as error:
        access.failures.spend(address(request))
        raise HTTPException(401, str(error), {"WWW-Authenticate": 'Bearer error="invalid_token"'}) from None
    access.requests.spend(issuer)
    return Principal(Author(name=issuer, kind="system"), frozenset())


def _claimed_issuer(token: str) -> str | None:
    try:
        issuer = jwt.decode(token, options={"verify_signature": False}).get("iss")
    except (jwt.PyJWTError, RecursionError):
        return None
    return issuer if isinstance(issuer, str) else None


def _verify(request: Request, access: Access, shown: ShownCards, issuer: str, token: str) -> None:
    """The keys come from the settings alone: a ``jku`` in the token is never followed."""
    if not access.settings.public_url and request.url.hostname not in ("localhost", "127.0.0.1", "::1"):
        # The caller writes the Host header, and so could present a JWT that was meant for another service.
        raise NotVerified("the JWT's audience cannot be checked until public_url is set")
    client = access.settings.cds_clients[issuer]
    keys = access.documents if client.jwks_url else _KeyFile(None)
    claims = keys.verify(
        token,
        jwks_uri=client.jwks_url or str(client.jwks_file),
        issuer=issuer,
        audience=base_url(request) + request.scope["path"],
    )
    nonce, expires = claims.get("jti"), claims["exp"]
    if not (isinstance(nonce, str) and nonce and "iat" in claims):
        raise NotVerified("the JWT needs jti and iat")
    if (
        not isinstance(expires, int | float)
        or expires > time.time() + MAX_LIFETIME_SECONDS + CLOCK_SKEW_SECONDS
    ):
        raise NotVerified(f"the JWT must expire within {MAX_LIFETIME_SECONDS} seconds")
    if not shown.spend_nonce(issuer, nonce, until=expires + 2 * CLOCK_SKEW_SECONDS):
        raise NotVerified("the JWT has been used before")
