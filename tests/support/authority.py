"""An OIDC provider that is also an EHR's SMART authorisation server, on a loopback socket.

    with authority() as ehr, InProcess(settings_in(tmp_path, smart_issuers=[ehr.url], ...)) as site:
        token = ehr.session(site.url, "p1")          # a whole launch; the session's bearer token

`claims` and `granted` change the next id_tokens and token responses; None leaves a field out.
"""

import hashlib
import re
import secrets
import time
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from urllib.parse import urlencode

import httpx2
import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from tests.support.scripted_http import scripted

OAUTH_URIS = "http://fhir-registry.smarthealthit.org/StructureDefinition/oauth-uris"


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


def _present(fields):
    return {name: value for name, value in fields.items() if value is not None}


class Authority:
    def __init__(self):
        self.keys = {"first": new_key()}
        self._codes, self.smart_1 = {}, False
        self.reset()

    def reset(self):
        self.claims, self.granted, self.patients, self.forger = {}, {}, {}, None

    def sign(self, kid="first", key=None, **claims):
        usual = {"iss": self.url, "aud": "overread", "sub": "u1", "exp": int(time.time()) + 300}
        return jwt.encode(_present(usual | claims), key or self.keys[kid], "ES256", {"kid": kid})

    def callback_url(self, browser, overread, patient):
        """A launch, as far as the redirect back to Overread."""
        away = browser.get(f"{overread}/smart/launch", params={"iss": self.url, "launch": patient})
        assert away.status_code == 302, away.text
        return browser.get(away.headers["Location"]).headers["Location"]

    def launch(self, overread, patient):
        """In a window of its own, where cookies work."""
        with httpx2.Client(trust_env=False) as browser:
            return browser.get(self.callback_url(browser, overread, patient))

    def session(self, overread, patient):
        return re.search(r"ovs_[\w-]+", self.launch(overread, patient).raise_for_status().text)[0]

    def answer(self, request):
        if self.smart_1 and request.path == "/metadata":
            uris = [{"url": name, "valueUri": f"{self.url}/{name}"} for name in ("authorize", "token")]
            oauth = {"url": OAUTH_URIS, "extension": uris}
            return 200, {
                "resourceType": "CapabilityStatement",
                "rest": [{"security": {"extension": [oauth]}}],
            }
        if self.smart_1 and request.path == "/.well-known/smart-configuration":
            return 404, "<html>Not found</html>"
        if request.path.startswith("/.well-known/"):
            names = {"jwks_uri": "keys", "authorization_endpoint": "authorize", "token_endpoint": "token"}
            return 200, {"issuer": self.url} | {name: f"{self.url}/{path}" for name, path in names.items()}
        if request.path == "/keys":
            public = {kid: ECAlgorithm.to_jwk(key.public_key(), True) for kid, key in self.keys.items()}
            return 200, {"keys": [key | {"kid": kid} for kid, key in public.items()]}
        if request.path == "/authorize":
            self._codes[code := secrets.token_hex(8)] = asked = request.query
            back = urlencode({"code": code, "state": asked["state"]})
            return 302, "", {"Location": f"{asked['redirect_uri']}?{back}"}
        if request.path == "/token":
            return self._token(request.form)
        patient = self.patients.get(request.path.removeprefix("/Patient/"))
        return (
            (200, patient) if patient and request.headers["Authorization"] == "Bearer for-ehr" else (404, {})
        )

    def _token(self, form):
        asked = self._codes.pop(form["code"], None)
        proof = (
            urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        )
        sent = (proof, "S256", form["redirect_uri"])
        if not asked or sent != (
            asked["code_challenge"],
            asked["code_challenge_method"],
            asked["redirect_uri"],
        ):
            return 400, {"error": "invalid_grant"}
        claims = {"nonce": asked["nonce"], "fhirUser": f"{self.url}/Practitioner/u1"} | self.claims
        granted = {"access_token": "for-ehr", "patient": asked.get("launch")}
        return 200, _present(granted | {"id_token": self.sign(key=self.forger, **claims)} | self.granted)


@contextmanager
def authority():
    made = Authority()
    with scripted(made.answer) as server:
        made.url, made.requests = server.url, server.requests
        yield made
