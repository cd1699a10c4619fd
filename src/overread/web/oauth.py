"""The client's side of OAuth 2 and OpenID Connect, shared by the hospital's sign-in and SMART launches.

Only addresses in the settings, and those that their discovery documents name, are ever fetched.
"""

import hashlib
import secrets
import ssl
import threading
import time
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

import httpx
import jwt
from pydantic import SecretStr

from overread.domain.errors import BadInput, OverreadError, Unavailable
from overread.extract.json_values import parse_json
from overread.service.sessions import Attempt
from overread.settings.access import is_private_channel

Claims = dict[str, Any]

# Never HS*, where a public key could pass for the secret, and never "none".
ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
CLOCK_SKEW_SECONDS = 30
CACHE_SECONDS = 600
REFETCH_SECONDS = 5
"""Made-up key ids must not turn into as many requests to the provider."""
TIMEOUT_SECONDS = 5
MAX_REPLY_BYTES = 1024 * 1024


class NotVerified(OverreadError):
    """A JWT or an authorisation server's answer does not prove who is there."""


class Documents:
    """JSON from authorisation servers. Redirects are not followed."""

    def __init__(self, ca: Path | None) -> None:
        self._ca = ca
        self._cache: dict[str, tuple[float, Claims | str]] = {}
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

    def cached(self, url: str, max_age: float = CACHE_SECONDS) -> Claims:
        """A failure is remembered too, briefly, so that callers do not queue behind a server that is away."""
        with self._locks.setdefault(url, threading.Lock()):
            fetched, document = self._cache.get(url, (-float("inf"), ""))
            if time.monotonic() - fetched > (REFETCH_SECONDS if isinstance(document, str) else max_age):
                try:
                    document = self.fetch("GET", url)
                except (Unavailable, NotVerified) as error:
                    document = str(error)
                self._cache[url] = time.monotonic(), document
        if isinstance(document, str):
            raise Unavailable(document)
        return document

    def fetch(self, method: str, url: str, **options: Any) -> Claims:
        if not is_private_channel(url):
            raise Unavailable("the authorisation server names an address that is not https")
        accept = {"Accept": "application/json"}
        try:
            with (
                httpx.Client(verify=self._tls, timeout=TIMEOUT_SECONDS, headers=accept) as client,
                client.stream(method, url, **options) as response,
            ):
                body = b""
                for chunk in response.iter_bytes():
                    if len(body := body + chunk) > MAX_REPLY_BYTES:
                        raise Unavailable("the authorisation server's answer is too long")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"the authorisation server cannot be reached: {type(error).__name__}") from None
        if not response.is_success:
            failure = NotVerified if response.is_client_error else Unavailable
            raise failure(f"the authorisation server answered {response.status_code}")
        try:
            document = parse_json(body, "answer")
        except BadInput:
            document = None
        if not isinstance(document, dict):
            raise Unavailable("the authorisation server's answer is not a JSON object")
        return document

    def verify(self, token: str, *, jwks_uri: str, issuer: str, audience: str) -> Claims:
        """The claims of a JWT whose signature, issuer, audience and times are right."""
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") not in ALGORITHMS:
                raise NotVerified("the JWT's algorithm is not accepted")
            keys = _keys(self.cached(jwks_uri), header) or _keys(
                self.cached(jwks_uri, REFETCH_SECONDS), header
            )
            for key in keys:
                try:
                    return jwt.decode(
                        token,
                        key,
                        algorithms=[header["alg"]],
                        issuer=[issuer],
                        audience=audience,
                        leeway=CLOCK_SKEW_SECONDS,
                        options={"require": ["iss", "aud", "exp"]},
                    )
                except jwt.InvalidSignatureError:
                    continue
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            raise NotVerified(f"the JWT is not valid: {type(error).__name__}") from None
        raise NotVerified("the JWT is not signed by a key of its issuer")


