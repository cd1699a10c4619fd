"""HTTP to one FHIR server: signing in, time limits, retries, and what its refusals mean.

Every request goes to the configured base URL (or token endpoint) and no redirect is followed, so
credentials reach no other host. Errors name the resource type, never a search's values.
"""

import json
import logging
import random
import re
import ssl
import threading
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx2

from overread.domain.errors import BadInput, LimitExceeded, StoreRefused, Unavailable
from overread.extract.json_values import parse_json
from overread.settings.store import StoreSettings
from overread.store import fields
from overread.store.login import Login
from overread.store.port import Resource

MAX_REPLY_BYTES = 64_000_000
MAX_WAIT_SECONDS = 30
"""A longer ``Retry-After`` is honoured too, but the work waits in the queue, not in a thread."""
_MAX_RETRY_AFTER = 900
_FIRST_PAUSE = 0.2
_FHIR_JSON = "application/fhir+json"


class Reply(NamedTuple):
    status: int
    headers: httpx2.Headers
    body: bytes
    json: Any
    """None where the body is not JSON."""
    repeated: bool = False
    """Whether an earlier attempt may have reached the server."""

    @property
    def issues(self) -> list[Resource]:
        is_outcome = fields.string(self.json, "resourceType") == "OperationOutcome"
        return fields.objects(self.json, "issue") if is_outcome else []

    @property
    def error_name(self) -> str:
        """IRIS's name for the error, else FHIR's code. The readable message may quote a patient's data."""
        issues = {"issue": self.issues}
        iris = re.match(r"<HSFHIRErr>(\w{1,60})", fields.string(issues, "issue.diagnostics"))
        code = fields.string(issues, "issue.code")
        return iris[1] if iris else code if re.fullmatch("[a-z-]{1,30}", code) else ""

    def refusal(self, doing: str) -> StoreRefused:
        if self.status == 401 or (self.status == 404 and not self.issues):
            hint = "; check the login and fhir_url"  # IRIS answers a wrong password with 404
        elif self.status == 403:
            hint = "; our account lacks the right"
        elif 300 <= self.status < 400:
            hint = "; redirects are not followed, so set fhir_url to the final address"
        else:
            hint = "; the answer is not FHIR JSON, so check fhir_url" if self.status < 300 else ""
        status = f"HTTP {self.status} {self.error_name}".strip()
        return StoreRefused(f"the FHIR server refused {doing} ({status}){hint}")


class _TryAgain(Exception):
    """This attempt failed in a way that the next may not."""


