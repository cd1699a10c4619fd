"""`overread demo`, as a newcomer runs it."""

import re
from pathlib import Path

import httpx

from overread.assets import asset
from tests.support.command import overread
from tests.support.demo import DemoProcess
from tests.support.scripted_http import scripted
from tests.support.web import bearer

STATES = {"Flagged": "flagged", "Needs a person": "escalated", "Cleared": "cleared"}


def intended_states():
    """The sample's README, as pairs of a patient and a state."""
    text = asset("fhir", "sample", "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| \d\d ([^|]+) \|.*\| ([^|]+) \|$", text, re.MULTILINE)
    return sorted((name, STATES[state]) for name, state in rows)


def test_the_demo_reviews_the_sample_serves_it_and_touches_nothing_of_the_site(tmp_path):
    with scripted(lambda _request: (500, "")) as store:
        site = {"OVERREAD_FHIR_URL": store.url, "OVERREAD_DATA": str(tmp_path / "real")}
        site["OVERREAD_DATABASE_URL"] = f"postgresql://overread@{store.url.removeprefix('http://')}/real"
        with (
            DemoProcess(tmp_path, env=site) as demo,
            httpx.Client(base_url=demo.url, trust_env=False, timeout=60) as browser,
        ):
            assert browser.get(demo.link[:-1]).status_code == 401
            assert [browser.get(demo.link).status_code for _ in range(2)] == [303, 303]
            cases = browser.get("/api/cases").json()["cases"]
            assert sorted((case["patient_name"], case["state"]) for case in cases) == intended_states()
            events = browser.get("/api/events", params={"state": "done"}).json()["events"]
            assert sum(event["route"] == "mllp" for event in events) == 12
            assert demo.ehr in browser.get("/").text

            assert 'src="/launch?patient=p05"' in browser.get(f"{demo.ehr}/?patient=p05").text
            frame = httpx.get(f"{demo.ehr}/launch?patient=p05", follow_redirects=True, trust_env=False)
            embedded = browser.get("/api/cases", headers=bearer(re.search(r"ovs_[\w-]+", frame.text)[0]))
            assert [case["patient"] for case in embedded.json()["cases"]] == ["Patient/p05"]

            assert demo.stop() == 0
    assert re.findall(r"https?://\S+", demo.output) == [demo.link]
    assert all(words in demo.output for words in ("Guideline, page", "Search is lexical", "Judge: built-in"))
    folder = Path(re.search(r"Data folder: (.+)", demo.output)[1])
    assert (store.requests, (tmp_path / "real").exists(), folder.exists()) == ([], False, False)


def test_once_keeps_its_data_in_a_new_folder_and_refuses_a_used_one(tmp_path):
    options = ("demo", "--once", "--port", 0, "--mllp-port", 0, "--data", tmp_path / "demo")
    first = overread(*options, cwd=tmp_path)
    assert (first.returncode, "Flagged" in first.stdout, "http://" in first.stdout) == (0, True, False)
    assert overread("ledger", "verify", "--data", tmp_path / "demo").returncode == 0
    second = overread(*options, cwd=tmp_path)
    assert (second.returncode, "new or empty folder" in second.stderr) == (2, True)
