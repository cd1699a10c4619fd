"""CDS Hooks, as an EHR calls them over a real socket."""

import json
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import ValidationError

from overread.ledger import vocabulary
from overread.service.sessions import Session
from overread.settings import Settings
from tests.support import conformance
from tests.support.hospital import (
    ALENA,
    act,
    bundle,
    missing_ct,
    open_case,
    order,
    outside,
    patient,
    report,
    service_in,
    study,
)
from tests.support.iris_standin import IrisStandIn
from tests.support.serving import eventually
from tests.support.web_only import edge_of

EHR = "https://ehr.example.org"
KEY, OTHER_KEY = (ec.generate_private_key(ec.SECP384R1()) for _ in range(2))
NO_CARDS = {"cards": []}


def key_set(key):
    return {"keys": [jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "k1"}]}


@pytest.fixture
def start(tmp_path):
    (tmp_path / "jwks.json").write_text(json.dumps(key_set(KEY)))
    known = {"cds_clients": {EHR: {"jwks_file": tmp_path / "jwks.json"}}, "cds_origins": [EHR]}
    with ExitStack() as opened:

        def start(**settings):
            service = opened.enter_context(service_in(tmp_path, **known | settings))
            edge = opened.enter_context(edge_of(service))
            edge.ehr = edge.http("reader")
            return edge

        yield start


@pytest.fixture
def edge(start):
    return start()


def call(hook="patient-view", patient_id="p1", **context):
    return {
        "hook": hook,
        "hookInstance": str(uuid.uuid4()),
        "context": {"userId": "Practitioner/d7", "patientId": patient_id, **context},
    }


def cards(client, message=None):
    message = message or call()
    return client.post(f"/cds-services/{message['hook']}", json=message).raise_for_status().json()["cards"]


def selecting(*drafts, selected=("draft",)):
    selections = [f"ServiceRequest/{each}" for each in selected]
    return call("order-select", selections=selections, draftOrders=bundle(*drafts))


def draft(text, **more):
    return order(text, **{"id": "draft", "status": "draft"} | more)


def events(edge, subtype, count):
    def found():
        held = list(edge.service.store.search("AuditEvent", {"subtype": subtype}))
        return held if len(held) >= count and not edge.service.ledger.outbox.count() else None

    return eventually(found)


def details(event):
    return {each["type"]: each["valueString"] for each in event["entity"][0]["detail"]}


def signed(edge, path="/cds-services", key=KEY, algorithm="ES384", header=None, **changes):
    now = int(time.time())
    claims = {"iss": EHR, "aud": edge.url + path, "exp": now + 300, "iat": now, "jti": str(uuid.uuid4())}
    claims = {name: value for name, value in (claims | changes).items() if value is not None}
    return {"Authorization": f"Bearer {jwt.encode(claims, key, algorithm, {'kid': 'k1'} | (header or {}))}"}


def test_any_role_discovers_both_hooks_and_a_stranger_does_not(edge):
    for role in ("collector", "reader", "auditor", "system"):
        services = edge.http(role).get("/cds-services").json()["services"]
        assert [one["hook"] for one in services if one["description"]] == ["patient-view", "order-select"]
    stranger = edge.http()
    paths = ("patient-view", "patient-view/feedback", "none")
    assert {stranger.post(f"/cds-services/{path}", json=call()).status_code for path in paths} == {401}
    assert stranger.get("/cds-services").status_code == 401


def test_a_missing_prior_gives_a_card_and_a_look_until_it_is_settled(edge):
    case = missing_ct(edge.service)
    (card,) = cards(edge.ehr)
    assert card["summary"] == "A needed prior is not in PACS: CT hrudníku (2025-09-12)"
    assert "- CT hrudníku (2025-09-12), Nemocnice Lipov: not yet requested" in card["detail"]
    assert (card["indicator"], card["source"]["label"]) == ("warning", "Overread")
    (link,) = card["links"]
    assert (link["type"], link["url"], link["appContext"]) == ("smart", f"{edge.url}/smart/launch", case.id)
    (look,) = events(edge, "look", 1)
    assert [agent["name"] for agent in look["agent"]] == ["the-reader", "Practitioner/d7"]
    assert look["agent"][1]["who"]["reference"] == "Practitioner/d7"
    assert edge.service.case_records.load(case.id).head == case.head
    edge.service.actions.settle(act(case, "On a CD."), "missing", outside(case), "received")
    assert edge.ehr.post("/cds-services/patient-view", json=call()).json() == NO_CARDS
    assert len(events(edge, "look", 1)) == 1


