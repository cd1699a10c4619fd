"""The view with a scripted model in the judge's seat."""

import threading

import pytest

from tests.support.browser import accessibility_findings
from tests.support.hospital import CHEST_IN_LIPOV, report, study
from tests.support.model_server import ModelServer, Say
from tests.support.patience import PATIENCE
from tests.support.view import new_case, new_document

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<script>alert(1)</script>"
ELSEWHERE = study("s1", "CT hrudníku", "2025-09-12", status="registered")


def verdict(label, steps=3, **more):
    item = {"id": "e1", "label": label, "reason": f"Scripted {MARKUP}", "steps": [f"Step {MARKUP}"] * steps}
    return {"verdicts": [item | more]}


@pytest.fixture(scope="module")
def model():
    with ModelServer({}) as running:
        yield running


@pytest.fixture(scope="module")
def more_settings(model):
    return model.settings()


def test_a_rejudge_shows_its_searches_while_it_runs_and_its_record_afterwards(site, model, sign_in):
    model.script[:] = [verdict("relevant")]
    page, go_on = sign_in(new_case(site, ELSEWHERE).path), threading.Event()

    def answer(asked):
        if not any(message["role"] == "tool" for message in asked.body["messages"]):
            return Say(calls=[("search_guideline", {"query": f"CT hrudníku {MARKUP}"})])
        go_on.wait(PATIENCE)
        invented = {"page": 2, "quote": "A sentence that no guideline holds."}
        return Say(verdict("not-relevant", guideline=invented), reasoning="A scripted summary.")

    model.script[:] = [answer]
    page.keyboard.press("a")
    page.locator("#panel textarea").fill("Look again.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#panel [data-progress]")).to_contain_text(f"Searching for CT hrudníku {MARKUP}")
    go_on.set()
    expect(page.locator("#comparison .pill")).to_have_text(["Relevant", "Not relevant"])
    page.keyboard.press("Escape")

    expect(page.locator(".item.urgent")).to_contain_text("The judges disagree")
    page.locator(".item.urgent").press("e")
    sheet = page.locator("#panel")
    expect(sheet).to_contain_text("It is not its hidden reasoning.")
    expect(sheet.locator(".steps li").first).to_have_text(f"Step {MARKUP}")
    sheet.get_by_text("The real record").click()
    record = sheet.locator(".trace").first
    for words in (
        "Guideline search",
        "A scripted summary.",
        "Prompt",
        "Look again.",
        "What validation rejected",
    ):
        expect(record).to_contain_text(words)
    assert record.locator(".quote").count() > 0
    assert accessibility_findings(page) == []


def test_a_fallback_verdict_is_never_shown_as_the_judges(site, model, sign_in):
    model.script[:] = [verdict("not-relevant", steps=1)]
    page = sign_in(new_case(site, ELSEWHERE).path)
    card = page.locator(".item.urgent")
    expect(card).to_contain_text("Overread, with no judge's verdict")
    expect(card).not_to_contain_text("Model")
    page.keyboard.press("e")
    expect(page.locator("#panel")).to_contain_text("Overread wrote these steps, not a judge.")
    expect(page.locator("#panel")).not_to_contain_text("stated explanation")


def test_an_exam_that_the_model_overlooked_is_quoted_and_can_be_dismissed(site, model, sign_in):
    model.script[:] = [{"mentions": []}]
    page = sign_in(new_case(site, report("d1", CHEST_IN_LIPOV)).path)
    card = page.locator(".item.urgent")
    expect(card).to_contain_text("Is this an earlier exam?")
    expect(card.locator("blockquote")).to_contain_text("v Lipově")
    card.press("n")
    expect(page.locator(".standing strong")).to_have_text("Cleared")


def test_a_document_shows_each_vote_and_a_failed_judge_as_failed(site, model, sign_in):
    raised = {"flag": "wrong-dose", "quote": "850 mg", "reason": f"Not said. {MARKUP}"}
    model.script[:] = [{"verdict": "raise", "signals": [raised]}]
    page = sign_in(new_document(site).path)
    votes = page.locator("section", has_text="The judges' votes")
    expect(votes).to_contain_text(f"Not said. {MARKUP}")
    expect(page.locator(".item.urgent").first).to_contain_text("raised by")
    assert accessibility_findings(page) == []

    model.script[:] = [Say("No.", stop="refusal")]
    page.goto(site.url + new_document(site).path)
    assert set(votes.locator(".pill").all_inner_texts()) == {"Failed"}
