"""The assistant's panel, with a scripted model."""

from functools import partial

import pytest

from tests.support import assistant
from tests.support.assistant import calls, says
from tests.support.browser import NARROW, accessibility_findings, overflows
from tests.support.model_server import Fail, ModelServer
from tests.support.view import last_record, new_case, stored

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def script(site, monkeypatch):
    with ModelServer({}) as model:
        yield partial(assistant.script, site, model, monkeypatch)


def ask(page, question):
    page.keyboard.press("q")
    expect(page.locator("[name=question]")).to_be_focused()
    page.keyboard.insert_text(question)
    page.keyboard.press("Control+Enter")


def test_a_question_survives_a_failure_and_a_proposal_is_the_persons_once_confirmed(site, script, sign_in):
    case = new_case(site)
    page, head = sign_in(case.path), stored(site, case).head
    script(
        Fail(503), calls(search_reports="Lipov"), says(f"{MARKUP} It is [ref2], as [ref4] says.", "relevant")
    )
    ask(page, "Why is this CT needed?")
    expect(page.locator("#panel .feedback")).to_contain_text("The model gave no answer")
    expect(page.locator("[name=question]")).to_have_value("Why is this CT needed?")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".answered")).to_contain_text(MARKUP)
    expect(page.locator("[name=question]")).to_have_value("")
    assert accessibility_findings(page) == []

    page.locator(".cited").last.press("Enter")
    expect(page.locator("#panel-title")).to_have_text("Report, 15 Jan 2026")
    page.keyboard.press("Escape")
    page.keyboard.press("q")
    assert stored(site, case).head == head
    page.get_by_role("button", name="Confirm").press("Enter")
    expect(page.locator("#toast")).to_contain_text("Recorded under your name")
    record = last_record(site, case)
    assert (record.author.name, record.body.label) == (page.person, "relevant")
    assert record.note == "As the assistant proposed (openai-compatible:scripted). Scripted reason."
    page.keyboard.press("q")
    expect(page.locator(".exchange")).to_have_count(1)
    expect(page.locator("[data-proposal]")).to_have_count(0)


def test_on_a_narrow_czech_worklist_a_proposal_on_a_case_that_has_moved_is_refused(site, script, sign_in):
    case = new_case(site, family="Šťovíčková")
    page = sign_in("/", viewport=NARROW, locale="cs-CZ")
    page.keyboard.press("q")
    expect(page.locator("#panel")).to_contain_text("Není nastaven žádný jazykový model")
    assert not overflows(page)
    page.keyboard.press("Escape")

    script(says("Chybí CT: [ref1]", "take", about="ref1"))
    ask(page, "Převezmi případ Šťovíčkové.")
    expect(page.locator(".answered a")).to_contain_text(case.name)
    assert not overflows(page)
    site.http("collector").post(
        f"/api{case.path}/take", json={"seen": stored(site, case).head}
    ).raise_for_status()
    page.locator("[data-proposal] textarea").fill("Beru.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#panel .feedback")).to_contain_text(last_record(site, case).author.name)
    expect(page.locator("[data-proposal] textarea")).to_have_value("Beru.")
    assert last_record(site, case).author.name != page.person
