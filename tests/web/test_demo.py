"""`overread demo`, as a newcomer runs it."""

import re
from contextlib import closing

import httpx2

from overread.assets import asset
from overread.store.embedded import EmbeddedStore
from tests.support.command import overread
from tests.support.demo import DemoProcess
from tests.support.needs import ROOT
from tests.support.patience import PATIENCE
from tests.support.scripted_http import scripted
from tests.support.serving import eventually
from tests.support.web import bearer, missing_prior

STATES = {"Flagged": "flagged", "Needs a person": "escalated", "Cleared": "cleared"}


def intended_states():
    """The sample's README, as pairs of a patient and a state."""
    text = asset("fhir", "sample", "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| \d\d ([^|]+) \|.*\| ([^|]+) \|$", text, re.MULTILINE)
    return sorted((name, STATES[state]) for name, state in rows)


def test_the_demo_reviews_the_sample_serves_it_resumes_and_touches_nothing_of_the_site(tmp_path):
    with scripted(lambda _request: (500, "")) as store:
        site = {"OVERREAD_FHIR_URL": store.url, "OVERREAD_DATA": str(tmp_path / "real")}
        site["OVERREAD_DATABASE_URL"] = f"postgresql://overread@{store.url.removeprefix('http://')}/real"
        with (
            DemoProcess(tmp_path, env=site) as demo,
            httpx2.Client(base_url=demo.url, trust_env=False, timeout=PATIENCE) as browser,
        ):
            assert browser.get(demo.link[:-1]).status_code == 401
            assert [browser.get(demo.link).status_code for _ in range(2)] == [303, 303]
            cases = browser.get("/api/cases").json()["cases"]
            assert sorted((case["patient_name"], case["state"]) for case in cases) == intended_states()
            events = browser.get("/api/events", params={"state": "done"}).json()["events"]
            assert sum(event["route"] == "mllp" for event in events) == 12
            assert demo.ehr in browser.get("/").text

            assert 'src="/launch?patient=p05"' in browser.get(f"{demo.ehr}/?patient=p05").text
            frame = httpx2.get(f"{demo.ehr}/launch?patient=p05", follow_redirects=True, trust_env=False)
            embedded = browser.get("/api/cases", headers=bearer(re.search(r"ovs_[\w-]+", frame.text)[0]))
            assert [case["patient"] for case in embedded.json()["cases"]] == ["Patient/p05"]

            decided = work_and_audit(demo, browser, tmp_path / "overread-demo")
            assert demo.stop() == 0
    assert re.findall(r"https?://\S+", demo.output) == [demo.link]
    assert all(words in demo.output for words in ("Guideline, page", "Search is lexical", "Judge: built-in"))
    assert (store.requests, (tmp_path / "real").exists()) == ([], False)

    with DemoProcess(tmp_path) as again, httpx2.Client(base_url=again.url, trust_env=False) as browser:
        old_link = browser.get(f"/signin/demo?{demo.link.partition('?')[2]}")
        assert (old_link.status_code, "earlier run" in old_link.text) == (401, True)
        browser.get(again.link)
        after = browser.get("/api/cases").json()["cases"]
        assert ("Resuming" in again.output, len(after)) == (True, len(cases))
        assert browser.get(f"/api/cases/{decided['id']}").json()["head"] == decided["head"]
        busy = overread("demo", "--fresh", cwd=tmp_path)
        assert (busy.returncode, "a demo is running" in busy.stderr) == (2, True)

    options = ("--once", "--port", 0, "--mllp-port", 0, "--data", "overread-demo")
    fresh = overread("demo", "--fresh", *options, cwd=tmp_path)
    assert (fresh.returncode, "Flagged" in fresh.stdout, "http://" in fresh.stdout) == (0, True, False)
    with closing(EmbeddedStore(tmp_path / "overread-demo" / "store.sqlite")) as kept:
        assert list(kept.search("Basic", {"code": "decision"})) == []


def work_and_audit(demo, browser, folder):
    """Do as docs/audit.md says, and ask each of its queries. Gives the case that was decided on."""
    (row,) = browser.get("/api/cases?patient=p01&kind=exam&kind=mdt").json()["cases"]
    case = browser.get(f"/api/cases/{row['id']}").json()
    chart = browser.get(f"{demo.ehr}/?patient=p01").text
    card = re.search(r'name="card" value="(.+?)"', chart)[1]
    assert "not in PACS" in chart
    said = {"patient": "p01", "card": card, "reason": "not-needed"}
    assert browser.post(f"{demo.ehr}/override", data=said).status_code == 303
    body = {"seen": case["head"], "prior": missing_prior(case)["id"], "label": "relevant"}
    decided = browser.post(f"/api/cases/{case['id']}/decide", json=body, headers={"X-Overread": "1"}).json()

    auditor = bearer(overread("token", "jana", "--role", "auditor", "--data", folder).stdout.strip())
    review = browser.get("/fhir/Basic?code=priors-review&patient=p01", headers=auditor).json()["entry"][-1]
    table = (ROOT / "docs" / "audit.md").read_text("utf-8").partition("| Question |")[2].partition("\n\n")[0]
    queries = re.findall(r"`(\w+\?[^`]+)`", table.replace("\\|", "|"))
    assert len(queries) > 10
    for query in queries:
        url = "/fhir/" + query.replace("CASE", case["id"]).replace("RECORD", review["resource"]["id"])
        least = 0 if "llm-fallback" in query else 1
        eventually(lambda url=url, least=least: browser.get(url, headers=auditor).json()["total"] >= least)
    return decided


def test_the_demo_never_takes_or_empties_a_folder_that_is_not_its_own(tmp_path):
    (tmp_path / "store.sqlite").write_text("real")
    refused = overread("demo", "--once", "--fresh", "--data", tmp_path)
    assert (refused.returncode, "new or empty folder" in refused.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["store.sqlite"]
