"""A backup that is older than the rest, and keys that are lost."""

import shutil

import pytest

from overread.ledger.verification import verify_ledger
from overread.server.doctor import examine
from tests.support.hl7 import a40, message, msh, orm, oru, pid, segment
from tests.support.hospital import (
    CHEST_IN_LIPOV,
    TODAY,
    act,
    missing_ct,
    open_case,
    order,
    outside,
    patient,
    report,
    service_in,
    settings_in,
    study,
)
from tests.support.intake import Feed, quiet
from tests.support.iris_standin import IrisStandIn
from tests.support.serving import InProcess, eventually


def faults(folder):
    return [check.what for _, check in examine(settings_in(folder)) if not check.ok]


def states(site):
    return {case["id"]: case["state"] for case in site.cases()}


def dismissed(service, case):
    case = service.actions.decide(act(case), outside(case), "not-relevant")
    assert case.row.state == "cleared"
    return case


def cleared(service, name):
    chart = patient(name), study(f"{name}-s", "CT hrudníku", "2025-03-04", subject=name)
    return open_case(service, order(id=f"{name}-t", subject=name), *chart)


def test_an_older_store_sends_the_cases_that_lost_records_to_a_person(tmp_path, caplog):
    store = tmp_path / "data" / "store.sqlite"
    with service_in(tmp_path) as service:
        decided, whole = missing_ct(service), cleared(service, "whole")
    shutil.copy(store, tmp_path / "backup")
    with service_in(tmp_path) as service:
        dismissed(service, decided)
        gone = [cleared(service, f"gone{number}").id for number in range(4)]
    assert faults(tmp_path) == []
    shutil.copy(tmp_path / "backup", store)
    with InProcess(settings_in(tmp_path, poll=False), today=TODAY) as site:
        eventually(lambda: "the store has lost records" in caplog.text)
        found = states(site)
    assert (found.pop(decided.id), found.pop(whole.id)) == ("flagged", "cleared")
    assert set(found) == set(gone) and "cleared" not in found.values()
    assert "open cases have records that the store has lost" in faults(tmp_path)[0]


def test_a_server_restored_under_a_running_service_is_noticed_behind_newer_records(tmp_path):
    with IrisStandIn() as iris, service_in(tmp_path, **iris.settings) as service:
        case = dismissed(service, missing_ct(service))
        service.backup_recovery.keep_level()
        iris.remove(f"Basic/{iris.all('Basic')[-1]['id']}")
        for number in range(3):
            cleared(service, f"later{number}")
        service.backup_recovery.keep_level()
        assert service.worklist.get(case.id).state == "flagged"


def letter(text, number="D1", patient="p1"):
    return message(msh("MDM^T02"), pid(patient), segment("TXA", f2="DS", f12=number), f"OBX|1|TX|||{text}")


def acknowledge(feed):
    for row in feed.rows():
        for item in [item for item in row.standing.open if not item.blocks]:
            case = feed.service.case_records.load(row.id)
            feed.service.actions.settle(act(case, "Looked it up."), item.kind, item.subject, "acknowledged")


def set_back(folder, name, before, since):
    """Put the file back as it was after the messages ``before``; without any, lose it."""
    file = folder / "data" / name
    with service_in(folder) as service:
        service.store.load(quiet("p1"))
        Feed(service).send(*before)
    shutil.copy(file, folder / "backup")
    with service_in(folder) as service:
        feed = Feed(service)
        feed.send(*since)
        assert feed.row().state == "flagged"
    shutil.copy(folder / "backup", file) if before else file.unlink()


def test_a_case_that_lost_its_newest_review_is_reviewed_afresh(tmp_path):
    set_back(tmp_path, "store.sqlite", [orm()], [letter(CHEST_IN_LIPOV)])
    with service_in(tmp_path) as service:
        feed = Feed(service)
        feed.recheck()
        acknowledge(feed)
        assert feed.row().state == "flagged"


