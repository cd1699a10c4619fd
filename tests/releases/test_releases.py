"""What each release stored must open, whole, in this one. `keep.py` adds a release's folder."""

import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from overread.demo.hospital import TODAY
from overread.ledger.basic import verify
from overread.ledger.keys import TrustedKeys, read_public_keys
from overread.ledger.verification import verify_ledger
from overread.priors.directory import load_directory
from overread.service.results import case_result
from overread.service.runtime import Service
from overread.settings import Settings
from overread.store.portable import for_server
from tests.support.hospital import outside, patient, settings_in, study
from tests.support.serving import InProcess, eventually

RELEASES = ["0.1.0"]


def unpacked(name, folder):
    with zipfile.ZipFile(Path(__file__).with_name(f"{name}.zip")) as archive:
        archive.extractall(folder)
    return folder / "data"


@pytest.fixture(params=RELEASES)
def kept(request, tmp_path):
    data = unpacked(request.param, tmp_path)
    settings = Settings(
        data=data,
        embeddings=False,
        local_judge=False,
        learned=data / "learned.json",
        own_facility="DEMO_VZOROV",
    )
    return settings, json.loads((data / "expected.json").read_text())


def holds(now, then):
    """A later release may add fields, and reword why a case stands where it does."""
    if isinstance(then, dict):
        return all(name in ("reason", "text", "name") or holds(now[name], then[name]) for name in then)
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_every_record_verifies_and_every_case_stands_as_it_did(kept):
    settings, expected = kept
    with Service(settings, today=TODAY) as service:
        verified = verify_ledger(service.ledger)
        assert (verified.records, verified.damage) == (expected["records"], [])
        for then in expected["cases"]:
            case = service.case_records.load(then["id"])
            assert holds(json.loads(json.dumps(case_result(case, "cs"))), then), then["id"]
            assert all(trace.task for entry in case.chain.entries for trace in entry.traces())
        assert service.library.guidelines.search("CT hrudníku")
        assert load_directory(settings).get("DEMO_VZOROV")


def test_its_token_works_its_queued_work_is_done_and_its_decision_survives(kept):
    settings, expected = kept
    with InProcess(settings, today=TODAY) as site:
        site.wait_for("QUEUED")
        site.wait_for("Z26-0001")
        bearer = {"Authorization": f"Bearer {expected['token']}"}
        assert site.http().get("/api/cases", headers=bearer).status_code == 200
        case = site.service.case_records.load(expected["decided"]["case"])
        prior = case.prior(expected["decided"]["prior"])
        assert (prior.given_by, prior.settled, prior.candidate.facility) == (
            "collector",
            "received",
            "DEMO_UKAZKOV",
        )
        assert verify_ledger(site.service.ledger).damage == []


def test_a_service_that_was_killed_at_work_is_taken_up_where_it_stood(tmp_path):
    """Release 0.1.0 wrote this folder, with synthetic patients, and got SIGKILL while its model hung.

    Each order's number says what state it was left in.
    """
    data = unpacked("0.1.0-killed", tmp_path)
    expected = json.loads((data / "expected.json").read_text())
    with closing(sqlite3.connect(data / "overread.sqlite")) as db:
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        assert [name for name in names if not db.execute(f"SELECT 1 FROM {name}").fetchall()] == []
    with InProcess(settings_in(tmp_path)) as site:
        service = site.service
        site.load(patient("waiting"), study("w", "CT hrudníku", "2025-03-04", subject="waiting"))
        for order in ("running", "pending", "retried", "rejudged", "undelivered"):
            site.wait_for(order, "flagged")
        site.wait_for("waiting", "cleared")
        eventually(lambda: not service.worklist.resolve("retried").fallback)
        eventually(lambda: service.ledger.outbox.count() == 0 and list(service.store.search("Task", {})))
        case = service.case_records.load(service.worklist.resolve("undelivered").id)
        assert case.prior(outside(case)).given_by == "collector"
        assert "Chce ho onkolog 👍" in [entry.record.note for entry in case.chain.entries]
        assert verify_ledger(service.ledger).damage == []

        def get(path, secret):
            return site.http().get(path, headers={"Authorization": f"Bearer {expected[secret]}"})

        assert get("/api/cases", "session").status_code == 200
        assert '<html lang="cs"' in get("/", "token").text
        assert [event.state for event in site.inbox.events(["refused"])] == ["refused"]
        # That release kept no note for a re-judge in progress, so it cannot go on, and must say so.
        eventually(lambda: get(expected["rejudge"], "token").json().get("state") != "running")


def test_an_emoji_that_waited_in_the_outbox_verifies_as_a_server_gets_it(tmp_path):
    data = unpacked("0.1.0-killed", tmp_path)
    with closing(sqlite3.connect(data / "overread.sqlite")) as db:
        (parcel,) = db.execute("SELECT parcel FROM outbox ORDER BY number").fetchone()
    sent = for_server(json.loads(parcel)["records"][0], "")
    assert "onkolog [U+1F44D]" in str(sent)
    keys = TrustedKeys(lambda: read_public_keys(data / "keys"))
    assert verify(sent, keys, {}).record.note == "Chce ho onkolog 👍"
