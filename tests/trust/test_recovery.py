"""The moments that a random kill seldom hits, and data that must not be mixed."""

import shutil

import pytest

from overread.domain.errors import BadInput, Conflict
from overread.ledger.verification import verify_ledger
from overread.service import due_tasks
from overread.service.bundles import reviewing_bundles
from overread.service.requests import ImageRequests
from tests.support.hl7 import message, msh, orm, pid, segment
from tests.support.hospital import (
    ALENA,
    CHEST_IN_LIPOV,
    TODAY,
    act,
    bundle,
    missing_ct,
    order,
    outside,
    patient,
    report,
    service_in,
    settings_in,
    study,
)
from tests.support.intake import Feed
from tests.support.serving import InProcess, eventually


def tasks(service):
    return [task["status"] for task in service.store.search("Task", {})]


def test_a_task_that_a_crash_cut_off_is_written_after_the_restart(tmp_path):
    with service_in(tmp_path) as service, pytest.MonkeyPatch.context() as crash:
        case = missing_ct(service)
        crash.setattr(ImageRequests, "reconcile", lambda *_: None)
        service.actions.request_images(act(case), outside(case), "Prosíme o snímky.")
        assert tasks(service) == []
    with InProcess(settings_in(tmp_path, poll=False)) as site:
        assert eventually(lambda: tasks(site.service)) == ["requested"]


def test_a_task_that_a_slow_writer_set_back_is_put_right(service, monkeypatch):
    case = missing_ct(service)
    asked = service.actions.request_images(act(case), outside(case), "Prosíme o snímky.")
    service.actions.settle(act(asked, "A courier brought it."), "missing", outside(case), "received")
    service.requests.reconcile(asked)
    assert tasks(service) == ["requested"]
    later = due_tasks.time.time() + 60
    monkeypatch.setattr(due_tasks.time, "time", lambda: later)
    service.requests.write_due_tasks()
    assert (tasks(service), service.case_records.due_tasks.cases()) == (["completed"], [])


def test_a_task_is_put_right_though_the_writer_that_set_it_back_died(tmp_path):
    with service_in(tmp_path) as service, pytest.MonkeyPatch.context() as crash:
        case = missing_ct(service)
        asked = service.actions.request_images(act(case), outside(case), "Prosíme o snímky.")
        service.actions.settle(act(asked, "A courier brought it."), "missing", outside(case), "received")
        with service.database.write() as connection:
            connection.exec_driver_sql(
                "UPDATE due_tasks SET due = due + 900"
            )  # the newer writer has been confirmed
        crash.setattr(service.case_records, "tasks_written", lambda _case: None)
        service.requests.reconcile(asked)
        assert tasks(service) == ["requested"]
    with InProcess(settings_in(tmp_path, poll=False), today=TODAY) as site:
        eventually(lambda: tasks(site.service) == ["completed"])


@pytest.mark.parametrize("again", ["by HL7", "by FHIR", "not at all"])
def test_a_database_from_before_a_case_was_opened_gets_it_from_the_store(tmp_path, again):
    database = tmp_path / "data" / "overread.sqlite"
    with service_in(tmp_path) as service:
        feed = Feed(service)
        feed.load(patient(), report("d1", CHEST_IN_LIPOV))
        feed.send(orm("cancelled"), orm("moved"))
    shutil.copy(database, tmp_path / "backup")
    with service_in(tmp_path) as service:
        feed = Feed(service)
        feed.send(orm("cancelled", control="CA"), orm("moved", control="XO", when="20990401"), orm("new"))
        case = service.case_records.load(feed.rows()[-1].id)
        service.actions.decide(act(case), outside(case), "not-relevant")
        before = [(row.id, row.order, row.state, row.day) for row in feed.rows()]
    shutil.copy(tmp_path / "backup", database)
    with service_in(tmp_path) as service:
        feed = Feed(service)
        if again == "by HL7":
            feed.send(orm("new"))
        elif again == "by FHIR":
            feed.load(order(day="2099-03-10", identifier=[{"value": "new"}]))
            feed.poll()
        else:
            service.backup_recovery.ensure()
        assert [(row.id, row.order, row.state, row.day) for row in feed.rows()] == before
        assert [state for _, _, state, _ in before] == ["cancelled", "flagged", "cleared"]
        service.actions.take(act(service.case_records.load(case.id)))
        verified = verify_ledger(service.ledger)
        assert (verified.cases, verified.damage) == (3, [])