@pytest.mark.parametrize(
    ("before", "since"),
    [
        ([], [orm(), letter(CHEST_IN_LIPOV)]),
        ([orm()], [letter(CHEST_IN_LIPOV)]),
        ([orm(), letter("Beze změny.")], [letter(CHEST_IN_LIPOV)]),
        ([orm(), letter(CHEST_IN_LIPOV, patient="twin")], [a40("p1", "twin")]),
    ],
    ids=["no database", "a letter", "a correction", "a merge"],
)
def test_lost_messages_need_a_person_until_they_are_back(tmp_path, caplog, before, since):
    set_back(tmp_path, "overread.sqlite", before, since)
    with service_in(tmp_path) as service:
        feed = Feed(service)
        feed.recheck()
        assert "the database has lost HL7 messages. 1 open cases" in caplog.text
        feed.send(letter("Kontrola.", "D2"), orm("O2"))
        assert feed.states() == [("O1", "escalated"), ("O2", "escalated")]
        feed.send(*since)
        assert {(item.kind, item.blocks) for row in feed.rows() for item in row.standing.open} == {
            ("missing", True)
        }


def test_doctor_tells_of_lost_messages_until_a_person_acknowledges_them(tmp_path):
    set_back(tmp_path, "overread.sqlite", [], [orm(), letter(CHEST_IN_LIPOV), oru()])
    assert faults(tmp_path) == ["1 open cases rest on HL7 messages that the database has lost."]
    with service_in(tmp_path) as service:
        feed = Feed(service)
        feed.recheck()
        assert (len(feed.row().standing.open), service.backup_recovery.cases_lacking_messages()) == (1, 1)
        acknowledge(feed)
        assert (feed.row().state, service.backup_recovery.cases_lacking_messages()) == ("cleared", 0)


def test_a_summary_does_not_clear_on_a_result_whose_correction_was_lost(tmp_path):
    def sodium(value, status):
        obr = segment("OBR", f3="L1", f4="CH^Chemistry", f7="20260110", f24="CH", f25=status)
        return message(msh("ORU^R01"), pid(), obr, f"OBX|1|NM|NA^Sodium||{value}|mmol/L|135-145||||{status}")

    text, source = (
        "Your sodium is 140 mmol/L. This is normal.",
        {"related": [{"identifier": {"value": "L1"}}]},
    )
    summary = report("summary", text, context=source)
    with service_in(tmp_path) as service:
        service.store.load([patient(), summary])
        Feed(service).send(sodium(140, "F"))
        assert service.review(service.documents.open(summary).id).case.row.state == "cleared"
    set_back(tmp_path, "overread.sqlite", [letter("Kontrola.")], [sodium(124, "C")])
    with service_in(tmp_path) as service:
        feed = Feed(service)
        feed.recheck()
        assert (feed.row().state, service.backup_recovery.cases_lacking_messages()) == ("escalated", 1)


@pytest.fixture
def keyless(tmp_path):
    with service_in(tmp_path) as service:
        case = missing_ct(service)
        service.store.load([report("n1", "Bez obtíží.")])
        case = dismissed(service, service.review(case.id).case)
        other = cleared(service, "other")
    (tmp_path / "data" / "keys").rename(tmp_path / "keys")
    for lost in (tmp_path / "data").glob("overread.sqlite*"):
        lost.unlink()
    return case, other


def test_without_keys_and_database_the_cases_come_back_and_need_a_person(tmp_path, keyless, caplog):
    case, other = keyless
    with InProcess(settings_in(tmp_path, poll=False), today=TODAY) as site:
        eventually(lambda: states(site) == {case.id: "flagged", other.id: "escalated"})
        assert "Were the keys lost?" in caplog.text
        again = site.service.case_records.load(case.id)
        assert [item.kind for item in again.active.standing.open] == ["missing", "ledger"]
    assert faults(tmp_path)[0].startswith("2 open cases")

    for key in (tmp_path / "keys").glob("*.pub.pem"):
        shutil.copy(key, tmp_path / "data" / "keys")
    assert faults(tmp_path) == []
    with service_in(tmp_path) as service:
        assert (verify_ledger(service.ledger).damage, service.worklist.get(case.id).state) == ([], "cleared")


def test_doctor_says_so_before_any_start_and_until_each_case_is_acknowledged(tmp_path, keyless):
    assert faults(tmp_path)[0].startswith("2 open cases")
    with service_in(tmp_path) as service:
        for lost in keyless:
            case = service.review(lost.id).case
            for item in [item for item in case.active.standing.open if item.kind == "ledger"]:
                case = service.actions.settle(act(case, "Reported."), item.kind, item.subject, "acknowledged")
    assert faults(tmp_path) == []
