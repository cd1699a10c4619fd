"""What a second review costs, and what it writes."""

import pytest

from overread.domain.chart import Trigger
from overread.service.worklist import Filter
from overread.store.patients import read_patient
from tests.support.hospital import (
    CHEST_IN_LIPOV,
    act,
    missing_ct,
    open_case,
    order,
    outside,
    patient,
    report,
    service_in,
    study,
)
from tests.support.model_server import ModelServer, Say
from tests.support.scripted_priors import like_the_built_in_judge


def kinds(case, since=None):
    return [
        entry.record.body.kind for entry in case.chain.entries[len(since.chain.entries) if since else 0 :]
    ]


def test_an_unchanged_case_calls_no_judge_and_writes_nothing(service):
    case = missing_ct(service)
    assert kinds(case) == ["priors-review"]
    assert {entry.record.tags for entry in case.chain.entries} == {("llm-cache",)}
    again = service.review(case.id)
    assert (again.cached, again.case.head) == (True, case.head)


@pytest.fixture
def model():
    with ModelServer(like_the_built_in_judge) as server:
        yield server


@pytest.fixture
def with_model(tmp_path, model):
    with service_in(tmp_path, **model.settings()) as service:
        yield service


def test_a_model_reads_all_new_reports_in_one_request_and_each_of_them_once(with_model, model):
    more = [report(f"n{n}", f"Kontrola {n}, CT plic 3.{n}.2025 v Bukově.") for n in range(1, 9)]
    case = open_case(with_model, order(), patient(), report("d1", CHEST_IN_LIPOV), *more)
    assert (len(case.active.priors.priors), len(model.requests)) == (9, 4)
    with_model.store.load([report("d2", "Bez obtíží.")])
    assert kinds(with_model.review(case.id).case, since=case) == ["mentions", "priors-review"]
    assert "Bez obtíží." in model.requests[4].user
    assert "Kontrola 1" not in model.requests[4].user


def test_another_order_of_the_patient_reuses_the_mentions_and_another_patient_does_not(with_model):
    missing_ct(with_model)
    second = open_case(with_model, order("PET/CT trupu", id="t2"))
    assert kinds(second) == ["priors-review"]
    assert [trace.task for trace in with_model.case_records.traces_behind(second)] == ["mentions", "place"]
    text = "CT hrudníku 1.2.2025 v Lipově."
    other = open_case(
        with_model, order(id="t3", subject="p2"), patient("p2"), report("d9", text, subject="p2")
    )
    assert kinds(other) == ["mentions", "place", "priors-review"]


def test_a_look_into_the_cache_reads_no_other_patients_records(with_model, monkeypatch):
    service = with_model
    missing_ct(service)
    search, read = service.store.search, []

    def noting(kind, query):
        read.extend(found := list(search(kind, query)))
        return iter(found)

    monkeypatch.setattr(service.store, "search", noting)
    same_place = report("d9", "CT hrudníku 1.2.2025 v Lipově.", subject="p2")
    assert open_case(service, order(id="t3", subject="p2"), patient("p2"), same_place).row.missing
    assert [one for one in read if one["subject"]["reference"] == "Patient/p1"] == []


def test_a_decision_does_not_change_the_key(service):
    case = missing_ct(service)
    service.actions.decide(act(case), outside(case), "not-relevant")
    again = service.review(case.id)
    assert (again.cached, again.case.row.state) == (True, "cleared")


def test_a_hit_on_an_older_review_appends_a_pointer(service):
    case = missing_ct(service)
    service.store.load([study("s2", "CT hrudníku", "2025-09-12")])
    changed = service.review(case.id).case
    service.store.load([study("s2", "CT hrudníku", "2025-09-12", status="entered-in-error")])
    back = service.review(case.id)
    assert (changed.row.state, back.case.row.state, back.cached) == ("cleared", "flagged", True)
    assert kinds(back.case, since=changed) == ["pointer"]


@pytest.mark.parametrize("change", [{"policy": "comparison"}, {"language": "cs"}, {"repeat_days": 400}])
def test_other_rules_miss_the_cache(service, tmp_path, change):
    case = missing_ct(service)
    with service_in(tmp_path, **change) as other:
        assert not other.review(case.id).cached


def test_a_new_guideline_misses_the_cache(service):
    case = missing_ct(service)
    service.library.guidelines.add_sample()
    assert not service.review(case.id).cached


def test_a_fallback_is_kept_for_audit_and_never_reused(tmp_path, closed_port):
    away = {"model": "openai-compatible:absent", "model_url": f"http://127.0.0.1:{closed_port}/v1"}
    with service_in(tmp_path, **away) as service:
        case = missing_ct(service)
        assert {entry.record.tags for entry in case.chain.entries} == {("llm-fallback",)}
        again = service.review(case.id)
    assert (case.row.state, again.cached, again.judge_away) == ("escalated", False, True)
    assert again.case.head == case.head


def test_provenance_names_the_versions_read(service):
    missing_ct(service)
    (provenance,) = service.store.search("Provenance", {})
    assert "DocumentReference/d1/_history/1" in [
        entity["what"]["reference"] for entity in provenance["entity"]
    ]
    assert len(provenance["target"]) == 1


def test_one_order_by_two_routes_is_one_case_and_another_patients_is_not(service):
    number = {"identifier": [{"value": "Z-1"}]}
    case = open_case(service, order(**number), patient(), patient("p2"))
    by_hl7 = Trigger(kind="exam", order="Z-1", description="CT hrudníku", date="2026-03-12")
    same = service.priors.open(read_patient(service.store, "Patient/p1"), by_hl7)
    other = service.priors.open(read_patient(service.store, "Patient/p2"), by_hl7)
    assert (same.id, same.reference, same.day, same.progress.due) == (
        case.id,
        "ServiceRequest/t1",
        "2026-03-12",
        "now",
    )
    assert other.id != case.id


def test_a_cancelled_order_can_come_back(service):
    case = missing_ct(service)
    assert open_case(service, order(status="revoked")).row.state == "cancelled"
    back = open_case(service, order())
    assert (back.row.state, kinds(back, since=case)) == ("flagged", ["cancellation", "pointer"])


def test_an_order_moved_to_another_patient_leaves_the_first(service):
    first = missing_ct(service)
    second = open_case(service, order(subject="p2"), patient("p2"))
    assert {row.id: row.state for row in service.worklist.all(Filter())} == {
        first.id: "cancelled",
        second.id: "escalated",
    }


def test_a_request_made_during_a_review_is_not_lost(service):
    case = service.case_records.load(service.case_records.request_review(missing_ct(service).id).id)
    service.case_records.request_review(case.id)
    assert service.priors.review(case).case.row.progress.due


def test_a_model_s_failure_is_said_once_and_in_the_reader_s_language(tmp_path):
    reports = [report(f"d{n}", f"Kontrola {n}.") for n in range(3)]
    with (
        ModelServer(lambda _: Say("Nevím.")) as model,
        service_in(tmp_path, language="cs", **model.settings()) as service,
    ):
        case = open_case(service, order(), patient(), study("s1", "CT hrudníku", "2025-03-04"), *reports)
    reason, (prior,) = case.active.standing.reason, case.active.priors.priors
    assert (reason.cs.count("model nedal použitelnou odpověď"), reason.en.count("no usable answer")) == (1, 1)
    assert "the " not in " ".join([reason.cs, prior.verdict.reason, *prior.verdict.steps])
