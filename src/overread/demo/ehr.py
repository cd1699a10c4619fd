"""A sample EHR on its own origin. It opens Overread by a real SMART launch, and shows its CDS Hooks cards."""

import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from html import unescape
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

import httpx2
from fastapi import FastAPI, Form, HTTPException, Request, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse
from jinja2 import Environment, PackageLoader

from overread.demo.authorisation import USER, USER_NAME, Authorisation
from overread.demo.hospital import TODAY, Visit
from overread.server.server import HttpServer
from overread.server.sockets import listen

_pages = Environment(loader=PackageLoader("overread.demo", "."), autoescape=True)
_pages.filters["plain"] = lambda markdown: unescape(re.sub(r"\\(.)", r"\1", markdown))
_Field = Annotated[str, Form()]


class SampleEhr(ExitStack):
    """It has its address at once, for Overread's settings to name, and serves from ``open`` on."""

    def __init__(self) -> None:
        super().__init__()
        self._socket = self.enter_context(listen("127.0.0.1", 0, "--port"))
        self._http = self.enter_context(httpx2.Client(trust_env=False, timeout=10))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.authorisation = Authorisation(issuer := f"{self.url}/fhir")
        self.settings = {
            "smart_issuers": [issuer],
            "smart_role": "collector",
            "smart_patients": "id",
            "cds_clients": {issuer: {"jwks_url": f"{issuer}/keys"}},
            "birth_number_system": "urn:oid:2.999.1.2",
            "viewer_url": f"{self.url}/viewer?study={{study_uid}}",
        }
        """What Overread must be told of it."""

    def open(self, overread: str, visits: Sequence[Visit]) -> None:
        self.overread, self.authorisation.redirect_uri = overread, f"{overread}/smart/callback"
        app = self._app({visit.chart.patient.reference.removeprefix("Patient/"): visit for visit in visits})
        server = HttpServer(app, self._socket)
        server.start()
        self.callback(server.stop)

    def _app(self, visits: Mapping[str, Visit]) -> FastAPI:
        app, authorisation = FastAPI(openapi_url=None), self.authorisation
        # It signs anyone in, so a web page that has pointed its own name at this machine gets nothing.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1"])
        app.get("/ehr.css")(lambda: FileResponse(Path(__file__).with_suffix(".css"), media_type="text/css"))
        app.get("/favicon.ico")(lambda: Response(status_code=204))
        app.get("/fhir/.well-known/smart-configuration")(authorisation.configuration)
        app.get("/fhir/keys")(lambda: authorisation.keys.as_dict())

        @app.get("/")
        def chart(patient: str = next(iter(visits)), overridden: bool = False) -> Response:
            if patient not in visits:
                raise HTTPException(404, "The sample EHR has no such patient.")
            shown = {"visits": visits, "chosen": patient, "today": TODAY, "user": USER_NAME}
            cards = None if overridden else self._cards(patient)
            page = _pages.get_template("ehr.html").render(shown, cards=cards, overridden=overridden)
            policy = f"default-src 'none'; style-src 'self'; img-src 'self'; frame-src 'self' {self.overread}"
            return HTMLResponse(
                page, headers={"Content-Security-Policy": policy, "Cache-Control": "no-store"}
            )

        @app.get("/viewer")
        def viewer(study: str) -> Response:
            said = f"A hospital's own image viewer would open the study {study} here. The demo has none."
            return PlainTextResponse(said, headers={"X-Content-Type-Options": "nosniff"})

        @app.post("/override")
        def override(patient: _Field, card: _Field, reason: _Field) -> Response:
            said = {"card": card, "outcome": "overridden", "overrideReason": {"reason": {"code": reason}}}
            said["outcomeTimestamp"] = datetime.now(UTC).isoformat()
            if self._call("patient-view/feedback", {"feedback": [said]}) is None:
                raise HTTPException(502, "Overread did not take the feedback.")
            return RedirectResponse(f"/?{urlencode({'patient': patient, 'overridden': 1})}", 303)

        @app.get("/launch")
        def launch(patient: str, case: str = "") -> Response:
            query = {
                "iss": authorisation.issuer,
                "launch": authorisation.launch(patient=patient, appContext=case),
            }
            return RedirectResponse(f"{self.overread}/smart/launch?{urlencode(query)}", 302)

        @app.get("/fhir/authorize")
        def authorize(request: Request) -> Response:
            return RedirectResponse(authorisation.authorize(request.query_params), 302)

        @app.post("/fhir/token")
        def token(code: _Field, code_verifier: _Field) -> dict[str, Any]:
            return authorisation.token(code, code_verifier)

        return app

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
