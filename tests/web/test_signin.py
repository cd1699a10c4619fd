"""Tokens, cookies, and the hospital's OIDC provider."""

import time
from datetime import timedelta

import httpx2
import jwt
import pytest

from overread.domain.actions import Author
from overread.service.sessions import Session, Sessions
from overread.service.tokens import Tokens
from overread.settings import load_settings
from overread.web import oauth
from tests.support.authority import authority, new_key
from tests.support.command import overread
from tests.support.hospital import TODAY, settings_in
from tests.support.serving import InProcess
from tests.support.web import bearer, client, flagged_case

ROLES = {"coordinators": "collector", "doctors": "reader", "engines": "system"}


@pytest.fixture(scope="module")
def provider():
    with authority() as running:
        yield running


@pytest.fixture(scope="module")
def site(tmp_path_factory, provider):
    oidc = {"oidc_issuer": provider.url, "oidc_client_id": "overread", "oidc_audience": "overread-api"}
    settings = settings_in(tmp_path_factory.mktemp("signin"), poll=False, oidc_roles=ROLES, **oidc)
    with InProcess(settings, today=TODAY) as running:
        yield running


@pytest.fixture
def browser(site, provider):
    provider.reset()
    with client(site) as opened:
        yield opened


def sign_in(browser, token, headers=None, **form):
    return browser.post("/signin", data={"token": token, **form}, headers=headers)


def test_the_command_makes_a_token_that_works_at_once_and_revoking_it_ends_its_sessions(site, browser):
    made = overread("token", "Žofie Nová", "--role", "reader", "--days", 1, "--data", site.data)
    (token,) = made.stdout.splitlines()
    assert sign_in(browser, token).status_code == 303
    assert browser.get("/api/me").json()["name"] == "Žofie Nová"
    with site.service.database.read() as connection:
        stored = "".join(connection.connection.driver_connection.iterdump())
    assert "Žofie Nová" in stored
    assert not any(secret in stored for secret in (token, *browser.cookies.values()))
    assert overread("token", "--revoke", "Žofie Nová", "--data", site.data).returncode == 0
    assert [browser.get("/api/me", headers=headers).status_code for headers in ({}, bearer(token))] == [
        401,
        401,
    ]
    listed = overread("token", "--list", "--data", site.data).stdout
    assert ("revoked" in listed, token in listed) == (True, False)


def test_a_new_data_folder_is_announced_and_a_mistyped_one_refused(tmp_path):
    def token(folder):
        made = overread("token", "engine", "--role", "system", "--data", tmp_path / "a" / folder)
        return made.returncode, made.stdout[:4], made.stderr

    assert token("data") == (
        0,
        "ovr_",
        f"Starting a new data folder in {tmp_path / 'a' / 'data'}\n",
    )
    assert token("data") == (0, "ovr_", "")
    status, printed, said = token("dtaa")
    assert (status, printed, "did you mean" in said, (tmp_path / "a" / "dtaa").exists()) == (
        2,
        "",
        True,
        False,
    )
    assert token("data2")[:2] == (0, "ovr_")
    refused = overread("token", "engine", "--data", tmp_path)
    assert (refused.returncode, refused.stdout, "--role" in refused.stderr) == (2, "", True)


def test_the_cookie_is_hidden_from_scripts_and_changes_need_our_header(site, browser):
    cookie = sign_in(browser, site.token("collector")).headers["Set-Cookie"].lower()
    assert ("httponly" in cookie, "samesite=lax" in cookie) == (True, True)
    assert browser.post("/api/events/999/retry").status_code == 403
    assert browser.post("/api/events/999/retry", headers={"X-Overread": "1"}).status_code == 404


def test_a_header_wins_over_the_cookie_even_when_it_is_wrong(site, browser):
    sign_in(browser, site.token("collector"))
    assert browser.get("/api/me", headers=bearer(site.token("reader"))).json()["roles"] == ["reader"]
    assert browser.get("/api/me", headers=bearer("ovs_ended")).status_code == 401


def test_signing_out_ends_the_session_on_the_server(site, browser):
    sign_in(browser, site.token("reader"))
    (secret,) = browser.cookies.values()
    assert browser.get("/api/me", headers=bearer(secret)).status_code == 200
    browser.post("/signout")
    assert browser.get("/api/me", headers=bearer(secret)).status_code == 401


