"""Who is calling: a CDS client with its own JWT ("Trusting CDS Clients" in the standard), or one of ours."""

import time
from pathlib import Path

from fastapi import Request
from starlette.exceptions import HTTPException

from overread.domain.actions import Author
from overread.domain.errors import BadInput, Unavailable
from overread.extract.json_values import parse_json
from overread.extract.text import read_bytes
from overread.web.access import Access, Principal, TheAccess, address, base_url
from overread.web.oauth import CLOCK_SKEW_SECONDS, Claims, NotVerified, claimed_issuer, verify

# Each jti is remembered until its JWT expires.
MAX_LIFETIME_SECONDS = 3600


def identify(request: Request, access: TheAccess) -> Principal:
    """A CDS client is a reader here, and nothing anywhere else."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    issuer = claimed_issuer(token := token.strip()) if scheme.lower() == "bearer" else ""
    if not issuer or issuer not in access.settings.cds_clients:
        principal = access.identify(request)
        if not principal.roles:
            raise HTTPException(403, "this needs a role")
        return principal
    try:
        _verify(request, access, issuer, token)
    except NotVerified as error:
        access.failures.spend(address(request))
        raise HTTPException(401, str(error), {"WWW-Authenticate": 'Bearer error="invalid_token"'}) from None
    access.requests.spend(issuer)
    return Principal(Author(name=issuer, kind="system"), roles=frozenset({"reader"}))


def _verify(request: Request, access: Access, issuer: str, token: str) -> None:
    """The keys come from the settings alone: a ``jku`` in the token is never followed."""
    if not access.settings.public_url and request.url.hostname not in ("localhost", "127.0.0.1", "::1"):
        # The caller writes the Host header, and so could present a JWT that was meant for another service.
        raise NotVerified("the JWT's audience cannot be checked until public_url is set")
    client = access.settings.cds_clients[issuer]

    def keys(age: float) -> Claims:
        return (
            _read(client.jwks_file)
            if client.jwks_file
            else access.documents.cached(str(client.jwks_url), age)
        )

    claims = verify(token, keys, issuer, base_url(request) + request.scope["path"], "jti", "iat").claims
    if claims["exp"] > time.time() + MAX_LIFETIME_SECONDS + CLOCK_SKEW_SECONDS:
        raise NotVerified(f"the JWT must expire within {MAX_LIFETIME_SECONDS} seconds")
    if not access.shown_cards.spend_nonce(
        issuer, claims["jti"], until=claims["exp"] + 2 * CLOCK_SKEW_SECONDS
    ):
        raise NotVerified("the JWT has been used before")


def _read(path: Path) -> Claims:
    """At each call, so that a removed key ends at once."""
    try:
        return {**parse_json(read_bytes(path), str(path))}
    except (BadInput, TypeError):
        raise Unavailable("this client's jwks_file cannot be read as a JWK Set") from None
