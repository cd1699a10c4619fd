"""Every acknowledged order has one case, whatever comes in which order."""

import pytest
import sqlalchemy as sa

from overread.domain.errors import BadInput, Unavailable
from overread.jobs.problems import forget_patient
from overread.service.erasing import erase
from overread.service.worklist import Filter
from tests.support.hl7 import a40, message, msh, orm, pid, segment, siu
from tests.support.hospital import (
    ALENA,
    CHEST_IN_LIPOV,
    act,
    order,
    outside,
    patient,
    report,
    service_in,
)
from tests.support.intake import Feed, quiet

pytestmark = pytest.mark.usefixtures("beside_a_server")


def announcement(number):
    return message(msh("MDM^T01"), pid(), segment("TXA", f2="DS", f12=number))


def test_an_order_is_on_the_worklist_before_its_ack(feed):
    assert feed.receive(orm()).code == "AA"
    shown = feed.row()
    assert (shown.state, shown.patient, shown.patient_name) == ("queued", None, "Květoslava Zkušební")
    feed.work()
    assert (feed.row().id, feed.row().state) == (shown.id, "cleared")


def test_a_resend_does_not_undo_a_cancellation(feed):
    new = orm()
    feed.send(new, orm(control="CA"), new.replace("20260302081500", "20260302090000"))
    assert feed.states() == [("O1", "cancelled")]


def test_a_control_id_used_again_loses_nothing(feed):
    feed.send(*(message(msh(control="1"), *orm(number).split("\r")[1:]) for number in "AB"))
    assert feed.states() == [("A", "cleared"), ("B", "cleared")]


@pytest.mark.parametrize("who", ["p1", "late"])
@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(
    ("then", "title", "state"),
    [
        ([{"control": "XO", "exam": "MR mozku"}], "MR mozku", "cleared"),
        ([{"control": "XO", "exam": "MR mozku", "patient": None}], "MR mozku", "cleared"),
        ([{"control": "XO", "exam": "RTG hrudníku"}], "CT hrudníku", "cancelled"),
        ([{"control": "CA", "exam": None, "patient": None}], "CT hrudníku", "cancelled"),
        ([{"control": "DC"}, {"control": "HD"}], "CT hrudníku", "cancelled"),
        ([{"control": "CA"}, {"control": "NW", "exam": "CT břicha"}], "CT břicha", "cleared"),
    ],
)
def test_changes_apply_in_the_order_received(feed, who, at_once, then, title, state):
    messages = [orm(patient=who), *(orm(**{"patient": who} | change) for change in then)]
    for batch in [messages] if at_once else [[one] for one in messages]:
        feed.send(*batch)
    if who == "late":
        assert (feed.row().title, feed.row().state) == (title, state.replace("cleared", "waiting"))
        feed.load(*quiet("late"))
        feed.poll()
    feed.later()
    assert (feed.row().title, feed.row().state, feed.row().patient) == (title, state, f"Patient/{who}")
    assert {event.state for event in feed.inbox.events()} == {"done"}


@pytest.mark.parametrize(
    ("orc", "result", "state"),
    [("SC|O1|||CA", "", "cancelled"), ("SC|O1", "X", "cancelled"), ("SC|O1|||CM", "F", "cleared")],
)
def test_a_status_change(feed, orc, result, state):
    feed.send(orm(), message(msh(), pid(), f"ORC|{orc}", segment("OBR", f25=result)))
    assert feed.states() == [("O1", state)]


def test_cancelling_an_order_that_we_never_had_gives_no_case(feed):
    feed.send(orm(control="CA"), orm(control="CA", patient="nobody"), siu("S15"))
    assert feed.rows() == []


def test_a_bare_number_that_fits_two_patients_cancels_neither(feed):
    feed.send(orm(), orm(patient="p2"), orm(control="CA", patient=None))
    assert feed.states() == [("O1", "cleared")] * 2
    assert "several patients" in feed.inbox.problems()[0].cause


@pytest.mark.parametrize("hl7_first", [True, False])
def test_one_order_by_two_routes_is_one_case(feed, hl7_first):
    steps = [lambda: feed.send(orm()), feed.poll]
    feed.load(order(identifier=[{"value": "O1"}]))
    for step in steps if hl7_first else reversed(steps):
        step()
    assert (feed.row().order, feed.row().reference, feed.row().state) == (
        "O1",
        "ServiceRequest/t1",
        "cleared",
    )


def test_a_store_that_lags_does_not_reopen_a_cancelled_order(feed):
    feed.send(orm(), orm(control="CA"))
    feed.load(order(identifier=[{"value": "O1"}]))
    feed.poll()
    assert feed.states() == [("O1", "cancelled")]


