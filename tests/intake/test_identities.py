"""Two people are never one patient, one person registered twice is, and a refused report is missed."""

import pytest
import sqlalchemy as sa

from overread.intake.hl7 import MAX_MESSAGE_BYTES
from overread.jobs.problems import Problems
from tests.intake.test_feed_chart import KNOWN, QUIET, mdm, open_items, order, person, result, sent
from tests.intake.test_history import DASTA, load
from tests.support.hl7 import segment
from tests.support.hospital import ALENA, CHEST_IN_LIPOV, patient, report
from tests.support.intake import Feed

SOUND, UNSOUND, STAND_IN = (f"{value}^^^RC" for value in ("6154071231", "6154071234", "6154079999"))
PETR, JANA, EVA = ("Novák^Petr", "M"), ("Nováková^Jana", "F"), ("Nováková^Eva", "F")


@pytest.fixture
def feed(service):
    return Feed(service)


def someone(numbers, who=JANA):
    return segment("PID", f3=numbers, f5=who[0], f7="19610407", f8=who[1])


@pytest.mark.parametrize(
    ("first", "who", "second", "state"),
    [
        ("1^^^NIS~111^^^VZP^HC", JANA, "2^^^NIS~111^^^VZP^HC", "cleared"),
        ("1^^^LAB~111^^^VZP", PETR, "2^^^NIS~111^^^VZP", "cleared"),
        (f"1^^^NIS~{STAND_IN}", JANA, f"2^^^NIS~{STAND_IN}", "cleared"),
        (f"1^^^LAB~{STAND_IN}", PETR, f"2^^^NIS~{STAND_IN}", "cleared"),
        ("1^^^NIS~77^^^FAMILY", JANA, "2^^^NIS~77^^^FAMILY", "escalated"),
        ("77^^^FAMILY~1^^^NIS", EVA, "77^^^FAMILY~2^^^NIS", "escalated"),
        (f"1^^^NIS~{SOUND}", PETR, f"2^^^NIS~{SOUND}", "escalated"),
        (f"1^^^NIS~{SOUND}", EVA, f"2^^^NIS~{SOUND}", "escalated"),
        (f"1^^^NIS~{UNSOUND}", JANA, f"2^^^NIS~{UNSOUND}", "escalated"),
        ("1^^^LAB~77^^^FAMILY", PETR, "2^^^NIS~77^^^FAMILY", "escalated"),
        ("1~6154071231", PETR, "2~6154071231", "escalated"),
        (f"1^^^NIS~{SOUND}", ("Svobodná^Jana", "F"), f"2^^^NIS~{SOUND}", "flagged"),
        (f"1^^^NIS~{UNSOUND}", JANA, f"1^^^NIS~{SOUND}", "flagged"),
        (f"1^^^NIS~{STAND_IN}", ("Neznámá^Žena", "F"), f"1^^^NIS~{SOUND}", "flagged"),
        (STAND_IN, JANA, STAND_IN, "flagged"),
        ("1^^^nis", JANA, "1^^^NIS", "flagged"),
    ],
)
def test_whether_a_shared_number_makes_one_patient(feed, first, who, second, state):
    feed.send(mdm(who=someone(first, who)))
    feed.send(mdm(QUIET, number="D2", who=someone(second)), order(who=someone(second)))
    assert (feed.row().state, len(feed.inbox.problems())) == (state, state == "escalated")


@pytest.mark.parametrize("settled_by", ["a person", "a merge"])
@pytest.mark.parametrize("in_store", [False, True])
def test_a_doubtful_second_registration_is_settled(feed, in_store, settled_by):
    shared = "6154071234^^^&2.999.2&ISO"
    if in_store:
        stored = patient()
        stored["identifier"] = [*stored["identifier"], {"system": "urn:oid:2.999.2", "value": "6154071234"}]
        feed.load(stored, report("d1", CHEST_IN_LIPOV))
    else:
        feed.send(mdm(who=person(f"{KNOWN}~{shared}")))
    again = person(f"{KNOWN.replace('p1', 'p9')}~{shared}")
    feed.send(mdm(QUIET, number="D2", who=again), order(who=again))
    (problem,) = Problems(feed.inbox).newest(limit=10)
    assert (open_items(feed.row()), len(problem.rivals)) == (["same-number"], 1)
    assert "another record number" in problem.event.cause
    if settled_by == "a person":
        Problems(feed.inbox).confirm(problem.event.id, ALENA)
        feed.work()
    else:
        feed.send(sent("ADT^A40", f"MRG|{KNOWN}", who=again))
    assert (open_items(feed.row()), feed.inbox.problems()) == (["missing"], [])


