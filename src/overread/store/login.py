"""The ``Authorization`` header for the FHIR server: Basic, a fixed token, or one from OAuth 2 by Authlib."""

import base64
import re
import threading
import time
from pathlib import Path
from typing import Any

import httpx2

from overread.domain.errors import BadInput, StoreRefused
from overread.extract.text import read_bytes
from overread.settings.store import StoreSettings
from overread.store import fields

_TOKEN = re.compile(r"[!-~]+")
_DEFAULT_LIFETIME = 300
_ASSERTION_SECONDS = 240  # SMART Backend Services allows five minutes
_SMART_SCOPES = (
    "system/*.read system/Basic.write system/Provenance.write system/AuditEvent.write system/Task.write"
    " system/Composition.write"
)


class Login:
    def __init__(self, settings: StoreSettings, **http: Any) -> None:
        """``http`` sets up the client that calls the token endpoint, whose transport errors come through."""
        self._settings, self._http = settings, http
        self._key = _signing_key(settings.fhir_private_key) if settings.fhir_private_key else None
        self._lock = threading.Lock()
        self._header: str | None = None
        self._renew_at = 0.0
        if settings.fhir_user and settings.fhir_password is not None:
            login = f"{settings.fhir_user}:{settings.fhir_password.get_secret_value()}"
            self._header = f"Basic {base64.b64encode(login.encode()).decode()}"
        elif settings.fhir_token:
            token = settings.fhir_token.get_secret_value().strip()
            if not _TOKEN.fullmatch(token):
                raise BadInput("fhir_token: a token holds no spaces and only ASCII")
            self._header = f"Bearer {token}"

    def header(self) -> str | None:
        with self._lock:
            if self._settings.fhir_token_url and time.monotonic() >= self._renew_at:
                granted = self._fetch_token()
                lifetime = (
                    int(seconds)
                    if (seconds := fields.string(granted, "expires_in")).isdecimal()
                    else _DEFAULT_LIFETIME
                )
                self._header = f"Bearer {granted['access_token']}"
                self._renew_at = time.monotonic() + lifetime - min(30, lifetime / 2)
            return self._header

    def forget(self, refused: str | None) -> bool:
        """Drop a token that the server refused. False where no other can be had."""
        with self._lock:
            if refused == self._header:
                self._renew_at = 0.0
        return bool(self._settings.fhir_token_url)

    def _fetch_token(self) -> dict[str, Any]:
        # Slow to import, and most stores need no OAuth.
        from authlib.integrations.httpx_client import OAuth2Client, OAuthError
        from authlib.oauth2.rfc7523 import PrivateKeyJWT

        settings, cause = self._settings, "it is not a token response"
        secret = settings.fhir_client_secret and settings.fhir_client_secret.get_secret_value()
        # RFC 6749, 2.3.1: the header is the standard way, yet some servers take only the form.
        methods: list[Any] = ["client_secret_basic", "client_secret_post"]
        scope = settings.fhir_scope
        if self._key:
            (secret, algorithm), scope = self._key, scope or _SMART_SCOPES
            named = {"kid": settings.fhir_key_id} if settings.fhir_key_id else None
            methods = [PrivateKeyJWT(settings.fhir_token_url, None, named, algorithm, _ASSERTION_SECONDS)]
        for method in methods:
            with OAuth2Client(settings.fhir_client_id, secret, method, scope=scope, **self._http) as client:
                try:
                    granted = client.fetch_token(settings.fhir_token_url, aud=settings.fhir_audience)
                except OAuthError as error:
                    cause = str(error.error) if re.fullmatch("[a-z_]{1,40}", str(error.error)) else cause
                except httpx2.HTTPStatusError as error:
                    cause = f"HTTP {error.response.status_code}"
                except (ValueError, TypeError):
                    break
                else:
                    if _TOKEN.fullmatch(fields.string(granted, "access_token")):
                        return granted
        raise StoreRefused(f"the token endpoint gave no token ({cause}); check the client")


def _signing_key(path: Path) -> tuple[Any, str]:
    from joserfc.errors import JoseError
    from joserfc.jwk import ECKey, RSAKey

    pem = read_bytes(path)
    for kind in (RSAKey, ECKey):
        try:
            key = kind.import_key(pem)
            algorithm = {"": "RS384", "P-256": "ES256", "P-384": "ES384"}[str(key.get("crv", ""))]
        except (JoseError, ValueError, TypeError, LookupError):
            continue
        if key.is_private:
            return key, algorithm
    raise BadInput(f"{path}: not a PEM private key, RSA or P-384, without a passphrase")
