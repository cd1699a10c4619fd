"""What reaches a server as strict as IRIS and HAPI together, and what becomes of a write that it refuses."""

import time

import pytest

from overread.domain.actions import Author
from overread.domain.errors import Unavailable
from overread.ledger import outbox
from overread.ledger.verification import verify_ledger
from overread.server.doctor import examine
from overread.store.port import NewResource
from tests.support.hospital import TODAY, act, missing_ct, outside, report, service_in, settings_in
from tests.support.iris_standin import IrisStandIn
from tests.support.serving import InProcess, eventually


@pytest.fixture
def iris():
    with IrisStandIn() as server:
        server.like_hapi = True
        yield server


@pytest.fixture
def service(iris, tmp_path):
    with service_in(tmp_path, fhir_retries=0, **iris.settings) as opened:
        yield opened


def decisions_get(status):
    return lambda resource: "'code': 'decision'" in str(resource.get("code")) and status


def test_a_search_is_never_answered_from_the_servers_cache(service):
    case = missing_ct(service)
    service.store.load([report("d2", "MR mozku 3.2.2025 v Bukově bez ložisek.")])
    assert len(service.review(case.id).case.active.priors.priors) == 3


def test_emoji_and_references_reach_the_server_and_verify(iris, service):
    case = missing_ct(service)
    who = Author(name="Eva 🌼", reference="https://ehr.example.org/fhir/Practitioner/7")
    case = service.actions.decide(act(case, "Ano 👍, ne [U+1F44E]", who), outside(case), "relevant")
    service.actions.request_images(act(case, who=who), outside(case), "Děkujeme 🙏")
    assert (service.ledger.outbox.count(), verify_ledger(service.ledger).damage) == (0, [])
    assert service.case_records.load(case.id).entry(case.head).record.note == "Ano 👍, ne [U+1F44E]"
    assert "Děkujeme [U+1F64F]" in iris.all("Task")[0]["description"]
    (provenance,) = service.store.search("Provenance", {"entity": "DocumentReference/d1"})
    assert {"reference": "DocumentReference/d1/_history/1"} in [one["what"] for one in provenance["entity"]]


def test_a_reference_to_another_server_that_waited_in_the_outbox_is_taken(iris, service):
    author = {"reference": "https://ehr.example.org/fhir/Practitioner/7", "display": "Eva"}
    basic = {"resourceType": "Basic", "code": {"text": "x"}, "author": author}
    (reference,) = service.store.create([NewResource(basic)])
    assert service.store.read(reference)["author"] == author


@pytest.mark.parametrize("status", [422, 500])
def test_a_refused_record_backs_off_lets_others_pass_and_is_never_dropped(iris, service, monkeypatch, status):
    case, box, now = missing_ct(service), service.ledger.outbox, time.time()
    iris.refuses = decisions_get(status)
    case = service.actions.decide(act(case), outside(case), "not-relevant")
    iris.fail(503, method="POST")
    service.actions.take(act(case))
    assert (box.deliver(), box.count(), [one.case for one in box.refused(9)]) == (1, 1, [case.id])

    iris.requests.clear()
    for seconds in range(0, 3600, 10):
        monkeypatch.setattr(outbox.time, "time", lambda seconds=seconds: now + seconds)
        box.deliver()
    assert 8 <= sum(request.method == "POST" for request in iris.requests) <= 13
    assert service.case_records.load(case.id).row.state == "cleared"

    iris.refuses = lambda _: None
    monkeypatch.setattr(outbox.time, "time", lambda: now + 3600 + 600)
    assert (box.deliver(), box.count(), verify_ledger(service.ledger).damage) == (1, 0, [])


def test_a_server_that_is_away_has_refused_nothing(iris, service):
    case = missing_ct(service)
    iris.fail(503, method="POST")
    service.actions.take(act(case))
    with iris.away(), pytest.raises(Unavailable):
        service.ledger.outbox.deliver()
    assert (service.ledger.outbox.count(refused=True), service.ledger.outbox.deliver()) == (0, 1)


def test_a_person_and_the_monitoring_are_told_of_a_refused_record(iris, tmp_path):
    settings = settings_in(tmp_path, poll=False, **iris.settings)
    with InProcess(settings, today=TODAY) as site:
        case, http = missing_ct(site.service), site.http("collector")
        eventually(lambda: http.get("/ready").status_code == 200)
        iris.refuses = decisions_get(422)
        site.service.actions.decide(act(case), outside(case), "not-relevant")
        ready = http.get("/ready")
        assert (ready.status_code, ready.json()["parts"]["outbox"]) == (503, False)
        assert http.get("/health?ready=true").status_code == 200
        assert 'overread_queue_depth{kind="outbox_refused"} 1' in http.get("/metrics").text
        assert "The FHIR store refuses 1 write" in http.get("/").text
        problems = http.get("/problems").text
        assert f"/cases/{case.id}" in problems and "HTTP 422 SiteRule" in problems
    assert any("refuses 1 writes" in check.what for _, check in examine(settings) if not check.ok)
    iris.refuses = lambda _: None
    with InProcess(settings, today=TODAY) as site:
        eventually(lambda: site.http("reader").get("/ready").status_code == 200)
        for _ in range(110):
            iris.put({"resourceType": "Basic", "code": iris.all("Basic")[0]["code"]}, at=1e9)
        iris.fail("stale-query", path="queryId")
        assert site.http("auditor").get("/fhir/Basic?_count=5").status_code == 200
        assert iris.faults_spent()