def test_a_session_made_by_another_process_counts_until_it_expires(site, browser):
    session, database = Session(author=Author(name="elsewhere"), roles={"reader"}), site.service.database
    for hours, status in ((1, 200), (-1, 401)):
        secret = Sessions(database, Tokens(database), timedelta(hours=hours)).start(session)
        assert browser.get("/api/me", headers=bearer(secret)).status_code == status


@pytest.mark.parametrize("headers", [{"Origin": "https://other.example"}, {"Sec-Fetch-Site": "same-site"}])
def test_another_sites_form_signs_nobody_in(site, browser, headers):
    assert (sign_in(browser, site.token("reader"), headers).status_code, len(browser.cookies)) == (403, 0)


def test_a_wrong_token_or_a_systems_own_opens_no_view(site, browser):
    assert [sign_in(browser, token).status_code for token in ("ovr_é", "", site.token("system"))] == [
        401,
        401,
        403,
    ]


@pytest.mark.parametrize("target", ["//other.example", "https://other.example", "/\\other.example", "/\t/x"])
def test_signing_in_never_leads_to_another_site(site, browser, target):
    assert sign_in(browser, site.token("reader"), next=target).headers["Location"] == "/"


def test_a_browser_gets_the_sign_in_page_and_a_program_a_challenge(browser):
    page = browser.get("/cases/abc", headers={"Accept": "text/html"})
    assert (page.status_code, "/cases/abc" in page.text, "/signin/oidc" in page.text) == (401, True, True)
    assert browser.get("/no/such/path").headers["WWW-Authenticate"].startswith("Bearer")
    assert browser.get("/fhir/Basic").json()["resourceType"] == "OperationOutcome"


def test_a_jwts_groups_become_roles(browser, provider):
    def ask(path, *groups):
        token = provider.sign(aud="overread-api", groups=groups, preferred_username="novak")
        return browser.get(path, headers=bearer(token))

    me = ask("/api/me", "doctors", "engines", "canteen").json()
    assert (me["name"], me["roles"]) == ("novak", ["reader", "system"])
    assert (ask("/api/cases", "doctors").status_code, ask("/api/cases", "canteen").status_code) == (200, 403)


@pytest.mark.parametrize(
    "wrong",
    [
        {"aud": "overread"},
        {"aud": None},
        {"iss": "http://127.0.0.1"},
        {"exp": 1},
        {"exp": None},
        {"nbf": 2**40},
        {"sub": None},
        {"key": new_key()},
        {"key": new_key(), "kid": "unknown"},
    ],
    ids=lambda wrong: "-".join(wrong),
)
def test_a_jwt_with_one_thing_wrong_is_refused(browser, provider, wrong):
    token = provider.sign(**{"aud": "overread-api", "groups": ["doctors"]} | wrong)
    assert browser.get("/api/cases", headers=bearer(token)).status_code == 401


def test_unsigned_symmetric_and_broken_jwts_are_refused(browser, provider):
    claims = {
        "iss": provider.url,
        "aud": "overread-api",
        "sub": "u",
        "exp": time.time() + 99,
        "groups": "doctors",
    }
    assert browser.get("/api/cases", headers=bearer(provider.sign(**claims))).status_code == 200
    for token in (jwt.encode(claims, None, "none"), jwt.encode(claims, "k" * 32, "HS256"), "a.b.c", ".."):
        assert browser.get("/api/cases", headers=bearer(token)).status_code == 401


def test_keys_are_cached_and_a_new_one_is_fetched(browser, provider, monkeypatch):
    def status(kid):
        token = provider.sign(kid, aud="overread-api", groups=["doctors"])
        return browser.get("/api/me", headers=bearer(token)).status_code

    status("first")
    before = len(provider.requests)
    assert (status("first"), len(provider.requests)) == (200, before)
    provider.keys["second"] = new_key()
    monkeypatch.setattr(oauth, "REFETCH_SECONDS", 0)
    assert status("second") == 200


