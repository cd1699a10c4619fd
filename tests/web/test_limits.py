"""Limits, and failures that nobody foresaw."""

import http.client
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from overread.service.tokens import Tokens
from overread.settings import Settings
from overread.web.access import FAILED_SIGNINS_PER_MINUTE
from overread.web.api.routing import MAX_JSON_BYTES
from overread.web.guard import MAX_BODY, MAX_OPEN_BODY
from tests.support.hospital import TODAY, settings_in
from tests.support.patience import PATIENCE
from tests.support.serving import InProcess
from tests.support.web import bearer

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    limits = {"requests_per_minute": 20}
    with InProcess(
        settings_in(tmp_path_factory.mktemp("limits"), poll=False, **limits), today=TODAY
    ) as running:
        yield running


@pytest.fixture
def reader(site):
    return bearer(Tokens(site.service.database).create("reader", "reader"))


def answer_to_unfinished(site, path, headers, body=b""):
    """The status of a request whose body never ends."""
    connection = http.client.HTTPConnection("127.0.0.1", site.server.port, timeout=PATIENCE)
    connection.putrequest("POST", path)
    for name, value in headers.items():
        connection.putheader(name, value)
    connection.endheaders(body)
    with connection.getresponse() as reply:
        connection.close()
        return reply.status


def test_a_declared_body_is_refused_before_it_is_sent(site, reader):
    assert answer_to_unfinished(site, "/api/workbench", reader | {"Content-Length": MAX_BODY + 1}) == 413
    assert answer_to_unfinished(site, "/api/workbench", {"Content-Length": 10}) == 401


@pytest.mark.parametrize(
    ("path", "kind", "limit"),
    [
        ("/api/workbench", "application/json", MAX_JSON_BYTES),
        ("/signin", "application/x-www-form-urlencoded", MAX_OPEN_BODY),
    ],
)
def test_a_chunked_body_is_refused_as_soon_as_it_passes_the_limit(site, reader, path, kind, limit):
    headers = reader | {"Content-Type": kind, "Transfer-Encoding": "chunked"}
    assert answer_to_unfinished(site, path, headers, b"%x\r\n%s\r\n" % (limit + 1, b"x" * (limit + 1))) == 413


@pytest.mark.parametrize(
    ("source", "status", "cause"),
    [
        ("[" * 150 + "]" * 150, 413, "nesting"),
        ("[" * 100_000, 413, "nesting"),
        ("NaN", 400, "NaN"),
        ('"\\ud800"', 400, "half of a character"),
    ],
    ids=["deep", "endless", "nan", "surrogate"],
)
def test_json_that_python_would_let_in_is_refused(site, reader, source, status, cause):
    body = f'{{"pack": "core", "document": "x", "source": {source}}}'
    reply = site.http().post("/api/workbench", content=body, headers=reader | JSON)
    assert (reply.status_code, cause in reply.json()["message"]) == (status, True)


def test_one_callers_flood_does_not_stop_another(site, reader):
    replies = [site.http().get("/api/me", headers=reader) for _ in range(40)]
    refused = next(reply for reply in replies if reply.status_code == 429)
    assert ({reply.status_code for reply in replies[:20]}, "Retry-After" in refused.headers) == ({200}, True)
    assert site.http("auditor").get("/api/me").status_code == 200


def test_guessing_is_cut_off_while_a_valid_bearer_goes_on(site, reader, monkeypatch):
    monkeypatch.setattr("overread.web.rates.time", SimpleNamespace(monotonic=lambda: 1e9))
    for _ in range(FAILED_SIGNINS_PER_MINUTE - 3):
        site.http().get("/api/me", headers=bearer("guess"))
    guesses = [site.http().get("/api/me", headers=bearer("ovr_guess")).status_code for _ in range(5)]
    assert (guesses[:3], guesses[-1]) == ([401] * 3, 429)
    assert site.http().post("/signin", data={"token": "ovr_guess"}).status_code == 429
    assert site.http().get("/api/me", headers=reader).status_code == 200


def test_an_unforeseen_failure_shows_nothing_of_itself(site, reader, monkeypatch):
    monkeypatch.setattr(site.service.worklist, "page", lambda *_, **__: int("Paní Tajná"))
    reply = site.http().get("/api/cases", headers=reader)
    assert (reply.status_code, reply.json()["message"]) == (
        500,
        "Overread failed; the service's log says where",
    )
    assert "Content-Security-Policy" in reply.headers


@pytest.mark.parametrize(
    "settings",
    [
        {"smart_issuers": ["http://ehr.example/fhir"]},
        {"smart_frame_ancestors": ["https://a.example; script-src *"]},
        {"smart_frame_ancestors": ["*"]},
        {"oidc_audience": "overread"},
        {"oidc_issuer": "https://login.example"},
        {"oidc_roles": {"admins": "root"}},
    ],
)
def test_settings_that_would_open_a_door_are_refused(settings):
    with pytest.raises(ValidationError):
        Settings(**settings)