def test_nothing_is_said_of_another_patient_or_a_cancelled_or_closed_case(start):
    edge = start()
    missing_ct(edge.service)
    edge.service.store.load([patient("p2")])
    assert cards(edge.ehr, call(patient_id="p2")) == cards(edge.ehr, call(patient_id="unknown")) == []
    with service_in(edge.service.settings.data.parent, date(2999, 1, 1)) as later, edge_of(later) as closed:
        assert cards(closed.http("reader")) == []
    assert cards(edge.ehr)
    open_case(edge.service, order(status="revoked"))
    assert cards(edge.ehr) == []


def test_a_card_follows_a_merge_both_ways(edge):
    missing_ct(edge.service)
    edge.service.store.load(
        [patient("p2", link=[{"type": "replaces", "other": {"reference": "Patient/p1"}}])]
    )
    assert len(cards(edge.ehr, call(patient_id="p2"))) == len(cards(edge.ehr)) == 1


def test_two_orders_that_lack_the_same_prior_give_one_card(edge):
    case = missing_ct(edge.service)
    assert open_case(edge.service, order(id="t2", day="2026-04-01")).row.missing
    assert [card["links"][0]["appContext"] for card in cards(edge.ehr)] == [case.id]


def test_a_repeat_is_told_in_the_sites_language_until_it_is_acknowledged(start):
    edge = start(language="cs")
    case = open_case(edge.service, order(), patient(), study("s1", "CT hrudníku", "2026-02-20"))
    (card,) = cards(edge.ehr, selecting(order(), selected=["t1"]))
    assert card["summary"].startswith("Již podaná žádanka opakuje nedávné vyšetření. Jde o žádanku na CT")
    assert "CT hrudníku (20. 2. 2026)" in card["detail"]
    assert card["overrideReasons"][0]["display"] == "Opakování je záměrné"
    edge.service.actions.settle(
        act(case, "Kontrola."), "repeat", case.active.standing.open[0].subject, "acknowledged"
    )
    assert cards(edge.ehr, selecting(order(), selected=["t1"])) == []


def test_only_a_selected_draft_of_this_patient_that_repeats_a_recent_exam_gives_a_card(edge):
    open_case(edge.service, order("MR mozku"), patient(), study("s1", "CT hrudníku", "2026-02-20"))
    undated = {name: value for name, value in draft("CT chest").items() if name != "occurrenceDateTime"}
    for repeating in (draft("CT hrudníku"), undated):
        (card,) = cards(edge.ehr, selecting(repeating))
        assert card["summary"] == "The draft order repeats a recent exam: CT hrudníku (2026-02-20)."
    for message in (
        call(),
        selecting(draft("CT hrudníku"), selected=["another"]),
        selecting(draft("CT hrudníku", subject="p2")),
        selecting(draft("CT hrudníku", day="2026-06-01")),
        selecting(draft("CT hrudníku", status="revoked")),
        selecting(draft("CT kolene")),
        selecting(draft("Krevní obraz")),
        selecting({"resourceType": "MedicationRequest", "id": "draft"}, {"resourceType": ["x"]}),
    ):
        assert cards(edge.ehr, message) == []


def test_users_text_stays_text_and_the_summary_stays_short(edge):
    name = (
        "CT hrudníku <script>x</script> [a](https://evil.example) *b* www.evil.example\n# " + "dlouhý " * 40
    )
    open_case(edge.service, order(name), patient(), study("s1", name, "2026-02-20"))
    (card,) = cards(edge.ehr)
    assert 130 < len(card["summary"]) < 140 and "\n" not in card["summary"]
    assert (
        "&lt;script&gt;x&lt;/script&gt; \\[a\\](https\\://evil.example) \\*b\\* www\\.evil" in card["detail"]
    )
    assert "<" not in card["detail"] and "\n#" not in card["detail"]


def test_a_launch_reaches_no_other_patient(edge):
    missing_ct(edge.service)
    (card,) = cards(edge.ehr)

    def launched(reference):
        session = Session(author=ALENA, roles={"reader"}, patients=(reference,))
        return edge.http(token=edge.access.sessions.start(session))

    assert (len(cards(launched("Patient/p1"))), cards(launched("Patient/p2"))) == (1, [])
    answer = launched("Patient/p2").post("/cds-services/patient-view/feedback", json=overriding(card["uuid"]))
    assert answer.json()["unknown"] == [card["uuid"]]


