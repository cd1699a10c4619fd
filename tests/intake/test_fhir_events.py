"""Notifications and polling."""

import json
import time

import pytest

from overread.domain.errors import BadInput
from overread.intake.notifications import notify
from tests.support.hl7 import orm
from tests.support.hospital import CHEST_IN_LIPOV, TODAY, bundle, order, report, service_in, study
from tests.support.intake import Feed, quiet


def hook(feed, payload, about=None):
    notify(feed.inbox, json.dumps(payload).encode() if payload else b"", "test", about)
    feed.work()


def board(*patients, status="current"):
    entries = [{"item": {"reference": f"Patient/{one}"}} for one in patients]
    fields = {"status": status, "mode": "working", "title": "Tumor board", "date": "2026-03-12"}
    return {"resourceType": "List", "id": "l1", "entry": entries} | fields


def test_the_store_wins_over_a_payload(feed):
    feed.load(order("CT hrudníku"))
    hook(feed, order("MR mozku", subject="p2"), "ServiceRequest/t1")
    assert (feed.row().title, feed.row().patient) == ("CT hrudníku", "Patient/p1")


def test_an_order_that_only_its_payload_tells_of(feed):
    hook(feed, bundle(order()))
    assert feed.row().state == "cleared"
    hook(feed, order(status="revoked"))
    assert feed.row().state == "cancelled"


def test_a_notice_may_come_before_its_resource(feed):
    hook(feed, None, "ServiceRequest/t1")
    assert feed.inbox.depth()["waiting"] == 1
    feed.load(order())
    feed.later()
    assert feed.row().state == "cleared"


def test_a_notice_without_a_payload_asks_for_a_poll(feed):
    hook(feed, None)
    assert feed.inbox.poll_wanted.is_set()


@pytest.mark.parametrize("payload", [[1], {"id": "x"}, {"resourceType": "ServiceRequest"}, order(id="../x")])
def test_a_bad_notification_is_refused_and_kept(feed, payload):
    with pytest.raises(BadInput):
        hook(feed, payload)
    assert feed.inbox.problems()[0].state == "refused"


def test_hearing_an_order_again_does_not_undo_its_hl7_cancellation(feed):
    feed.load(order(identifier=[{"value": "O1"}]))
    hook(feed, None, "ServiceRequest/t1")
    feed.send(orm(control="CA"))
    feed.poll()
    assert feed.row().state == "cancelled"


def test_an_order_waits_for_its_patient(feed):
    feed.load(order(subject="late"))
    feed.poll()
    waiting = feed.row()
    assert waiting.state == "waiting"
    feed.load(*quiet("late"))
    feed.poll()
    assert (feed.row().id, feed.row().state) == (waiting.id, "cleared")


def test_a_missing_study_that_arrives_clears_its_case(feed):
    feed.load(
        order(), order("RTG hrudníku", id="x"), order("Krevní obraz", id="y"), report("d1", CHEST_IN_LIPOV)
    )
    feed.poll()
    assert (feed.row().state, len(feed.inbox.events())) == ("flagged", 1)
    feed.load(study("s1", "CT hrudníku", "2025-09-12"))
    feed.poll()
    assert feed.row().state == "cleared"


def test_a_patient_dropped_from_a_list_is_cancelled(feed):
    for listed, states in [
        (("p1", "p2"), ["cleared", "cleared"]),
        (("p2",), ["cancelled", "cleared"]),
        (("p1", "p2"), ["cleared", "cleared"]),
        ((), ["cancelled", "cancelled"]),
    ]:
        feed.load(board(*listed))
        feed.poll()
        assert [row.state for row in feed.rows()] == states


@pytest.mark.parametrize(
    "item",
    [
        {"reference": "Patient/p3"},
        {"type": "Patient", "identifier": {"system": "urn:oid:2.999.1.1", "value": "N-p3"}},
        {"identifier": {"system": "urn:oid:2.999.1.1", "value": "N-p3"}},
        {"reference": "Condition/c3"},
    ],
)
def test_a_member_whom_the_store_lacks_waits_and_holds_up_no_other(feed, item):
    listed = board("p1")
    feed.load(listed | {"entry": [{"item": item}, *listed["entry"]]})
    feed.poll()
    assert {row.patient: row.state for row in feed.rows()} == {"Patient/p1": "cleared", None: "waiting"}
    cases = {row.id for row in feed.rows()}
    condition = {"resourceType": "Condition", "id": "c3", "subject": {"reference": "Patient/p3"}}
    feed.load(*quiet("p3"), condition)
    feed.poll()
    assert {row.patient: row.state for row in feed.rows()} == {
        "Patient/p1": "cleared",
        "Patient/p3": "cleared",
    }
    assert {row.id for row in feed.rows()} == cases


def test_only_an_ai_written_document_gets_a_case(feed):
    feed.load(
        report("d1", "Bez obtíží."), report("d2", "Bez obtíží.", meta={"security": [{"code": "AIAST"}]})
    )
    feed.poll()
    assert (feed.row().kind, feed.row().reference) == ("document", "DocumentReference/d2")
    assert feed.row().standing is not None


def test_polling_repeats_no_work_even_after_a_restart(feed):
    feed.load(order(), report("d1", CHEST_IN_LIPOV))
    feed.poll()
    before = feed.row(), feed.inbox.events()
    feed.poll()
    Feed(feed.service).poll()
    assert (feed.row(), feed.inbox.events()) == before


def test_a_first_start_on_a_hospitals_server_takes_only_what_is_ahead(iris, tmp_path):
    undated = {name: value for name, value in order(id="undated").items() if name != "occurrenceDateTime"}
    for resource in (
        order(id="old", day="2019-05-01"),
        order(id="ahead"),
        undated | {"authoredOn": str(TODAY)},
    ):
        iris.put(resource)
    time.sleep(1)  # the server stamps whole seconds
    with service_in(tmp_path, **iris.settings) as service:
        feed = Feed(service)
        iris.put(order(id="news", day="2026-02-25"))
        iris.put(order(id="imported", day="2019-05-01"))
        feed.poll()
        feed.poll()
        assert {row.reference.partition("/")[2] for row in feed.rows()} == {"ahead", "undated", "news"}
        iris.put(order(id="late", day="2026-03-01"))
        feed.poll()
        assert len(feed.rows()) == 4


def test_the_cursor_moves_on_without_losing_a_write_of_the_same_second(iris, tmp_path):
    with service_in(tmp_path, poll_overlap_seconds=2, **iris.settings) as service:
        feed = Feed(service)
        for number in range(8):
            iris.put(order(id=f"o{number}"))
            feed.poll()
            time.sleep(0.3)
        assert len(feed.rows()) == len(feed.inbox.events()) == 8


def test_a_review_waits_while_the_store_is_away(iris, tmp_path):
    with service_in(tmp_path, fhir_retries=0, **iris.settings) as service:
        feed = Feed(service)
        feed.send(orm())
        with iris.away():
            service.case_records.request_review(feed.row().id)
            feed.work()
            assert feed.row().state == "waiting"
        feed.later()
        assert feed.row().state == "escalated"  # reviewed, with nothing to read