@pytest.mark.parametrize(
    "numbers", ["N-p1", "N-p1^^^NIS", "N-p1^^^NIS&2.999.9&ISO", "other^^^&2.999.1.1&ISO"]
)
def test_neither_a_name_nor_a_bare_value_matches(feed, numbers):
    feed.send(orm().replace(pid(), pid(numbers=numbers)))
    assert (feed.row().state, feed.row().patient) == ("waiting", None)


def test_mapping_an_authority_frees_the_orders_that_wait(feed, tmp_path):
    feed.send(orm().replace(pid(), pid(numbers="N-p1^^^NIS")))
    assert "hl7_authorities" in feed.row().cause
    with service_in(tmp_path, hl7_authorities={"NIS": "urn:oid:2.999.1.1"}) as mended:
        Feed(mended).later()
    assert (feed.row().state, feed.row().patient) == ("cleared", "Patient/p1")


def test_an_ambiguous_patient_fails_and_can_be_retried(feed):
    feed.load(patient("twin", identifier=patient("p1")["identifier"]))
    feed.send(orm())
    assert feed.row().state == "failed"
    assert "Patient/p1, Patient/twin" in feed.row().cause
    assert feed.inbox.problems()[0].cases == (feed.row().id,)
    feed.inbox.retry_case(feed.row().id, ALENA)
    feed.work()
    assert feed.row().state == "failed"
    feed.load(patient("twin"))
    feed.inbox.retry_case(feed.row().id, ALENA)
    feed.work()
    assert (feed.row().state, feed.inbox.problems()) == ("cleared", [])
    assert len(list(feed.service.store.search("AuditEvent", {"subtype": "retry"}))) == 2


def test_a_board_with_a_patient_who_is_late(feed):
    feed.send(siu(patients=("p1", "late", "p2")), siu("S13", patients=(), name="", when="209904011500"))
    assert [(row.state, row.day) for row in feed.rows()] == [
        (state, "2099-04-01") for state in ("waiting", "cleared", "cleared")
    ]
    feed.send(siu("S26", patients=["p2"]))
    assert [row.state for row in feed.rows()] == ["waiting", "cleared", "cancelled"]
    feed.send(siu("S15", patients=()))
    assert {row.state for row in feed.rows()} == {"cancelled"}


def test_what_triggers_is_a_setting(tmp_path):
    with service_in(tmp_path, trigger_modalities=["PET", "CR"], trigger_mdt=False) as service:
        feed = Feed(service)
        feed.send(orm("A"), orm("B", "RTG hrudníku"), orm("C", "PET/CT trupu"), siu())
        assert [row.order for row in feed.rows()] == ["B", "C"]


@pytest.mark.parametrize("known_as", [{"identifier": [{"value": "R1"}]}, {}])
def test_a_case_waits_for_an_announced_report(feed, known_as):
    feed.load(report("old", "Bez obtíží."))
    feed.send(orm())
    feed.send(announcement("R1"))
    feed.later()
    assert feed.row().state == "waiting"
    feed.load(report("d1", CHEST_IN_LIPOV, **known_as))
    feed.later()
    feed.later()
    assert feed.row().state == "flagged"


def test_a_report_that_came_before_its_message_is_not_waited_for(feed):
    feed.send(orm())
    feed.load(report("d1", CHEST_IN_LIPOV))
    feed.send(announcement("unknown-to-the-store"))
    assert feed.row().state == "flagged"


def test_a_document_notice_reviews_the_case_again(feed):
    feed.send(orm())
    assert feed.row().state == "cleared"
    feed.load(report("d1", CHEST_IN_LIPOV))
    feed.send(message(msh("MDM^T02"), "EVN|T02", pid(), "TXA|1|DS", f"OBX|1|TX|X1||{CHEST_IN_LIPOV}"))
    assert feed.row().state == "flagged"


def test_a_report_that_never_came_needs_a_person_until_it_comes(feed):
    feed.load(report("old", "Bez obtíží."))
    feed.send(orm(), announcement("R1"))
    assert feed.row().state == "waiting"
    with feed.service.database.write() as connection:
        connection.execute(sa.text("UPDATE events SET received = received - 601"))
    feed.later()
    feed.load(report("other", "TK 130/80."))
    feed.send(orm("O2"))
    feed.later()
    for row in feed.rows():
        assert (row.state, [(one.kind, one.subject) for one in row.standing.open]) == (
            "escalated",
            [("never-came", "R1")],
        )
    feed.load(report("d1", "Bez obtíží.", identifier=[{"value": "R1"}]))
    feed.later()
    assert ({row.state for row in feed.rows()}, feed.inbox.depth()["waiting"]) == ({"cleared"}, 0)


def test_a_blood_count_holds_no_case(feed):
    feed.send(orm())
    feed.send(message(msh("ORU^R01"), pid(), "OBR|1|||^Krevní obraz", "OBX|1|NM|HGB||140"))
    assert feed.row().state == "cleared"


