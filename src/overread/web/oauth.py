"""The client's side of OAuth 2 and OpenID Connect, on Authlib, for the hospital's sign-in and SMART launches.

Only addresses in the settings, and those that their discovery documents name, are ever fetched.
"""

import json
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import httpx2
from joserfc import jws, jwt
from joserfc.errors import InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet, KeySetSerialization
from pydantic import SecretStr

from overread.domain.errors import OverreadError, Unavailable
from overread.service.sessions import Attempt
from overread.settings.access import is_private_channel

if TYPE_CHECKING:  # slow to import, and a site that uses only tokens never needs it
    from authlib.integrations.httpx_client import OAuth2Client

Claims = dict[str, Any]

CLOCK_SKEW_SECONDS = 30
CACHE_SECONDS = 600
REFETCH_SECONDS = 5
"""Made-up key ids must not turn into as many requests to the provider."""
TIMEOUT_SECONDS = 5
MAX_REPLY_BYTES = 16 * 1024 * 1024  # a CapabilityStatement runs to megabytes

# Never HS*, where a public key could pass for the secret, and never "none".
_SIGNATURES = jws.JWSRegistry(
    algorithms=[*(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA"],
    strict_check_header=False,
)
_SIGNATURES.max_header_length = 16 * 1024  # some providers put their certificates there
_MALFORMED = (JoseError, ValueError, TypeError, LookupError, OverflowError, RecursionError)


class NotVerified(OverreadError):
    """A JWT or an authorisation server's answer does not prove who is there."""


class Documents:
    """JSON from authorisation servers. Redirects are not followed."""

    def __init__(self, ca: Path | None) -> None:
        self._ca = ca
        self._cache: dict[str, tuple[float, Claims | OverreadError]] = {}
        self._locks: dict[str, threading.Lock] = {}

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        try:
            if self._ca:
                context.load_verify_locations(self._ca)
        except OSError:
            raise Unavailable("signin_ca is not a usable CA certificate") from None
        return context

    @contextmanager
    def client(self, url: str, **oauth: Any) -> Iterator["OAuth2Client"]:
        """A client for ``url``, whose failures come out as ours."""
        from authlib.integrations.httpx_client import OAuth2Client, OAuthError

        if not is_private_channel(url):
            raise Unavailable("the authorisation server names an address that is not https")
        try:
            with OAuth2Client(verify=self._tls, timeout=TIMEOUT_SECONDS, **oauth) as client:
                yield client
        except OAuthError as error:
            raise NotVerified(f"the authorisation server refused: {str(error.error)[:40]!r}") from None
        except httpx2.HTTPStatusError as error:
            failure = NotVerified if error.response.is_client_error else Unavailable
            raise failure(f"the authorisation server answered {error.response.status_code}") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unavailable(f"the authorisation server cannot be reached: {type(error).__name__}") from None
        except _MALFORMED:
            raise NotVerified(
                "the authorisation server's answer is not the JSON that OAuth asks for"
            ) from None

    def fetch(self, url: str, **headers: str) -> Claims:
        headers, body = {"Accept": "application/json, application/fhir+json"} | headers, bytearray()
        with self.client(url) as client, client.stream("GET", url, True, headers=headers) as response:
            for chunk in response.raise_for_status().iter_bytes():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise Unavailable("the authorisation server's answer is too long")
            return {**json.loads(body)}

    def cached(self, url: str, max_age: float = CACHE_SECONDS) -> Claims:
        """A failure is remembered too, briefly, so that callers do not queue behind a server that is away."""
        with self._locks.setdefault(url, threading.Lock()):
            fetched, document = self._cache.get(url, (-float("inf"), {}))
            if time.monotonic() - fetched > (max_age if isinstance(document, dict) else REFETCH_SECONDS):
                try:
                    document = self.fetch(url)
                except OverreadError as error:
                    document = error
                self._cache[url] = time.monotonic(), document
        if isinstance(document, dict):
            return document
        raise Unavailable(str(document)) from document


@contextmanager
def _checking() -> Iterator[None]:
    try:
        yield
    except _MALFORMED as error:
        cause = f"{type(error).__name__} {getattr(error, 'claim', '')}"
        raise NotVerified(f"the JWT is not valid: {cause.strip()}") from None


def verify(
    token: str, keys: Callable[[float], Claims], issuer: str, audience: str, *needed: str
) -> jwt.Token:
    """A JWT whose signature, issuer, audience and times are right, and which has the ``needed`` claims.

    ``keys`` gives the issuer's JWK Set, at most that many seconds old.
    """

    def decode(max_age: float) -> jwt.Token:
        known = KeySet.import_key_set(cast(KeySetSerialization, keys(max_age)))
        return jwt.decode(token, known, registry=_SIGNATURES)

    with _checking():
        try:
            decoded = decode(CACHE_SECONDS)
        except InvalidKeyIdError:
            decoded = decode(REFETCH_SECONDS)
        rules: dict[str, Any] = {name: {"essential": True} for name in ("exp", *needed)}
        rules |= {"iss": {"essential": True, "value": issuer}, "aud": {"essential": True, "value": audience}}
        jwt.JWTClaimsRegistry(leeway=CLOCK_SKEW_SECONDS, **rules).validate(decoded.claims)
    return decoded


def claimed_issuer(token: str) -> str:
    """Unverified. Empty for what is no JWT."""
    try:
        return text_claim(
            {**json.loads(jws.extract_compact(token.encode(), None, _SIGNATURES).payload)}, "iss"
        )
    except _MALFORMED:
        return ""


class Provider:
    """One authorisation server, as its discovery document describes it, and our client there."""

    def __init__(
        self, documents: Documents, described: Claims, client_id: str | None, secret: SecretStr | None
    ) -> None:
        self._documents, self.described, self._client_id = documents, described, client_id or ""
        self._client = {"client_id": client_id, "client_secret": secret and secret.get_secret_value()}

    def verify(self, token: str, audience: str) -> jwt.Token:
        # SMART 1 leaves it to the id_token, which came straight from the token endpoint, to name its issuer.
        issuer = text_claim(self.described, "issuer") or claimed_issuer(token)
        keys = text_claim(self.described, "jwks_uri") or _named(discover(self._documents, issuer), "jwks_uri")
        return verify(token, lambda age: self._documents.cached(keys, age), issuer, audience, "sub")

    def authorization_url(self, attempt: Attempt, state: str, **parameters: str) -> str:
        url = _named(self.described, "authorization_endpoint")
        with self._documents.client(url, code_challenge_method="S256", **self._client) as client:
            return client.create_authorization_url(
                url,
                state,
                attempt.verifier,
                redirect_uri=attempt.redirect_uri,
                nonce=attempt.nonce,
                **parameters,
            )[0]

    def redeem(self, attempt: Attempt, answer: Mapping[str, str]) -> tuple[Claims, Claims]:
        """The token response for the callback's ``answer``, and the verified claims of its id_token."""
        from authlib.oidc.core import CodeIDToken

        if "error" in answer or not answer.get("code"):
            raise NotVerified(f"the authorisation server refused: {answer.get('error', 'no code')[:40]!r}")
        if "iss" in answer and answer["iss"] != self.described.get("issuer", answer["iss"]):  # RFC 9207
            raise NotVerified("the answer came from another authorisation server")
        url = _named(self.described, "token_endpoint")
        with self._documents.client(url, redirect_uri=attempt.redirect_uri, **self._client) as client:
            granted = client.fetch_token(url, code=answer["code"], code_verifier=attempt.verifier)
        if not text_claim(granted, "id_token"):
            raise NotVerified("the authorisation server gave no id_token")
        token = self.verify(granted["id_token"], self._client_id)
        claims = CodeIDToken(token.claims, token.header, params=self._client | {"nonce": attempt.nonce})
        with _checking():
            claims.validate_nonce()
            claims.validate_azp()
        return granted, claims


def discover(documents: Documents, issuer: str) -> Claims:
    """The document must name the same issuer (OpenID Connect Discovery, section 4.3)."""
    described = documents.cached(f"{issuer.removesuffix('/')}/.well-known/openid-configuration")
    if _named(described, "issuer").removesuffix("/") != issuer.removesuffix("/"):
        raise Unavailable("the OIDC provider's discovery document names another issuer")
    return described


def _named(described: Claims, name: str) -> str:
    if not (value := text_claim(described, name)):
        raise Unavailable(f"the authorisation server's discovery document has no {name}")
    return value


def text_claim(claims: Claims, *names: str) -> str:
    """The first of these claims that is a text."""
    texts = (value.strip() for name in names if isinstance(value := claims.get(name), str))
    return next(filter(None, texts), "")


def groups(claims: Claims, name: str) -> list[str]:
    """``name`` is a claim's own, which may be a URL, or a path such as ``realm_access.roles``."""
    value: Any = claims
    for step in [name] if name in claims else name.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    return [group for group in (value if isinstance(value, list) else [value]) if isinstance(group, str)]
