"""The sample EHR's authorisation server. It asks for no password: its one user is always signed in."""

import secrets
import time
from collections.abc import Mapping
from typing import Any

from authlib.common.urls import add_params_to_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from fastapi import HTTPException
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet

CLIENT_ID = "overread"
USER, USER_NAME = "Practitioner/demo", "Demo EHR user"
_SECONDS = 300


class Authorisation:
    """SMART App Launch 2 for one public client. A launch and a code each work once."""

    def __init__(self, issuer: str) -> None:
        self.issuer = issuer
        self.redirect_uri = ""
        """The client's, once it has been registered."""
        self.keys = KeySet([ECKey.generate_key("P-384")])
        self._launches: dict[str, dict[str, str]] = {}
        self._codes: dict[str, tuple[dict[str, str], Mapping[str, str]]] = {}

    def configuration(self) -> dict[str, Any]:
        return {
            "issuer": self.issuer,
            "jwks_uri": f"{self.issuer}/keys",
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "grant_types_supported": ["authorization_code"],
            "code_challenge_methods_supported": ["S256"],
            "capabilities": ["launch-ehr", "client-public", "context-ehr-patient", "sso-openid-connect"],
        }

    def sign(self, audience: str, **claims: str) -> str:
        """An id_token, or the JWT of a CDS Hooks call."""
        now = int(time.time())
        usual = {"iss": self.issuer, "aud": audience, "iat": now, "exp": now + _SECONDS}
        return jwt.encode({"alg": "ES384"}, usual | claims, self.keys, ["ES384"])

    def launch(self, **context: str) -> str:
        """The opaque ``launch`` value that stands for a ``patient``, and for a card's ``appContext``."""
        self._launches[launch := secrets.token_urlsafe(16)] = context
        return launch

    def authorize(self, asked: Mapping[str, str]) -> str:
        """Where to send the browser back to."""
        expected = {
            "response_type": "code",
            "client_id": CLIENT_ID,
            "redirect_uri": self.redirect_uri,
            "aud": self.issuer,
            "code_challenge_method": "S256",
        }
        context = self._launches.pop(asked.get("launch", ""), None)
        if context is None or any(asked.get(name) != value for name, value in expected.items()):
            raise HTTPException(400, "invalid_request")
        self._codes[code := secrets.token_urlsafe(16)] = context, asked
        return add_params_to_uri(self.redirect_uri, [("code", code), ("state", asked.get("state", ""))])

    def token(self, code: str, verifier: str) -> dict[str, Any]:
        context, asked = self._codes.pop(code, ({}, {}))
        if asked.get("code_challenge") != create_s256_code_challenge(verifier):
            raise HTTPException(400, "invalid_grant")
        claims = {"sub": "demo", "fhirUser": USER, "name": USER_NAME, "nonce": asked.get("nonce", "")}
        return {
            "access_token": secrets.token_urlsafe(16),
            "token_type": "Bearer",
            "expires_in": _SECONDS,
            "scope": asked.get("scope", ""),
            **context,
            "id_token": self.sign(CLIENT_ID, **claims),
        }
