"""A document's page: the worst first, each sentence's evidence, omissions apart. Synthetic patients."""

import pytest

from overread.domain.documents import Opinion
from overread.domain.trace import JudgeIdentity
from tests.support.browser import NARROW, WIDE, accessibility_findings, overflows
from tests.support.hospital import report
from tests.support.view import new_document

expect = pytest.importorskip("playwright.sync_api").expect

VISIT = "\n".join(
    [
        "Doctor: Any cough?",
        "Patient: No.",
        "Doctor: What do you do?",
        "Patient: I drive a bus.",
        *["Doctor: Thank you, just a moment.", "Patient: Okay, thank you."] * 30,
        "Doctor: Any allergies?",
        "Patient: I am allergic to penicillin.",
        "Doctor: Take metformin 500 mg twice a day.",
    ]
)
NOTE = "No cough. Keeps bees. Works as a bus driver. Enjoys driving.\nMetformin 850 mg twice a day."


class Scripted:
    identity = JudgeIdentity(kind="built-in", name="scripted", version="1")

    def __call__(self, claims, reading, trace):
        verdicts = {"Keeps bees.": "raise", "Works as a bus driver.": "pass"}
        return {
            claim: Opinion(judge=self.identity, verdict=verdicts.get(claim.text, "unsure"), probability=0.93)
            for claim in claims
        }


@pytest.fixture(autouse=True)
def judge(site):
    site.service.documents.reviewer.claim_judge = Scripted()


def test_the_worst_comes_first_and_the_keyboard_walks_the_evidence(site, sign_in):
    page = sign_in(new_document(site, NOTE, VISIT).path, viewport=WIDE)
    cards, best = page.locator("#findings .item"), page.locator("#evidence .best")
    expect(cards.locator("h3")).to_have_text(["Wrong dose", "Unsupported statement"])
    expect(cards.first).to_be_focused()
    expect(page.locator("#omissions .item").first).to_contain_text("penicillin")
    expect(page.locator(".tally .pill")).to_have_text(
        ["2 sentences with a finding", "1 to read", "1 passed by a judge", "1 verified by checks"]
    )
    further = page.locator(".item.urgent").count() - 1
    expect(page.locator(".standing")).to_contain_text(
        f"Further findings: {further}. Sentences left to read: 1."
    )

    page.keyboard.press("v")
    expect(page.get_by_role("button", name="Keeps bees.")).to_be_focused()
    expect(page.locator("#evidence [role=status]")).to_contain_text(
        "No passage of the source", use_inner_text=True
    )
    page.keyboard.press("ArrowRight")
    expect(page.locator("#evidence [data-about]:visible")).to_contain_text("Passed by a judge, unchecked.")
    assert "I drive a bus" in "".join(best.all_inner_texts())
    page.get_by_role("button", name="Metformin 850").click()
    expect(best.filter(has_text="500 mg")).to_be_in_viewport()
    assert accessibility_findings(page) == []
    page.keyboard.press("Escape")
    expect(page.locator("#evidence")).to_be_hidden()


def test_a_narrow_czech_page_shows_the_evidence_without_hiding_the_sentence(site, sign_in):
    page = sign_in(new_document(site, NOTE, VISIT).path, viewport=NARROW, locale="cs-CZ")
    assert page.locator("#findings").bounding_box()["y"] < page.locator(".reading").bounding_box()["y"]
    sentence = page.get_by_role("button", name="No cough.")
    sentence.click()
    expect(page.locator("#evidence [data-about]:visible")).to_have_text("Ověřeno kontrolami.")
    expect(page.locator("#evidence .best").first).to_be_in_viewport()
    box = sentence.bounding_box()
    assert box["y"] + box["height"] <= page.locator("#evidence").bounding_box()["y"]
    assert not overflows(page)


def test_a_ruling_is_named_in_the_history_and_asked_again_on_a_new_source(site, sign_in):
    case = new_document(site, NOTE, VISIT)
    page = sign_in(case.path)
    page.keyboard.press("n")
    expect(page.locator(".history li").first).to_contain_text("Wrong dose: 850")
    expect(page.locator(".tally")).to_contain_text("1 settled by a Collector")
    site.load(report(f"{case.patient}-visit", VISIT.replace("500", "250"), subject=case.patient))
    site.service.review(case.id)
    page.reload()
    expect(page.locator("#findings .item").first).to_contain_text("The source has changed since the ruling")


def test_the_workbench_answers_before_the_judge_does(sign_in):
    page, held = sign_in("/workbench"), []
    page.route("**/workbench/checks?judge=true", lambda route: held.append(route))
    page.locator("#source").fill("Doctor: What do you do?\nPatient: I drive a bus.")
    with page.expect_request("**/workbench/checks?judge=true"):
        page.locator("#text").fill("Works as a bus driver.")
    expect(page.locator("#judge-follows")).to_be_visible()
    page.locator(".sentence").click()
    held[0].continue_()
    expect(page.locator("#results .standing")).to_contain_text("only the local judge passed")
    expect(page.locator("#evidence .best")).to_contain_text("I drive a bus")
    expect(page.locator(".sentence")).to_be_focused()