SOMEBODY_ELSE = {
    "name": [{"family": "Vzorový", "given": ["Bedřich"]}],
    "birthDate": "1950-01-02",
    "identifier": [{"system": "urn:oid:2.999.1.1", "value": "other"}],
}


def second_review(folder, *resources):
    first = bundle(patient(), order(), study("s1", "CT hrudníku", "2025-03-04"))
    with reviewing_bundles(settings_in(folder)) as review:
        assert next(review(first, "first.json")).priors
        (outcome,) = review(bundle(*resources), "second.json")
    return outcome


@pytest.mark.parametrize("shared", [None, *SOMEBODY_ELSE])
def test_another_person_under_the_same_id_is_refused(tmp_path, shared):
    other = patient(**{name: value for name, value in SOMEBODY_ELSE.items() if name != shared})
    refusal = second_review(tmp_path, other, order(id="t2"))
    assert isinstance(refusal, BadInput)
    assert "second.json: Patient/p1 is already in the store as somebody else" in str(refusal)
    with service_in(tmp_path) as service:
        assert service.store.read("Patient/p1")["meta"]["versionId"] == "1"
        assert service.store.read("ServiceRequest/t2") is None


@pytest.mark.parametrize("corrected", SOMEBODY_ELSE)
def test_a_correction_is_the_same_person(tmp_path, corrected):
    assert second_review(tmp_path, patient(**{corrected: SOMEBODY_ELSE[corrected]}), order(id="t2")).priors


def test_a_bundle_cannot_take_another_patients_study_unless_the_two_were_merged(tmp_path):
    theirs = order(id="t2", subject="p2"), study("s1", "CT hrudníku", "2025-03-04", "p2")
    refusal = second_review(tmp_path / "a", patient("p2"), *theirs)
    assert "ImagingStudy/s1 is already in the data folder as that of Patient/p1" in str(refusal)
    merged = patient("p2", link=[{"type": "replaces", "other": {"reference": "Patient/p1"}}])
    assert second_review(tmp_path / "b", merged, *theirs).priors


def numbered(control, placer, filler, name="p1"):
    obr = control != "CA" and segment("OBR", f1="1", f4="X1^CT hrudníku")
    return message(msh(), name and pid(name), f"ORC|{control}|{placer}|{filler}", obr)


def test_a_cancellation_that_carries_only_the_filler_number(service):
    feed = Feed(service)
    feed.load(patient(), patient("p2"))
    feed.send(numbered("NW", "A", "F1"), numbered("NW", "B", "F1", "p2"), numbered("NW", "C", "F2"))
    feed.send(numbered("CA", "", "F1", None), numbered("CA", "", "f2"), numbered("CA", "", "F2", "p2"))
    assert "cancelled" not in dict(feed.states()).values()
    assert "fits several cases" in feed.inbox.problems()[0].cause
    feed.send(numbered("CA", "", "F1", "p2"), numbered("CA", "", "F2", None))
    assert [order for order, state in feed.states() if state == "cancelled"] == ["B", "C"]


def test_a_failed_change_cannot_be_retried_over_a_newer_one_and_a_look_at_it_is_audited(service):
    feed = Feed(service)
    feed.load(patient(), patient("p2"))
    feed.send(orm(), orm(patient="p2"), orm(control="XO", patient=None, when="20990401"))
    (failed,) = feed.inbox.problems()
    feed.send(orm(control="XX", when="20990501"))
    with pytest.raises(Conflict, match="a newer message"):
        feed.inbox.retry_event(failed.id)
    assert b"2099-04-01" in feed.inbox.content(failed.id, ALENA)
    (look,) = service.store.search("AuditEvent", {})
    assert (look["agent"][0]["name"], look["entity"][0]["detail"][0]["valueString"]) == (
        ALENA.name,
        str(failed.id),
    )