def callback_url(browser):
    away = browser.get("/signin/oidc", params={"next": "/cases/abc?lang=cs"})
    return httpx2.get(away.headers["Location"], trust_env=False).headers["Location"]


def test_signing_in_at_the_provider_returns_to_the_page_that_was_wanted(browser, provider):
    provider.claims = {"groups": ["coordinators"], "email": "eva@example.org"}
    url = callback_url(browser)
    assert browser.get(url).headers["Location"] == "/cases/abc?lang=cs"
    me = browser.get("/api/me").json()
    assert (me["name"], me["roles"], browser.get(url).status_code) == ("eva@example.org", ["collector"], 400)


def test_a_sign_in_ends_only_in_the_browser_where_it_began(site, browser, provider):
    provider.claims = {"groups": ["coordinators"]}
    with client(site) as other:
        assert (other.get(callback_url(browser)).status_code, len(other.cookies)) == (400, 0)


def test_a_person_in_no_mapped_group_is_not_signed_in(browser):
    assert (browser.get(callback_url(browser)).status_code, browser.get("/api/me").status_code) == (403, 401)


def test_two_accounts_with_one_name_are_two_people(site, provider):
    case = flagged_case(site)

    def account(subject):
        claims = {"sub": subject, "preferred_username": "novak", "groups": ["coordinators"]}
        return client(site, provider.sign(aud="overread-api", **claims))

    with account("first") as first, account("second") as second:
        head = case["head"]
        for person in (second, first):
            head = person.post(f"/api/cases/{case['id']}/take", json={"seen": head}).json()["head"]
        assert [case["id"] in one.get("/?mine=1").text for one in (first, second)] == [True, False]
        pages = [one.get(f"/cases/{case['id']}").text for one in (first, second)]
        assert ["With you" in page for page in pages] == [True, False]
        assert len(second.get("/api/cases?assignee=novak").json()["cases"]) == 1
    signed = site.service.case_records.load(case["id"]).entry(head).record.author
    assert (signed.name, signed.issuer, signed.subject) == ("novak", provider.url, "first")
    for named, subjects in (("novak", ["second", "first"]), (f"{provider.url}|first", ["first"])):
        entries = site.http("auditor").get("/fhir/Basic", params={"author": named}).json()["entry"]
        assert [entry["resource"]["author"] for entry in entries] == [
            {"identifier": {"system": provider.url, "value": subject}, "display": "novak"}
            for subject in subjects
        ]


def test_every_failure_names_its_cause_on_the_sign_in_page(site, browser, provider):
    browser.headers["Accept"] = "text/html"
    tokens = Tokens(site.service.database)
    revoked, expired = (
        tokens.create("gone", "reader"),
        tokens.create("late", "reader", lifetime=timedelta(-1)),
    )
    tokens.revoke("gone")
    wanted = {"next": "/cases/abc?lang=cs"}
    denied = httpx2.URL(callback_url(browser)).copy_set_param("error", "access_denied")
    on_the_way = {
        "not valid here": sign_in(browser, "ovr_cut", **wanted),
        "been revoked": sign_in(browser, revoked, **wanted),
        "has expired": sign_in(browser, expired, **wanted),
        "for a program": sign_in(browser, site.token("system"), **wanted),
        "another site": sign_in(browser, "", {"Origin": "https://other.example"}, **wanted),
        "in no group": browser.get(callback_url(browser)),
        "access_denied": browser.get(denied),
    }
    cookie = {"Cookie": f"overread_session_{site.server.port}=ovs_old"}
    later = {"used already": browser.get(denied), "Sign in again.": browser.get("/", headers=cookie)}
    for cause, page in (on_the_way | later).items():
        assert (page.is_client_error, cause in page.text, 'action="/signin"' in page.text) == (True,) * 3, (
            cause
        )
    assert all('value="/cases/abc?lang=cs"' in page.text for page in on_the_way.values())


def test_a_settings_file_with_the_removed_limit_still_loads(tmp_path, monkeypatch):
    (tmp_path / "overread.toml").write_text("failed_signins_per_minute = 60\nsession_hours = 2\n")
    monkeypatch.setenv("OVERREAD_CONFIG", str(tmp_path / "overread.toml"))
    assert load_settings().session_hours == 2
