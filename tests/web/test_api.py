"""The JSON API, over a socket."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from overread.service.worklist import CaseRow
from tests.support.hl7 import code_of, orm
from tests.support.hospital import TODAY, order, patient, report, settings_in
from tests.support.serving import InProcess, eventually
from tests.support.web import flagged_case, missing_prior


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with InProcess(settings_in(tmp_path_factory.mktemp("api"), poll=False), today=TODAY) as running:
        yield running


@pytest.fixture
def case(site):
    return flagged_case(site)


def post(site, case, action, **body):
    return site.http("collector").post(
        f"/api/cases/{case['id']}/{action}", json={"seen": case["head"]} | body
    )


def act(site, case, action, **body):
    reply = post(site, case, action, **body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def get(site, path, **query):
    return site.http("reader").get(path, params=query or None).raise_for_status().json()


def reviewed_again(site, case):
    return get(site, f"/api/cases/{site.wait_for(case['order'])['id']}")


def test_the_list_follows_the_public_contract_and_keeps_cancelled_and_waiting_cases(site, case):
    who = case["patient"].removeprefix("Patient/")
    site.hl7(orm(case["order"], patient=who, control="CA"))
    site.load(order(id="stranger", subject="nobody", identifier=[{"value": "STRANGER"}]))
    site.http("system").post("/fhir/ServiceRequest/stranger/$review")
    cancelled = site.wait_for(case["order"], "cancelled")
    assert {name: cancelled[name] for name in ("id", "exam", "patient")} == {
        "id": case["id"],
        "exam": "CT hrudníku",
        "patient": case["patient"],
    }
    waiting = site.wait_for("STRANGER", "waiting")
    assert waiting["patient"] is None
    assert get(site, f"/api/cases/{waiting['id']}")["reason"] == waiting["reason"]
    assert site.http("collector").post(f"/api/cases/{waiting['id']}/retry").json()["id"] == waiting["id"]
    assert site.http("collector").post(f"/api/cases/{case['id']}/retry").status_code == 409


def test_paging_keeps_the_filters_and_a_page_can_hold_over_a_thousand(site):
    ids = [f"old-{number:04}" for number in range(1100)]
    with site.service.database.write() as connection:
        for id in ids:
            row = CaseRow(
                id=id, kind="mdt", opened="2020-01-01", progress={"stage": "cancelled"}, title="Stará komise"
            )
            site.service.worklist.add(connection, row)
    whole = get(site, "/api/cases", limit=5000, q="stara")
    assert ([one["id"] for one in whole["cases"]], whole["next"]) == (ids, None)
    seen, following = [], "/api/cases?limit=400&kind=mdt&closed=true"
    while following:
        page = get(site, following)
        seen, following = seen + [one["id"] for one in page["cases"]], page["next"]
    assert seen == ids
    assert get(site, "/api/cases", kind="mdt", closed=False)["cases"] == []
    assert get(site, "/api/counts", kind="mdt")["states"] == {"cancelled": 1100}
    with site.service.database.write() as connection:
        for id in ids:
            site.service.worklist.drop_placeholder(connection, id)


@pytest.mark.parametrize("query", ["limit=0", "limit=x", "after=nonsense", "state=open", "lang=de"])
def test_a_bad_query_names_its_cause(site, query):
    reply = site.http("reader").get(f"/api/cases?{query}")
    assert (reply.status_code, reply.json()["error"]) == (400, "bad-input")
    assert query.partition("=")[0].replace("after", "cursor") in reply.json()["message"]


def test_each_look_and_each_action_is_audited(site, case):
    def audited():
        return len(list(site.service.store.search("AuditEvent", {"patient": case["patient"]})))

    before, prior = audited(), missing_prior(case)["id"]
    for path in ("", "/history", "/traces", f"/verdicts?prior={prior}", f"/request?prior={prior}"):
        get(site, f"/api/cases/{case['id']}{path}")
    act(site, case, "take")
    assert audited() == before + 6


def test_a_decision_is_recorded_with_its_author_and_can_be_withdrawn(site, case):
    prior = missing_prior(case)["id"]
    decided = act(site, case, "decide", prior=prior, label="not-relevant", note="Jiná indikace.")
    assert (decided["state"], missing_prior(decided)["given_by"]) == ("cleared", "collector")
    record = get(site, f"/api/cases/{case['id']}/history")["records"][-1]
    me = site.http("collector").get("/api/me").json()["name"]
    assert (record["id"], record["author"], record["note"]) == (decided["head"], me, "Jiná indikace.")
    assert act(site, decided, "decide", prior=prior, label=None)["state"] == "flagged"


def test_a_stale_action_is_told_who_did_what_and_changes_nothing(site, case):
    prior = missing_prior(case)["id"]
    first = act(site, case, "decide", prior=prior, label="relevant", note="Nutné.")
    stale = post(site, case, "decide", prior=prior, label="not-relevant")
    problem = stale.json()
    assert (stale.status_code, problem["error"], problem["head"]) == (409, "conflict", first["head"])
    (record,) = problem["meanwhile"]
    assert (record["kind"], record["note"]) == ("decision", "Nutné.")
    assert record["author"] in problem["message"]
    assert get(site, f"/api/cases/{case['id']}")["head"] == first["head"]


def test_of_actions_made_at_once_exactly_one_wins(site, case):
    with ThreadPoolExecutor(6) as pool:
        replies = pool.map(lambda number: post(site, case, "take", note=str(number)), range(6))
    assert sorted(reply.status_code for reply in replies) == [200, *[409] * 5]


def test_a_rejudge_adds_a_verdict_and_the_first_can_be_restored(site, case):
    prior = missing_prior(case)["id"]
    again = act(site, case, "rejudge", prior=prior, note="Šlo o CT levého kolene.")
    assert missing_prior(again)["label"] == "not-relevant"
    assert (
        get(site, f"/api/cases/{case['id']}/traces", record=again["head"])["traces"][0]["task"] == "re-judge"
    )
    first, _ = get(site, f"/api/cases/{case['id']}/verdicts", prior=prior)["verdicts"]
    assert (
        missing_prior(act(site, again, "restore", prior=prior, record=first["record"]))["label"] == "relevant"
    )


def test_a_request_is_prepared_approved_and_settled(site, case):
    prior = missing_prior(case)["id"]
    prepared = get(site, f"/api/cases/{case['id']}/request", prior=prior, lang="cs")
    assert (prepared["facility"]["email"], "Zkušební" in prepared["text"]) == ("rdg@lipov.example.org", True)
    case = act(site, case, "request", prior=prior, text=prepared["text"])
    assert case["missing"][0]["requested"]
    settling = {"kind": "missing", "subject": prior, "outcome": "unobtainable"}
    assert "reason" in post(site, case, "settle", **settling).json()["message"]
    assert act(site, case, "settle", **settling, note="Archiv zanikl.")["state"] == "cleared"


def test_additions_and_corrections_review_the_case_again(site, case):
    act(site, case, "facility", prior=missing_prior(case)["id"], facility="T_BUKOV")
    case = reviewed_again(site, case)
    assert missing_prior(case)["facility"] == "T_BUKOV"
    assert post(site, case, "priors", description="CT", date="2025-13").status_code == 400
    act(site, case, "priors", description="PET/CT trupu", date="2025-11", facility="T_LIPOV")
    case = reviewed_again(site, case)
    statement = "Datum;Výkon;Poskytovatel\n5.1.2026;CT hrudníku;Nemocnice Bukov\n".encode("cp1250")
    site.http("collector").post(
        f"/api/cases/{case['id']}/statement",
        data={"seen": case["head"]},
        files={"file": ("v.csv", statement)},
    ).raise_for_status()
    found = {(prior["date"], *prior["sources"]) for prior in reviewed_again(site, case)["priors"]}
    assert {("2025-11", "collector"), ("2026-01-05", "insurer")} <= found


def test_a_misspelt_field_is_refused_without_repeating_what_was_typed(site, case):
    reply = post(site, case, "decide", prior="x", lable="Paní Tajná", note=["Paní Tajná"])
    assert (reply.status_code, "lable" in reply.text, "Tajn" in reply.text) == (400, True, False)


def test_a_document_can_be_ruled_on_rejudged_and_restored(site):
    marked = {
        "meta": {"security": [{"code": "AIAST"}]},
        "context": {"related": [{"reference": "DocumentReference/v"}]},
    }
    note = report("n", "Metformin 850 mg twice a day.", subject="doc") | marked
    site.load(patient("doc"), report("v", "Take metformin 500 mg twice a day.", subject="doc"), note)
    site.service.documents.open(note)
    (row,) = eventually(lambda: get(site, "/api/cases", patient="doc", state="flagged")["cases"])
    case = get(site, f"/api/cases/{row['id']}")
    assert "wrong-dose" in [finding["flag"] for finding in case["findings"]]
    restored = act(site, act(site, case, "rejudge", note="Look at the dose."), "restore", record=case["head"])
    assert act(site, restored, "rule", label="no-defect", note="Changed by phone.")["state"] == "cleared"


def test_the_workbench_checks_a_document_and_stores_nothing(site):
    draft = {
        "pack": "clinical-note",
        "source": "Metformin 500 mg daily.",
        "document": "Metformin 850 mg daily.",
    }
    before = site.service.worklist.revision()
    result = site.http("reader").post("/api/workbench", json=draft).json()
    assert (result["state"], result["findings"][0]["flag"]) == ("flagged", "wrong-dose")
    assert site.service.worklist.revision() == before
    assert site.http("reader").post("/api/workbench", json=draft | {"pack": "./a/folder"}).status_code == 400


def test_a_refused_message_is_listed_and_can_be_inspected(site):
    assert code_of(site.hl7(orm("BAD", control="??"))) == "AE"
    event = get(site, "/api/events")["events"][0]
    assert b"BAD" in site.http("collector").get(f"/api/events/{event['id']}/content").content
    assert site.http("collector").post(f"/api/events/{event['id']}/retry").status_code == 400


def test_facilities_are_found_by_their_words(site):
    assert [one["ae_title"] for one in get(site, "/api/facilities", q="nemocnice LÍPOV")["facilities"]] == [
        "T_LIPOV"
    ]


def test_the_reference_page_lists_the_api_and_loads_nothing_from_outside(site):
    page = site.http("reader").get("/docs").text
    assert all(path in page for path in get(site, "/openapi.json")["paths"])
    assert not any(words in page for words in ("<script", 'href="http', "src="))


def test_health_is_open_and_says_no_more(site):
    assert site.http().get("/health", params={"ready": True}).json() == {"status": "ok"}
    assert all(site.http("system").get("/ready").json()["parts"].values())
    assert "overread_queue_depth" in site.http("system").get("/metrics").text
