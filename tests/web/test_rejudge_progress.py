"""A re-judge that a page polls, with a scripted model that answers when the test lets it."""

import threading

import pytest

from tests.support.hospital import TODAY, missing_ct, outside, service_in, settings_in
from tests.support.intake import all_relevant
from tests.support.model_server import ModelServer, Say
from tests.support.patience import PATIENCE
from tests.support.serving import InProcess, ServeProcess, eventually

NOTE = "Šlo o jiné vyšetření."


@pytest.fixture
def held(tmp_path):
    """The site, a function that starts a re-judge, and the event that lets the model answer."""
    with service_in(tmp_path) as service:
        case = missing_ct(service)
    release = threading.Event()

    def when_released(_asked):
        release.wait(PATIENCE)
        return "no verdict"

    with ModelServer(Say(calls=[("search_reports", {"query": "Lipov"})]), when_released) as model:
        settings = settings_in(
            tmp_path, poll=False, model="openai-compatible:scripted", model_url=model.url()
        )
        with InProcess(settings, today=TODAY) as site:

            def start(seen=case.head):
                body = {"seen": seen, "prior": outside(case), "note": NOTE}
                url = f"/api/cases/{case.id}/rejudge"
                return site.http("collector").post(url, json=body, headers={"Prefer": "respond-async"})

            yield site, case, start, release
            release.set()


def poll(site, url, until):
    return eventually(lambda: (now := site.http("reader").get(url).json()) and until(now) and now)


def test_searches_show_while_the_judge_works_and_the_record_when_it_ends(held):
    site, case, start, release = held
    assert start(seen="older").status_code == 409
    started = start()
    running = poll(site, started.headers["Location"], lambda now: now["steps"])
    assert (started.status_code, running["state"]) == (202, "running")
    assert running["steps"] == [{"tool": "search_reports", "query": "Lipov", "hits": 1}]
    release.set()
    done = poll(site, running["url"], lambda now: now["state"] != "running")
    assert site.service.case_records.load(case.id).entry(done["head"]).record.note == NOTE


def test_a_colleague_who_acts_meanwhile_is_named_and_not_overwritten(held):
    site, case, start, release = held
    url = poll(site, start().json()["url"], lambda now: now["steps"])["url"]
    taken = site.http("collector").post(f"/api/cases/{case.id}/take", json={"seen": case.head}).json()
    release.set()
    failed = poll(site, url, lambda now: now["state"] != "running")
    assert (failed["state"], failed["status"], failed["problem"]["head"]) == ("failed", 409, taken["head"])
    assert [record["kind"] for record in failed["problem"]["meanwhile"]] == ["assignment"]


@pytest.mark.parametrize("end", ["kill", "terminate"])
def test_a_rejudge_whose_process_ends_is_finished_by_the_next(tmp_path, end):
    with service_in(tmp_path) as service:
        case = missing_ct(service)
    back = threading.Event()

    def hangs_at_first(asked):
        return all_relevant(asked) if back.is_set() else Say(delay=600)

    with (
        ModelServer(hangs_at_first) as model,
        ServeProcess(tmp_path / "data", poll=False, **model.settings()) as site,
    ):
        body = {"seen": case.head, "prior": outside(case), "note": NOTE}
        url = f"/api/cases/{case.id}/rejudge"
        url = site.http("collector").post(url, json=body, headers={"Prefer": "respond-async"}).json()["url"]
        eventually(lambda: model.open)
        getattr(site, end)()
        back.set()
        site.start()
        done = poll(site, url, lambda now: now["state"] != "running")
    with service_in(tmp_path) as service:
        record = service.case_records.load(case.id).entry(done["head"]).record
    assert (record.note, record.tags) == (NOTE, ("llm-override",))
