"""The ``Authorization`` header for the FHIR server: Basic, a fixed token, or one from OAuth 2."""

import base64
import re
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

from overread.domain.errors import BadInput, StoreRefused
from overread.extract.text import read_bytes
from overread.settings.store import StoreSettings
from overread.store import fields

_TOKEN = re.compile(r"[!-~]+")
_DEFAULT_LIFETIME = 300
_SMART_SCOPES = (
    "system/*.read system/Basic.write system/Provenance.write system/AuditEvent.write system/Task.write"
)

PostForm = Callable[[dict[str, str], dict[str, str]], tuple[int, Any]]
"""Posts a form, with these headers, to the token endpoint, and gives the status and the JSON."""


class Login:
    def __init__(self, settings: StoreSettings, post: PostForm) -> None:
        self._settings = settings
        self._post = post
        self._key = _signing_key(settings.fhir_private_key) if settings.fhir_private_key else None
        self._lock = threading.Lock()
        self._header: str | None = None
        self._renew_at = 0.0
        if settings.fhir_user and settings.fhir_password is not None:
            self._header = _basic(settings.fhir_user, settings.fhir_password.get_secret_value())
        elif settings.fhir_token:
            token = settings.fhir_token.get_secret_value().strip()
            if not _TOKEN.fullmatch(token):
                raise BadInput("fhir_token: a token holds no spaces and only ASCII")
            self._header = f"Bearer {token}"

    def header(self) -> str | None:
        with self._lock:
            if self._settings.fhir_token_url and time.monotonic() >= self._renew_at:
                self._fetch_token()
            return self._header

    def forget(self, refused: str | None) -> bool:
        """Drop a token that the server refused. False where no other can be had."""
        with self._lock:
            if refused == self._header:
                self._renew_at = 0.0
        return bool(self._settings.fhir_token_url)

    def _fetch_token(self) -> None:
        settings = self._settings
        client = settings.fhir_client_id or ""
        scope = settings.fhir_scope or (_SMART_SCOPES if self._key else None)
        optional = {"scope": scope, "aud": settings.fhir_audience}
        form = {"grant_type": "client_credentials"} | {name: each for name, each in optional.items() if each}
        if self._key:
            status, answer = self._post(form | self._assertion(*self._key), {})
        else:
            secret = settings.fhir_client_secret.get_secret_value() if settings.fhir_client_secret else ""
            # RFC 6749, 2.3.1: the header is the standard way, yet some servers take only the form.
            status, answer = self._post(
                form, {"Authorization": _basic(quote_plus(client), quote_plus(secret))}
            )
            if status in (400, 401):
                status, answer = self._post(form | {"client_id": client, "client_secret": secret}, {})
        token = fields.string(answer, "access_token")
        if status != 200 or not _TOKEN.fullmatch(token):
            error = fields.string(answer, "error")
            named = f", {error}" if re.fullmatch("[a-z_]{1,40}", error) else ""
            raise StoreRefused(f"the token endpoint gave no token (HTTP {status}{named}); check the client")
        seconds = fields.string(answer, "expires_in")
        lifetime = int(seconds) if re.fullmatch("[0-9]{1,9}", seconds) else _DEFAULT_LIFETIME
        self._header = f"Bearer {token}"
        self._renew_at = time.monotonic() + lifetime - min(30, lifetime / 2)

    def _assertion(self, key: Any, algorithm: str) -> dict[str, str]:
        """SMART App Launch 2, asymmetric client authentication: it may live five minutes at most."""
        import jwt

        settings = self._settings
        claims = {
            "iss": settings.fhir_client_id,
            "sub": settings.fhir_client_id,
            "aud": settings.fhir_token_url,
            "exp": int(time.time()) + 240,
            "jti": str(uuid.uuid4()),
        }
        headers = {"kid": settings.fhir_key_id} if settings.fhir_key_id else None
        return {
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": jwt.encode(claims, key, algorithm, headers),
        }


def _basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _signing_key(path: Path) -> tuple[Any, str]:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric import ec, rsa
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        key = load_pem_private_key(read_bytes(path), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise BadInput(f"{path}: not a PEM private key without a passphrase") from None
    if isinstance(key, rsa.RSAPrivateKey):
        return key, "RS384"
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in ("secp256r1", "secp384r1"):
        return key, f"ES{key.key_size}"
    raise BadInput(f"{path}: SMART Backend Services needs an RSA or a P-384 key")