def test_an_ehr_with_its_own_ids_is_matched_by_identifier_and_never_by_id(start):
    edge = start(smart_patients="identifier")
    missing_ct(edge.service)
    assert edge.ehr.get("/cds-services").json()["services"][0]["prefetch"]
    assert edge.ehr.post("/cds-services/patient-view", json=call()).status_code == 412
    same, namesake = patient() | {"id": "e5"}, patient("p9") | {"id": "p1"}
    assert len(cards(edge.ehr, call(patient_id="e5") | {"prefetch": {"patient": same}})) == 1
    assert cards(edge.ehr, call() | {"prefetch": {"patient": namesake}}) == []


def test_another_servers_patient_never_gets_the_card_of_ours_with_the_same_id(start):
    edge = start(smart_patients="id", smart_issuers=[f"{EHR}/fhir"])
    missing_ct(edge.service)
    assert len(cards(edge.ehr, call() | {"fhirServer": f"{EHR}/fhir/"})) == 1
    other = call() | {"fhirServer": "https://other.example.org/fhir"}
    assert edge.ehr.post("/cds-services/patient-view", json=other).status_code == 412
    assert cards(edge.ehr, other | {"prefetch": {"patient": patient("p9") | {"id": "p1"}}}) == []
    assert len(cards(edge.ehr, other | {"prefetch": {"patient": patient()}})) == 1
    users = {look["agent"][1]["who"]["identifier"]["value"] for look in events(edge, "look", 2)}
    assert users == {"Practitioner/d7", "https://other.example.org/fhir/Practitioner/d7"}


def test_a_system_token_gets_no_card(edge):
    for path in ("patient-view", "order-select", "patient-view/feedback"):
        assert edge.http("system").post(f"/cds-services/{path}", json=call()).status_code == 403


def test_a_draft_is_not_blamed_for_another_orders_repeat(edge):
    open_case(edge.service, order(), patient(), study("s1", "CT hrudníku", "2026-02-20"))
    (card,) = cards(edge.ehr, selecting(draft("MR mozku")))
    assert card["summary"].startswith("An order already placed repeats a recent exam. It is the order for CT")


def test_with_the_store_away_known_cards_still_come_and_silence_is_an_error(start, monkeypatch):
    monkeypatch.setattr("overread.web.cds.advice.GIVE_UP_SECONDS", 0.2)
    with IrisStandIn() as iris:
        edge = start(**iris.settings)
        missing_ct(edge.service)
        with iris.away():
            assert len(cards(edge.ehr)) == 1
            assert edge.ehr.post("/cds-services/patient-view", json=call(patient_id="p2")).status_code == 503
        edge.service.ledger.outbox.deliver()
        assert [event["subtype"][0]["code"] for event in iris.all("AuditEvent")] == ["look"]


def overriding(card, **more):
    reason = {"reason": {"system": "urn:ehr", "code": "not-needed"}, "userComment": "Staré\nsnímky."}
    given = {"card": card, "outcome": "overridden", "outcomeTimestamp": "2026-03-02T10:00:00Z"}
    return {"feedback": [given | {"overrideReason": reason} | more]}


def test_feedback_is_recorded_once_with_its_case_also_after_a_restart(start):
    first = start()
    case = missing_ct(first.service)
    (card,) = cards(first.ehr)
    path, client = "/cds-services/patient-view/feedback", first.http()
    with service_in(first.service.settings.data.parent) as service, edge_of(service) as edge:
        for _ in range(2):
            answer = edge.http(token=first.token("reader")).post(path, json=overriding(card["uuid"]))
            assert answer.json() == {"recorded": 1, "unknown": []}
    answer = client.post(path, json=overriding("never-shown"), headers=signed(first, path))
    assert answer.json() == {"recorded": 1, "unknown": ["never-shown"]}
    tied, loose = events(first, "card-feedback", 2)
    assert tied["entity"][0]["what"]["identifier"] == {"system": vocabulary.CASE_IDS, "value": case.id}
    assert (tied["agent"][1]["name"], details(tied)["reason"], details(tied)["comment"]) == (
        "Practitioner/d7",
        "urn:ehr|not-needed",
        "Staré snímky.",
    )
    assert (loose["agent"][0]["name"], "what" in loose["entity"][0]) == (EHR, False)
    assert conformance.faults([tied, loose, *events(first, "look", 1)]) == [[], [], []]