def _keys(jwks: Claims, header: Claims) -> list[jwt.PyJWK]:
    found = []
    for key in jwks.get("keys") or ():
        if not isinstance(key, dict) or key.get("use", "sig") != "sig" or key.get("kty") == "oct":
            continue
        if key.get("alg", header["alg"]) == header["alg"] and header.get("kid") in (None, key.get("kid")):
            try:
                found.append(jwt.PyJWK(key, header["alg"]))
            except jwt.PyJWTError:
                continue  # of another type than the algorithm needs
    return found


class Provider:
    """One authorisation server, as its discovery document describes it."""

    def __init__(self, documents: Documents, discovery_url: str, issuer: str | None = None) -> None:
        """With ``issuer``, the document must name the same one (OpenID Connect Discovery, section 4.3)."""
        self._documents = documents
        self._discovery_url = discovery_url
        self._issuer = issuer

    def verify(self, token: str, audience: str) -> Claims:
        issuer = self._described("issuer")
        if self._issuer and issuer.removesuffix("/") != self._issuer.removesuffix("/"):
            raise Unavailable("the OIDC provider calls itself something other than oidc_issuer")
        keys = self._documents.cached(self._discovery_url).get("jwks_uri")
        if not isinstance(keys, str):  # before SMART 2 only the issuer's own document named the keys
            keys = Provider(self._documents, openid_configuration(issuer))._described("jwks_uri")
        claims = self._documents.verify(token, jwks_uri=keys, issuer=issuer, audience=audience)
        if not text_claim(claims, "sub"):
            raise NotVerified("the JWT has no subject")
        return claims

    def authorization_url(self, attempt: Attempt, state: str, **parameters: str) -> str:
        query = parameters | {
            "response_type": "code",
            "redirect_uri": attempt.redirect_uri,
            "state": state,
            "nonce": attempt.nonce,
            "code_challenge": code_challenge(attempt.verifier),
            "code_challenge_method": "S256",
        }
        endpoint = self._described("authorization_endpoint")
        if not is_private_channel(endpoint):
            raise Unavailable("the authorisation server names an address that is not https")
        return str(httpx.URL(endpoint).copy_merge_params(query))

    def redeem(
        self, attempt: Attempt, answer: Mapping[str, str], client_id: str, secret: SecretStr | None
    ) -> tuple[Claims, Claims]:
        """The token response for the callback's ``answer``, and the verified claims of its id_token."""
        if "error" in answer or not answer.get("code"):
            raise NotVerified("the authorisation server refused the sign-in")
        if "iss" in answer and answer["iss"] != self._described("issuer"):  # RFC 9207
            raise NotVerified("the answer came from another authorisation server")
        form = {
            "grant_type": "authorization_code",
            "code": answer["code"],
            "redirect_uri": attempt.redirect_uri,
            "code_verifier": attempt.verifier,
        }
        options: dict[str, Any] = {"data": form | {"client_id": client_id}}
        if secret:  # RFC 6749, section 2.3.1
            options = {"data": form, "auth": (quote_plus(client_id), quote_plus(secret.get_secret_value()))}
        granted = self._documents.fetch("POST", self._described("token_endpoint"), **options)
        if not isinstance(granted.get("id_token"), str):
            raise NotVerified("the authorisation server gave no id_token")
        claims = self.verify(granted["id_token"], client_id)
        if not secrets.compare_digest(text_claim(claims, "nonce").encode(), attempt.nonce.encode()):
            raise NotVerified("the id_token belongs to another sign-in")
        if claims.get("azp", client_id) != client_id:
            raise NotVerified("the id_token was issued to another client")
        return granted, claims

    def _described(self, name: str) -> str:
        value = self._documents.cached(self._discovery_url).get(name)
        if not isinstance(value, str) or not value:
            raise Unavailable(f"the authorisation server's discovery document has no {name}")
        return value


def code_challenge(verifier: str) -> str:
    """PKCE's ``S256`` (RFC 7636, section 4.2)."""
    return urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()


def openid_configuration(issuer: str) -> str:
    return f"{issuer.removesuffix('/')}/.well-known/openid-configuration"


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