def test_decisions_follow_a_merge_which_the_store_can_undo(feed):
    feed.load(report("d1", CHEST_IN_LIPOV))
    feed.send(orm())
    case = feed.service.case_records.load(feed.row().id)
    feed.service.actions.decide(act(case, "not needed"), outside(case), "not-relevant")
    feed.send(a40("p2", "p1"))
    assert (feed.row().patient, feed.row().state) == ("Patient/p2", "cleared")
    feed.load(patient("p1", link=[{"type": "replaced-by", "other": {"reference": "Patient/p2"}}]))
    feed.poll()
    feed.load(patient("p1"))
    feed.poll()
    assert feed.row().patient == "Patient/p1"
    feed.send(orm(control="CA"))
    assert feed.states() == [("O1", "cancelled")]


def test_an_order_follows_a_merge_of_a_record_that_the_store_never_got(feed):
    feed.send(orm(patient="emergency"), orm("O2", patient="stranger"))
    assert feed.states() == [("O1", "waiting"), ("O2", "waiting")]
    feed.send(a40("p2", "emergency"))
    assert sorted((row.order, row.patient, row.state) for row in feed.rows()) == [
        ("O1", "Patient/p2", "cleared"),
        ("O2", None, "waiting"),
    ]


@pytest.mark.parametrize("at_once", [False, True])
def test_a_waiting_order_is_changed_under_the_survivors_number(feed, at_once):
    merged = orm(patient="emergency"), a40("p3", "emergency")
    change = orm(exam="MR mozku", patient="p3", control="XO")
    if at_once:
        feed.send(*merged, change)
    else:
        feed.send(*merged)
        feed.send(change)
    feed.load(*quiet("p3"))
    feed.poll()
    assert (feed.row().title, feed.row().patient, feed.row().state) == ("MR mozku", "Patient/p3", "cleared")


def test_the_same_number_of_another_authority_is_not_merged(feed):
    feed.send(orm(patient="emergency").replace("2.999.1.1", "2.999.7.7"), a40("p2", "emergency"))
    assert (feed.row().patient, feed.row().state) == (None, "waiting")


def test_while_the_store_is_away_events_keep_their_order(feed, monkeypatch):
    def away(*_):
        raise Unavailable("the store is away")

    feed.send(orm("A"))
    with monkeypatch.context() as patch:
        patch.setattr(feed.service.store, "search", away)
        feed.send(orm("A", "MR mozku", control="XO"), orm("B", patient="p2"))
        assert feed.states() == [("A", "cleared"), ("B", "waiting")]
    feed.send(orm("A", "CT pánve", control="XO"))
    feed.later()
    assert [(row.title, row.state) for row in feed.rows()] == [
        ("CT pánve", "cleared"),
        ("CT hrudníku", "cleared"),
    ]


def test_a_full_disk_is_never_aa(feed):
    engine = feed.service.database.engine
    engine.dispose()

    def no_room(connection, _record):
        connection.execute("PRAGMA max_page_count = 1")  # SQLite then reports a full disk

    sa.event.listen(engine, "connect", no_room)
    acks = {number: feed.receive(orm(f"O{number}")) for number in range(40)}
    assert {ack.code for ack in acks.values() if ack.try_again} == {"AR"}
    assert {row.order for row in feed.rows()} == {f"O{n}" for n, ack in acks.items() if ack.code == "AA"}
    sa.event.remove(engine, "connect", no_room)
    engine.dispose()
    feed.send(*(orm(f"O{number}") for number in acks))
    assert feed.service.worklist.counts(Filter()) == {"cleared": 40}


def test_old_events_are_pruned_but_not_those_that_wait(feed):
    feed.send(orm(), orm("W", patient="late"))
    feed.receive("hello")
    with pytest.raises(BadInput, match="send it anew"):
        feed.inbox.retry_event(feed.inbox.problems()[0].id)
    feed.inbox.prune()
    assert len(feed.inbox.events()) == 3
    with feed.service.database.write() as connection:
        connection.execute(sa.text("UPDATE events SET received = 0"))
    feed.inbox.prune()
    assert [event.state for event in feed.inbox.events()] == ["waiting"]


def test_erasing_a_patient_ends_the_wait_for_their_announced_report(feed):
    feed.load(report("old", "Bez obtíží."))
    feed.send(orm(), announcement("R1"))
    assert feed.row().state == "waiting"
    family = feed.service.identities.with_number("N-p1", None)
    erase(feed.service, family, cancel_cases=True)
    forget_patient(feed.service, family)
    feed.send(orm("O2"))
    feed.later()
    assert sorted(feed.states()) == [("O1", "cancelled"), ("O2", "cleared")]