def test_a_bad_request_names_its_cause(edge):
    for path, body, status, words in [
        ("patient-view", "{", 400, "not valid JSON"),
        ("patient-view", [], 400, "the request"),
        ("patient-view", call() | {"context": {}}, 400, "context.patientId"),
        ("patient-view", call(patient_id="p1,p2"), 400, "context.patientId"),
        ("patient-view", call("order-select"), 400, "patient-view"),
        ("order-sign", call("order-sign"), 404, "no such service"),
        ("patient-view/feedback", overriding("x", outcome="liked"), 400, "feedback.0.outcome"),
    ]:
        answer = edge.ehr.post(f"/cds-services/{path}", content=body if body == "{" else json.dumps(body))
        assert (answer.status_code, words in answer.json()["message"]) == (status, True), answer.text


def test_a_clients_jwt_works_once_and_only_for_its_endpoint(edge):
    missing_ct(edge.service)
    client, path = edge.http(), "/cds-services/patient-view"
    headers = signed(edge, path)
    assert client.post("/cds-services/order-select", json=selecting(), headers=headers).status_code == 401
    assert len(client.post(path, json=call(), headers=headers).json()["cards"]) == 1
    assert "used before" in client.post(path, json=call(), headers=headers).json()["message"]
    assert client.get("/cds-services", headers=signed(edge, aud=["x", f"{edge.url}/cds-services"])).is_success
    assert client.get("/api/cases", headers=signed(edge, "/api/cases")).status_code == 401


def test_a_jwt_that_proves_nothing_is_refused(edge):
    now, client = int(time.time()), edge.http()
    faults = [
        {"key": OTHER_KEY},
        {"key": None, "algorithm": "none"},
        {"key": "a shared secret, long enough for the library", "algorithm": "HS256"},
        {"header": {"kid": "k2"}},
        {"iss": "https://other.example.org"},
        {"exp": now - 600},
        {"exp": now + 86_400},
        {"iat": now + 600},
        *({claim: None} for claim in ("iss", "aud", "exp", "iat", "jti")),
    ]
    statuses = [client.get("/cds-services", headers=signed(edge, **fault)).status_code for fault in faults]
    assert statuses == [401] * len(faults)
    for_another = signed(edge, aud="http://cds.example.org/cds-services") | {"Host": "cds.example.org"}
    assert "public_url" in client.get("/cds-services", headers=for_another).json()["message"]


@contextmanager
def key_server():
    """Our key at /jwks and another at any other path. It notes what was asked."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(key_set(KEY if self.path == "/jwks" else OTHER_KEY)).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_only_the_configured_keys_are_fetched_and_never_the_jku_or_the_fhir_server(start):
    with key_server() as (url, asked):
        edge = start(
            cds_clients={EHR: {"jwks_url": f"{url}/jwks"}}, public_url="https://overread.example.org/x"
        )
        open_case(edge.service, order(), patient(), report("d1", "CT hrudníku 12.9.2025 v Lipově."))
        path, client = "/cds-services/patient-view", edge.http()
        audience = {"aud": f"https://overread.example.org/x{path}"}
        message = call() | {"fhirServer": f"{url}/fhir", "fhirAuthorization": {"access_token": "t"}}
        message["prefetch"] = {"patient": patient()}
        (card,) = client.post(path, json=message, headers=signed(edge, **audience)).json()["cards"]
        foreign = signed(edge, key=OTHER_KEY, header={"jku": f"{url}/other"}, **audience)
        assert client.post(path, json=message, headers=foreign).status_code == 401
    assert (set(asked), card["links"][0]["url"]) == ({"/jwks"}, "https://overread.example.org/x/smart/launch")


def test_only_a_configured_origin_may_call_from_a_browser(edge):
    def allowed(method, origin):
        answer = edge.http().request(method, "/cds-services/patient-view", headers={"Origin": origin})
        assert "Access-Control-Allow-Credentials" not in answer.headers
        return answer.status_code, answer.headers.get("Access-Control-Allow-Origin")

    assert (allowed("OPTIONS", EHR), allowed("POST", EHR)) == ((204, EHR), (401, EHR))
    assert allowed("OPTIONS", "https://other.example.org") == (204, None)


@pytest.mark.parametrize("client", [{}, {"jwks_url": "http://ehr.example.org/jwks"}, {"jwks": "x"}])
def test_a_client_needs_one_safe_source_of_keys(client):
    with pytest.raises(ValidationError):
        Settings(cds_clients={EHR: client})
