"""A backup that is older than the rest, and keys that are lost."""

import shutil

import pytest

from overread.ledger.verification import verify_ledger
from overread.server.doctor import examine
from tests.support.hospital import (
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
