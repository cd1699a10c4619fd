"""What each release stored must open, whole, in this one. `keep.py` adds a release's folder."""

import json
import zipfile
from pathlib import Path

import pytest

from overread.demo.hospital import TODAY
from overread.ledger.verification import verify_ledger
from overread.priors.directory import load_directory
from overread.service.results import case_result
from overread.service.runtime import Service
from overread.settings import Settings
from tests.support.serving import InProcess

RELEASES = ["0.1.0"]


@pytest.fixture(params=RELEASES)
def kept(request, tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name(f"{request.param}.zip")) as archive:
        archive.extractall(tmp_path)
    data = tmp_path / "data"
    settings = Settings(
        data=data, embeddings=False, learned=data / "learned.json", own_facility="DEMO_VZOROV"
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
