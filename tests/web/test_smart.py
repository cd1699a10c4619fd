"""SMART App Launch from an EHR of the test's own."""

from base64 import b64decode

import httpx2
import pytest

from tests.support import conformance
from tests.support.authority import authority, new_key
from tests.support.hl7 import orm
from tests.support.hospital import TODAY, patient, settings_in
from tests.support.serving import InProcess, eventually
from tests.support.web import bearer, client, flagged_case, missing_prior, patient_id


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with authority() as ehr:
        roles = {"Practitioner/u1": "collector", "coordinators": "collector"}
        settings = settings_in(
            tmp_path_factory.mktemp("smart"), smart_issuers=[ehr.url], smart_roles=roles, smart_patients="id"
        )
        with InProcess(settings, today=TODAY) as site:
            yield site, ehr, flagged_case(site), flagged_case(site)


@pytest.fixture
def world(running):
    running[1].reset()
    return running


def ask(site, token, path):
    return site.http().get(path, headers=bearer(token))


def test_a_launch_asks_as_smart_says_and_its_session_is_in_no_cookie(world):
    site, ehr, case, _ = world
    page = ehr.launch(site.url, patient_id(case))
    asked = next(one.query for one in reversed(ehr.requests) if one.path == "/authorize")
    assert (asked["aud"], asked["scope"], asked["response_type"]) == (
        ehr.url,
        "launch openid fhirUser",
        "code",
    )
    assert (page.status_code, "Set-Cookie" in page.headers, page.headers["Cache-Control"]) == (
        200,
        False,
        "no-store",
    )
    policy = page.headers["Content-Security-Policy"]
    assert (policy.endswith(f"frame-ancestors {ehr.url}"), "unsafe" in policy) == (True, False)


def test_a_page_opened_by_cookie_may_not_be_framed(world):
    with client(world[0]) as browser:
        browser.post("/signin", data={"token": world[0].token("reader")})
        assert browser.get("/api/me").headers["Content-Security-Policy"].endswith("frame-ancestors 'none'")


def test_an_issuer_that_is_not_listed_is_never_contacted(world):
    site, ehr, *_ = world
    with authority() as stranger:
        before = len(ehr.requests)
        for iss in (
            stranger.url,
            f"{ehr.url}/other",
            f"{ehr.url}@{stranger.url.removeprefix('http://')}",
            "",
        ):
            assert site.http().get("/smart/launch", params={"iss": iss, "launch": "p"}).status_code == 403
        assert (stranger.requests, len(ehr.requests)) == ([], before)


def test_two_charts_open_at_once_never_mix(world):
    site, ehr, *cases = world
    tokens = [ehr.session(site.url, patient_id(case)) for case in cases]
    for token, own, other in zip(tokens, cases, reversed(cases), strict=True):
        assert [one["id"] for one in ask(site, token, "/api/cases").json()["cases"]] == [own["id"]]
        assert sum(ask(site, token, "/api/counts").json()["states"].values()) == 1
        for query in (f"patient={other['patient']}", f"order={other['order']}", f"q={other['id']}"):
            assert ask(site, token, f"/api/cases?{query}").json()["cases"] == []
        assert (
            ask(site, token, f"/api/cases/{other['id']}").json() == ask(site, token, "/api/cases/none").json()
        )


def test_a_cards_case_opens_only_if_it_is_the_patients(world):
    site, ehr, own, other = world
    ehr.granted = {"appContext": own["id"]}
    assert [own["id"] in ehr.launch(site.url, patient_id(case)).text for case in (own, other)] == [
        True,
        False,
    ]


def test_the_fhir_user_is_the_author(world):
    site, ehr, *_ = world
    case, ehr.claims = flagged_case(site), {"name": "MUDr. Vzorná"}
    body = {"seen": case["head"], "prior": missing_prior(case)["id"], "label": "relevant"}
    with client(site, ehr.session(site.url, patient_id(case))) as frame:
        head = frame.post(f"/api/cases/{case['id']}/decide", json=body).json()["head"]
    author = site.service.case_records.load(case["id"]).entry(head).resource["author"]
    assert (author["reference"], author["display"]) == ("Practitioner/u1", "MUDr. Vzorná")
    elsewhere = {"hook": "patient-view", "hookInstance": "h", "fhirServer": "https://other.example/fhir"}
    elsewhere["context"] = {"userId": "Practitioner/u1", "patientId": patient_id(case)}
    elsewhere["prefetch"] = {"patient": patient(patient_id(case))}
    assert site.http("reader").post("/cds-services/patient-view", json=elsewhere).json()["cards"]
    for named, kinds in (
        ("https://other.example/fhir/Practitioner/u1", ["look"]),
        ("Practitioner/u1", ["decision"]),
        (f"{ehr.url}/Practitioner/u1", ["decision"]),
        ("MUDr. Vzorná", ["decision"]),
    ):
        query = {"agent": named, "patient": case["patient"]}
        found = eventually(
            lambda query=query: site.http("auditor").get("/fhir/AuditEvent", params=query).json().get("entry")
        )
        assert [entry["resource"]["subtype"][0]["code"] for entry in found] == kinds