def test_dasta_with_another_birth_date_goes_to_a_person(feed, tmp_path):
    (file := tmp_path / "a.xml").write_bytes(DASTA.replace("1961-04-07", "1961-04-08").encode("windows-1250"))
    load(feed, file)
    hers = person("1^^^NIS~610407/1234^^^RC")
    feed.send(mdm(QUIET, who=hers), order(who=hers))
    assert (open_items(feed.row()), len(feed.inbox.problems())) == (["same-number"], 1)


def test_a_mistyped_birth_date_is_mended_by_the_same_document(feed):
    for number in ("D8", "D9"):  # a mistake that is made again is asked about again
        feed.send(mdm(QUIET), mdm("Kašel.", number=number, who=person(born="19610408")), order())
        (problem,) = feed.inbox.problems()
        assert (problem.label[:3], feed.row().state) == ("MDM", "escalated")
        feed.send(mdm("Jiný text.", number=number))
        assert feed.row().state == "escalated"
        feed.send(mdm("Kašel.", number=number))
        assert (feed.inbox.problems(), feed.row().state) == ([], "cleared")


def test_a_report_that_a_load_rejects_holds_its_patients_cases_until_it_is_loaded(feed, tmp_path):
    feed.send(mdm(QUIET), order())
    broken, mended = REFUSED["not as declared"], mdm("Kašel.", number="D2").encode()
    for messages, items in ((broken, 1), (mended + broken, 1), (broken + mended, 0)):
        (file := tmp_path / "a.hl7").write_bytes(messages)
        assert len(load(feed, file)[1]) == 1
        assert (open_items(feed.row()), len(feed.inbox.problems())) == (["refused-report"] * items, items)


def declared(message, charset):
    return message.replace("||||||\r", f"||||||{charset}\r", 1).encode("windows-1250")


REFUSED = {
    "not as declared": declared(mdm(number="D2"), "UNICODE UTF-8"),
    "an unknown character set": declared(mdm(number="D2"), "KAMENICKY"),
    "too long": mdm("x" * MAX_MESSAGE_BYTES, number="D2"),
    "no event": mdm(number="D2").replace("MDM^T02", "MDM"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_refused_report_holds_its_patients_cases_until_it_is_corrected(feed, fault):
    feed.send(mdm(QUIET), order(), mdm(QUIET, who=person("2")), order("O2", who=person("2")))
    assert feed.receive(REFUSED[fault]).code == "AE"
    feed.send(mdm("Rýma.", number="D2^ANOTHER"))
    assert feed.states() == [("O1", "escalated"), ("O2", "cleared")]
    feed.send(mdm("Kašel.", number="D2"))
    assert (feed.rows()[0].state, feed.inbox.problems()) == ("cleared", [])


@pytest.mark.parametrize(
    "refused",
    [declared(result(f"OBX|1|TX|||{CHEST_IN_LIPOV}"), "UTF-8"), mdm(who=person("2")) + mdm()],
    ids=["a result", "second in its frame"],
)
def test_a_refused_report_holds_a_later_case_until_it_is_dismissed(feed, refused):
    assert feed.receive(refused).code == "AE"
    feed.work()
    with feed.service.database.write() as connection:
        connection.execute(sa.text("UPDATE events SET received = 0"))
    feed.inbox.prune()
    feed.send(mdm(QUIET, number="D0"), order())
    assert open_items(feed.row()) == ["refused-report"]
    Problems(feed.inbox).dismiss(feed.inbox.problems()[0].id, ALENA)
    feed.work()
    assert feed.row().state == "cleared"
