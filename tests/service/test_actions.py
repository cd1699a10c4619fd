"""The Collector's actions, against the record rules."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from overread.domain.actions import Author
from overread.domain.errors import BadInput, Conflict, NotFound
from overread.domain.priors import AddedPrior
from overread.store.patients import read_patient
from tests.support.hospital import (
    BORIS,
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


def test_a_decision_wins_names_its_author_and_can_be_withdrawn(service):
    case = missing_ct(service)
    prior = outside(case)
    case = service.actions.decide(act(case, "Nepotřebujeme <b>"), prior, "not-relevant")
    record = case.chain.entries[-1].record
    assert (record.tags, record.author.name, record.note) == (
        ("llm-override",),
        "collector-a",
        "Nepotřebujeme <b>",
    )
    assert (record.state, service.worklist.get(case.id).state) == ("cleared", "cleared")
    assert not case.active.standing.backed_by_checks
    case = service.actions.rejudge(act(case, "Je to hrudník."), prior)
    assert (case.prior(prior).label, case.prior(prior).given_by) == ("not-relevant", "collector")
    case = service.actions.decide(act(case), prior, None)
    assert (case.prior(prior).given_by, case.row.state) == ("re-judge", "flagged")
    events = service.store.search("AuditEvent", {"patient": "Patient/p1"})
    assert sorted(event["subtype"][0]["code"] for event in events) == ["decision", "decision", "re-judge"]


def test_of_two_collectors_with_the_same_view_exactly_one_writes(service):
    case = missing_ct(service)

    def decide(number):
        try:
            return service.actions.decide(act(case, who=Author(name=f"c{number}")), outside(case), "relevant")
        except Conflict:
            return None

    with ThreadPoolExecutor(6) as pool:
        assert sum(map(bool, pool.map(decide, range(6)))) == 1
    after = service.case_records.load(case.id)
    assert (len(after.chain.entries), after.chain.damage) == (len(case.chain.entries) + 1, ())


def test_a_decision_made_during_a_review_is_kept(service):
    stale = missing_ct(service)
    service.actions.decide(act(stale), outside(stale), "not-relevant")
    service.store.load([study("s7", "RTG kolene", "2020-01-01")])
    case = service.priors.review(stale).case
    assert [entry.record.body.kind for entry in case.chain.entries[1:]] == ["decision", "priors-review"]
    assert case.row.state == "cleared"


def test_a_decision_follows_a_mention_into_its_study(service):
    case = open_case(service, order(), patient(), report("d1", "RTG kolene 12.9.2025 v Lipově."))
    service.actions.decide(act(case), outside(case), "relevant")
    service.store.load([study("s2", "RTG kolene", "2025-09-12")])
    (prior,) = service.review(case.id).case.active.priors.priors
    assert (prior.candidate.study, prior.label, prior.given_by) == (
        "ImagingStudy/s2",
        "relevant",
        "collector",
    )


def test_a_decision_follows_the_patient_through_a_merge(service):
    case = missing_ct(service)
    service.actions.decide(act(case), outside(case), "not-relevant")
    service.store.load(
        [patient("new"), patient(link=[{"type": "replaced-by", "other": {"reference": "Patient/new"}}])]
    )
    case = service.review(case.id).case
    assert (service.worklist.get(case.id).patient, case.row.state) == ("Patient/new", "cleared")


def test_new_evidence_against_a_dismissal_goes_to_a_person(service):
    case = missing_ct(service)
    prior = outside(case)
    service.actions.decide(act(case), prior, "not-relevant")
    service.store.load([report("d2", "Nutno srovnat s CT hrudníku z 12.9.2025.", day="2026-02-20")])
    case = service.review(case.id).case
    assert (case.prior(prior).label, case.row.state) == ("not-relevant", "escalated")
    assert service.actions.decide(act(case), prior, "not-relevant").row.state == "cleared"


def test_a_rejudge_has_its_own_trace_and_the_first_verdict_can_be_restored(service):
    case = missing_ct(service)
    prior = outside(case)
    case = service.actions.rejudge(act(case, "Ve skutečnosti šlo o CT kolene."), prior)
    assert (case.prior(prior).label, case.row.state) == ("not-relevant", "cleared")
    assert [trace.task for trace in case.chain.entries[-1].traces()] == ["re-judge"]
    first, _ = case.past_verdicts(prior)
    case = service.actions.restore(act(case), prior, first.record)
    assert (case.prior(prior).verdict, case.prior(prior).given_by, case.row.state) == (
        first.verdict,
        "restore",
        "flagged",
    )
    assert case.active.priors.verdict_records[prior] == first.record


def test_a_statement_adds_its_imaging_lines_and_keeps_no_others(service):
    case = open_case(service, order(), patient())
    table = "Datum;Poskytovatel;Výkon\n3. 6. 2025;Nemocnice Bukov;CT hrudníku\n4. 6. 2025;Ordinace;Terapie\n"
    case = service.actions.add_statement(act(case), table.encode("windows-1250"), "výpis.csv")
    assert (case.row.progress.due, len(case.active.amendments.claims)) == ("now", 1)
    (prior,) = service.review(case.id).case.row.missing
    assert prior.facility == "T_BUKOV"


def test_an_added_prior_is_judged_and_its_facility_can_be_corrected(service):
    case = open_case(service, order(), patient())
    service.actions.add_prior(act(case), AddedPrior(description="CT hrudníku", date="2025-05"))
    case = service.review(case.id).case
    prior = outside(case)
    assert case.prior(prior).candidate.availability == "place-unknown"
    service.actions.correct_facility(act(case), prior, "T_BUKOV")
    corrected = service.review(case.id).case.prior(prior).candidate
    assert (corrected.facility, corrected.availability) == ("T_BUKOV", "missing")


@pytest.mark.parametrize("outcome", ["received", "unobtainable"])
def test_a_settled_prior_no_longer_counts_until_reopened(service, outcome):
    case = missing_ct(service)
    case = service.actions.settle(act(case, "Telefonicky."), "missing", outside(case), outcome)
    assert (case.row.state, case.row.missing) == ("cleared", ())
    service.actions.settle(act(case, "Omyl."), "missing", outside(case), "reopened")
    assert service.review(case.id).case.row.state == "flagged"


def test_same_as_merges_the_prior_into_our_study(service):
    case = missing_ct(service)
    service.actions.settle(act(case, "Chybné datum."), "missing", outside(case), "same-as", "ImagingStudy/s1")
    case = service.review(case.id).case
    (prior,) = case.active.priors.priors
    assert ([source.kind for source in prior.candidate.sources], case.row.state) == (
        ["study", "mention"],
        "cleared",
    )


def test_a_repeat_and_a_scan_are_acknowledged_one_by_one(service):
    scan = report("scan", b"\x89PNG", content_type="image/png")
    case = open_case(service, order(), patient(), study("s1", "CT hrudníku", "2026-02-20"), scan)
    states = [case.row.state]
    for item in case.active.standing.open:
        case = service.actions.settle(act(case, "Víme."), item.kind, item.subject, "acknowledged")
        states.append(case.row.state)
    assert states == ["flagged", "escalated", "cleared"]


def test_a_request_is_a_task_that_completes_when_the_study_arrives(service):
    case = missing_ct(service)
    prepared = service.requests.prepare(
        case, case.prior(outside(case)), read_patient(service.store, "Patient/p1")
    )
    assert prepared.facility.email == "rdg@lipov.example.org"
    assert "Zkušební" in prepared.text
    assert "Zkušební" not in prepared.subject
    case = service.actions.request_images(act(case), outside(case), prepared.text)
    assert [task["status"] for task in service.store.search("Task", {})] == ["requested"]
    assert (case.row.state, case.row.missing[0].requested) == ("flagged", True)
    service.store.load([study("s2", "CT hrudníku", "2025-09-12")])
    assert service.review(case.id).case.row.state == "cleared"
    (task,) = service.store.search("Task", {})
    assert (task["status"], task["output"][0]["valueReference"]) == (
        "completed",
        {"reference": "ImagingStudy/s2"},
    )


def test_a_slow_writer_does_not_leave_a_cancelled_order_s_task_open(service, monkeypatch):
    case = missing_ct(service)
    before = service.actions.request_images(act(case), outside(case), "Prosíme o snímky.")
    after = service.case_records.cancel(case.id)
    update = service.store.update_task

    def overtaken(task):
        monkeypatch.setattr(service.store, "update_task", update)
        update(task)
        service.requests.reconcile(before)

    monkeypatch.setattr(service.store, "update_task", overtaken)
    service.requests.reconcile(after)
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    service.requests.write_due_tasks()
    assert [task["status"] for task in service.store.search("Task", {})] == ["cancelled"]
    assert service.case_records.due_tasks.cases() == []


def test_colleagues_see_who_has_the_case(service):
    case = service.actions.take(act(missing_ct(service), who=BORIS))
    assert service.worklist.get(case.id).assignee == "collector-b"
    assert service.actions.take(act(case), taken=False).row.assignee is None


def test_a_case_closes_after_its_exam(service, tmp_path):
    case = missing_ct(service)
    with (
        service_in(tmp_path, today=case.row.last_day + timedelta(days=15)) as later,
        pytest.raises(BadInput, match="closed"),
    ):
        later.actions.decide(act(case), outside(case), "relevant")


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (lambda do, case: do.decide(act(case), "nope", "relevant"), NotFound, "no such prior"),
        (lambda do, case: do.decide(act(case), outside(case), None), BadInput, "no decision"),
        (lambda do, case: do.decide(act(case, "x" * 10_001), outside(case), "relevant"), BadInput, "limit"),
        (lambda do, case: do.rejudge(act(case), outside(case)), BadInput, "needs a note"),
        (
            lambda do, case: do.restore(act(case), outside(case), "0" * 64),
            NotFound,
            "no verdict",
        ),
        (
            lambda do, case: do.settle(act(case), "missing", outside(case), "received"),
            BadInput,
            "needs a reason",
        ),
        (
            lambda do, case: do.settle(act(case, "x"), "repeat", outside(case), "acknowledged"),
            NotFound,
            "open item",
        ),
        (
            lambda do, case: do.settle(act(case, "x"), "missing", outside(case), "same-as", "ImagingStudy/x"),
            BadInput,
            "PACS",
        ),
        (lambda do, case: do.correct_facility(act(case), outside(case), "T_NOWHERE"), BadInput, "directory"),
        (
            lambda do, case: do.add_prior(act(case), AddedPrior(description="CT", date="2027")),
            BadInput,
            "later",
        ),
        (lambda do, case: do.add_statement(act(case), b"nothing", "a.csv"), BadInput, "a.csv"),
        (lambda do, case: do.rule(act(case), "document", "defect"), NotFound, "no such finding"),
    ],
)
def test_a_refused_action_says_why_and_writes_nothing(service, attempt, error, words):
    case = missing_ct(service)
    with pytest.raises(error, match=words):
        attempt(service.actions, case)
    assert service.case_records.load(case.id).head == case.head