@pytest.mark.parametrize(("groups", "role"), [([], "reader"), (["coordinators"], "collector")])
def test_roles_come_from_the_settings(world, groups, role):
    site, ehr, case, _ = world
    ehr.claims = {"fhirUser": "Practitioner/u2", "groups": groups}
    assert ask(site, ehr.session(site.url, patient_id(case)), "/api/me").json()["roles"] == [role]


def test_a_launch_on_a_merged_record_opens_the_survivor_and_on_an_unknown_one_nothing(world):
    site, ehr, case, _ = world
    site.load(patient("old", link=[{"type": "replaced-by", "other": {"reference": case["patient"]}}]))
    assert ask(site, ehr.session(site.url, "old"), f"/api/cases/{case['id']}").status_code == 200
    assert ask(site, ehr.session(site.url, "unknown"), "/api/cases").json()["cases"] == []


def test_a_state_works_once_and_only_in_its_own_browser(world):
    site, ehr, case, _ = world
    with client(site) as own, client(site) as twin:
        url = ehr.callback_url(own, site.url, patient_id(case))
        ehr.callback_url(twin, site.url, patient_id(case))
        for more in ("", "&frame=", "&frame=guess"):
            assert (site.http().get(url + more).status_code, twin.get(url + more).status_code) == (400, 400)
        assert [own.get(url).status_code for _ in range(2)] == [200, 400]


def test_a_code_from_another_launch_is_refused(world):
    site, ehr, *cases = world
    with client(site) as browser:
        first, second = (httpx2.URL(ehr.callback_url(browser, site.url, patient_id(case))) for case in cases)
        assert browser.get(first.copy_set_param("code", second.params["code"])).status_code == 403


def test_a_reader_is_told_that_they_can_only_read(world):
    site, ehr, case, _ = world
    for user, told in (("u1", False), ("u2", True)):
        ehr.claims = {"fhirUser": f"Practitioner/{user}"}
        page = ask(site, ehr.session(site.url, patient_id(case)), f"/cases/{case['id']}")
        assert ("You can only read here" in page.text) == told


@pytest.mark.parametrize(
    ("part", "value"),
    [
        ("claims", {"nonce": "another"}),
        ("claims", {"nonce": None}),
        ("claims", {"aud": "another-app"}),
        ("claims", {"aud": ["overread", "another-app"], "azp": "another-app"}),
        ("claims", {"iss": "http://127.0.0.1"}),
        ("claims", {"exp": 1}),
        ("claims", {"fhirUser": None}),
        ("claims", {"fhirUser": "Patient/w1"}),
        ("forger", new_key()),
        ("granted", {"id_token": None}),
        ("granted", {"patient": None}),
        ("granted", {"patient": "a,b"}),
    ],
)
def test_a_launch_with_one_thing_wrong_gives_no_session(world, part, value):
    site, ehr, case, _ = world
    setattr(ehr, part, value)
    page = ehr.launch(site.url, patient_id(case))
    assert (page.status_code in (400, 403), "ovs_" in page.text) == (True, False)


def test_a_launchs_session_is_no_cookie(world):
    site, ehr, case, _ = world
    cookie = f"overread_session_{site.server.port}={ehr.session(site.url, patient_id(case))}"
    assert site.http().get("/api/me", headers={"Cookie": cookie}).status_code == 401


def test_a_launch_on_two_cases_and_a_search_are_looks_on_record(world):
    site, ehr, *_ = world
    case = flagged_case(site, "Hledaná")
    who = patient_id(case)
    site.hl7(orm(f"second-{who}", patient=who, when="202603111030"))
    second = site.wait_for(f"second-{who}")

    def looks(agent):
        query = {"patient": who, "subtype": "look", "agent": agent}
        return site.http("auditor").get("/fhir/AuditEvent", params=query).json().get("entry", [])

    with client(site, ehr.session(site.url, who)) as frame:
        assert second["id"] in frame.get("/patient", follow_redirects=True).text
    (launched,) = eventually(lambda: looks("Practitioner/u1"))
    assert all(one["id"] in str(launched) for one in (case, second))

    for path in ("/", "/api/cases"):
        assert case["id"] in site.http("collector").get(path, params={"q": "hledana"}).text
    name = site.http("collector").get("/api/me").json()["name"]
    searched = eventually(lambda: looks(name)[1:])[0]["resource"]
    assert b64decode(searched["entity"][-1]["query"]) == b"hledana"
    assert conformance.faults([searched]) == [[]]