class Connection:
    def __init__(self, settings: StoreSettings) -> None:
        if not settings.fhir_url:
            raise BadInput("fhir_url is not set")
        self.base = settings.fhir_url.rstrip("/")
        self._settings = settings
        self._slots = threading.BoundedSemaphore(settings.fhir_connections)
        self._closed = threading.Event()
        self._paused_until = 0.0
        # httpx2 logs each URL at INFO, and a search's URL can hold a birth number.
        logging.getLogger("httpx2").setLevel(logging.WARNING)
        http: dict[str, Any] = {
            "verify": _tls(settings),
            "timeout": settings.fhir_timeout,
            "event_hooks": {"response": [self._back_off_if_asked]},
            # HTTPS_PROXY and NO_PROXY hold, but no proxy could reach our own loopback.
            "trust_env": urlsplit(self.base).hostname not in ("localhost", "127.0.0.1", "::1"),
        }
        self._login = Login(settings, **http)
        self._client = httpx2.Client(limits=httpx2.Limits(max_connections=settings.fhir_connections), **http)

    def send(
        self,
        method: str,
        path: str,
        resource: Resource | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Ask for ``path`` under the base URL. It may be sent again, so it must be safe to repeat."""
        # Without strict handling IRIS ignores a parameter that it does not know, and matches everything.
        # Without no-cache HAPI answers a repeated search as it did up to a minute ago.
        sent = {
            "Accept": _FHIR_JSON,
            "Prefer": "handling=strict",
            "Cache-Control": "no-cache",
            **(headers or {}),
        }
        body = None
        if resource is not None:
            sent["Content-Type"] = f"{_FHIR_JSON}; charset=utf-8"
            body = json.dumps(resource, ensure_ascii=False).encode()
        url = self.base + (path if path.startswith("?") else f"/{path}")
        attempt = 0
        while True:
            self._wait_as_asked()
            try:
                return self._signed_in(method, url, body, sent)._replace(repeated=attempt > 0)
            except _TryAgain as failure:
                self.pause(attempt, str(failure))
                attempt += 1

    def pause(self, attempt: int, cause: str) -> None:
        """Wait before another attempt, or raise ``Unavailable`` when none is left."""
        if attempt >= self._settings.fhir_retries:
            raise Unavailable(f"the FHIR server is unavailable: {cause}") from None
        self._closed.wait(min(5, _FIRST_PAUSE * 2**attempt) * random.uniform(0.5, 1))

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def _wait_as_asked(self) -> None:
        wait = self._paused_until - time.monotonic()
        if wait > MAX_WAIT_SECONDS:
            raise Unavailable(f"the FHIR server is unavailable: it asked us to wait {wait:.0f} s")
        if self._closed.wait(max(0, wait)):
            raise Unavailable("the connection to the FHIR server is closed")

    def _signed_in(self, method: str, url: str, body: bytes | None, headers: dict[str, str]) -> Reply:
        for may_renew in (True, False):
            try:
                login = self._login.header()
            except (_TryAgain, httpx2.RequestError, ssl.SSLError) as error:
                cause = error if isinstance(error, _TryAgain) else _transport_failure(error)
                raise _TryAgain(f"its token endpoint: {cause}") from None
            with self._slots:
                signed = headers | ({"Authorization": login} if login else {})
                reply = self._exchange(self._client.build_request(method, url, content=body, headers=signed))
            if not (reply.status == 401 and may_renew and self._login.forget(login)):
                break
        return reply

    def _exchange(self, request: httpx2.Request) -> Reply:
        deadline = time.monotonic() + 2 * self._settings.fhir_timeout  # also for an answer that drips
        body = bytearray()
        try:
            response = self._client.send(request, stream=True)
            try:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise LimitExceeded("the FHIR server's answer", MAX_REPLY_BYTES, "bytes")
                    if time.monotonic() > deadline:
                        raise httpx2.ReadTimeout("too slow")
            finally:
                response.close()
        except httpx2.TimeoutException:
            raise _TryAgain(f"no answer within {self._settings.fhir_timeout:g} s") from None
        except (httpx2.RequestError, ssl.SSLError) as error:
            raise _TryAgain(_transport_failure(error)) from None
        except RuntimeError:
            self._wait_as_asked()  # httpx2 raises this once it is closed
            raise
        return Reply(response.status_code, response.headers, bytes(body), _json(bytes(body), response))

    def _back_off_if_asked(self, response: httpx2.Response) -> None:
        status = response.status_code
        if status in (408, 425, 429) or (status >= 500 and status != 501):
            asked = time.monotonic() + _retry_after(response.headers.get("Retry-After", ""))
            self._paused_until = max(self._paused_until, asked)
            raise _TryAgain(f"HTTP {status}")


def _json(body: bytes, response: httpx2.Response) -> Any:
    declared = "json" in response.headers.get("Content-Type", "")
    if not declared and not body.lstrip().startswith(b'{"'):
        return None
    try:
        return parse_json(body.decode("utf-8-sig"), "the FHIR server's answer")
    except LimitExceeded:
        raise
    except (BadInput, UnicodeDecodeError):
        if declared and response.is_success and response.request.method == "GET":
            raise _TryAgain("its answer is cut short or is not JSON in UTF-8") from None
        return None


def _transport_failure(error: Exception) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "its TLS certificate is not trusted; set fhir_ca_file, and check the host name"
    if "SSL" in str(error):
        return "the TLS handshake failed; check https:// and fhir_client_cert"
    return "cannot connect" if isinstance(error, httpx2.ConnectError) else "the connection broke"


def _retry_after(header: str) -> float:
    """Seconds, from either form in RFC 9110, 10.2.3."""
    try:
        if re.fullmatch(r"[0-9.]+", header):
            return min(float(header), _MAX_RETRY_AFTER)
        return min((parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds(), _MAX_RETRY_AFTER)
    except (ValueError, TypeError):
        return 0


def _tls(settings: StoreSettings) -> ssl.SSLContext:
    context = ssl.create_default_context()
    path = settings.fhir_ca_file
    try:
        if path:
            context.load_verify_locations(path)
        if path := settings.fhir_client_cert:
            # With no password given, OpenSSL would stop and ask for one on the terminal.
            context.load_cert_chain(path, settings.fhir_client_key, password="")
    except OSError as error:
        cause = "not a usable PEM certificate or key" if isinstance(error, ssl.SSLError) else error.strerror
        raise BadInput(f"{path}: {cause}") from None
    return context
