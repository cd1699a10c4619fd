"""A sample EHR on its own origin. It opens Overread by a real SMART launch, and shows its CDS Hooks cards."""

import json
import re
import threading
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from html import unescape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

import httpx2
from jinja2 import Environment, PackageLoader

from overread.demo.authorisation import USER, USER_NAME, Authorisation
from overread.demo.hospital import TODAY, Visit
from overread.domain.errors import BadInput

_MAX_FORM = 16 * 1024


class _Reply(NamedTuple):
    status: int
    body: str = ""
    media_type: str = "text/plain"
    location: str | None = None


class SampleEhr(ThreadingHTTPServer):
    """It has its address at once, for Overread's settings to name, and serves from ``open`` on."""

    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.authorisation = Authorisation(f"{self.url}/fhir")
        self.settings = {
            "smart_issuers": [self.authorisation.issuer],
            "smart_role": "collector",
            "smart_patients": "id",
            "cds_clients": {self.authorisation.issuer: {"jwks_url": f"{self.authorisation.issuer}/keys"}},
        }
        """What Overread must be told of it."""
        self.overread = ""
        self._visits: dict[str, Visit] = {}
        self._page = Environment(loader=PackageLoader("overread.demo", "."), autoescape=True)
        self._page.filters["plain"] = lambda markdown: unescape(re.sub(r"\\(.)", r"\1", markdown))
        self._http = httpx2.Client(trust_env=False, timeout=10)

    def open(self, overread: str, visits: Sequence[Visit]) -> None:
        self.overread = overread
        self.authorisation.redirect_uri = f"{overread}/smart/callback"
        self._visits = {visit.chart.patient.reference.removeprefix("Patient/"): visit for visit in visits}
        threading.Thread(target=self.serve_forever, args=(0.1,), name="sample-ehr", daemon=True).start()

    def server_close(self) -> None:
        if self.overread:
            self.shutdown()
        self._http.close()
        super().server_close()

    def answer(self, method: str, path: str, given: Mapping[str, str]) -> _Reply:
        patient = given.get("patient", next(iter(self._visits)))
        match method, path:
            case "GET", "/" if patient in self._visits:
                shown = {"visits": self._visits, "chosen": patient, "today": TODAY, "user": USER_NAME}
                cards = None if "overridden" in given else self._cards(patient)
                page = self._page.get_template("ehr.html").render(shown, cards=cards, given=given)
                return _Reply(200, page, "text/html")
            case "POST", "/override" if patient in self._visits:
                said = {"card": given.get("card"), "outcome": "overridden"}
                said["outcomeTimestamp"] = datetime.now(UTC).isoformat()
                reason = {"overrideReason": {"reason": {"code": given.get("reason")}}}
                if self._call("patient-view/feedback", {"feedback": [said | reason]}) is None:
                    return _Reply(502, "Overread did not take the feedback.")
                return _Reply(303, location=f"/?{urlencode({'patient': patient, 'overridden': 1})}")
            case "GET", "/ehr.css":
                return _Reply(200, (files("overread.demo") / "ehr.css").read_text("utf-8"), "text/css")
            case "GET", "/favicon.ico":
                return _Reply(204)
            case "GET", "/launch" if patient in self._visits:
                context = self.authorisation.launch(patient=patient, appContext=given.get("case", ""))
                launch = {"iss": self.authorisation.issuer, "launch": context}
                return _Reply(302, location=f"{self.overread}/smart/launch?{urlencode(launch)}")
            case "GET", "/fhir/.well-known/smart-configuration":
                return _json(self.authorisation.configuration())
            case "GET", "/fhir/keys":
                return _json(self.authorisation.keys.as_dict())
            case "GET", "/fhir/authorize":
                return _Reply(302, location=self.authorisation.authorize(given))
            case "POST", "/fhir/token":
                return _json(self.authorisation.token(given))
        return _Reply(404, "The sample EHR has no such page.")

    def _cards(self, patient: str) -> list[Any] | None:
        call = {
            "hook": "patient-view",
            "hookInstance": str(uuid.uuid4()),
            "fhirServer": self.authorisation.issuer,
        }
        answer = self._call("patient-view", call | {"context": {"userId": USER, "patientId": patient}})
        return answer["cards"] if answer else None

    def _call(self, service: str, body: Mapping[str, Any]) -> Any:
        """A CDS Hooks call, signed as the standard asks. None if it fails."""
        url = f"{self.overread}/cds-services/{service}"
        signed = {"Authorization": f"Bearer {self.authorisation.sign(url, jti=str(uuid.uuid4()))}"}
        try:
            return self._http.post(url, json=body, headers=signed).raise_for_status().json()
        except httpx2.HTTPError:
            return None


class _Handler(BaseHTTPRequestHandler):
    server: SampleEhr
    timeout = 30

    def do_GET(self) -> None:
        self._send(self._reply(self.path.partition("?")[2]))

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        size = min(int(length), _MAX_FORM) if length.isdecimal() else 0
        self._send(self._reply(self.rfile.read(size).decode(errors="replace")))

    def log_message(self, format: str, *args: Any) -> None:
        """Its lines would hold launch codes."""

    def _reply(self, parameters: str) -> _Reply:
        # It signs anyone in, so a web page that has pointed its own name at this machine gets nothing.
        if f"http://{self.headers.get('Host')}" != self.server.url:
            return _Reply(421, f"The sample EHR is at {self.server.url}")
        try:
            return self.server.answer(self.command, self.path.partition("?")[0], dict(parse_qsl(parameters)))
        except BadInput as error:
            return _json({"error": str(error)}, 400)

    def _send(self, reply: _Reply) -> None:
        body = reply.body.encode()
        policy = (
            f"default-src 'none'; style-src 'self'; img-src 'self'; frame-src 'self' {self.server.overread}"
        )
        headers = {
            "Content-Type": f"{reply.media_type}; charset=utf-8",
            "Content-Length": str(len(body)),
            "Cache-Control": "no-store",
            "Content-Security-Policy": policy,
        }
        self.send_response(reply.status)
        for name, value in (headers | ({"Location": reply.location} if reply.location else {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _json(value: Mapping[str, Any], status: int = 200) -> _Reply:
    return _Reply(status, json.dumps(value), "application/json")
