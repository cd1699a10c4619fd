"""A Collector's corrections, in Chromium."""

import pytest

from overread.domain.chart import Gap
from overread.domain.priors import Coverage
from overread.ledger.records import Draft
from tests.browser.test_collector import button, panel, state
from tests.support.browser import accessibility_findings
from tests.support.hospital import CHEST_IN_LIPOV, act, cancer, order, outside, report, study
from tests.support.passages import SENTENCE, leave_unexplained
from tests.support.view import new_case, stored

expect = pytest.importorskip("playwright.sync_api").expect

HELD = study("s1", "CT hrudníku", "2025-03-04")


def undo(page, done):
    expect(page.locator("#toast")).to_contain_text(done)
    page.keyboard.press("u")
    expect(page.locator("#toast")).to_contain_text("Undone")


def test_an_uncertain_prior_is_joined_and_the_join_undone_and_reopened(site, sign_in):
    page = sign_in(new_case(site, HELD, study("s2", "", "2025-09-12", status="registered")).path)
    for way_back in (lambda: undo(page, "Settled"), button(page, "Reopen").click):
        expect(state(page)).to_have_text("Needs a person")
        button(page, "We hold it").click()
        panel(page).get_by_role("combobox").select_option(index=1)
        button(page, "Checked in PACS").click()
        button(page, "Save").click()
        # The only study that we hold is half a year older.
        panel(page).get_by_label("This study differs in: date").check()
        button(page, "Save").click()
        expect(state(page)).to_have_text("Cleared")
        expect(page.locator(".done-by")).to_contain_text("Checked in PACS")
        way_back()
    expect(state(page)).to_have_text("Needs a person")


@pytest.mark.parametrize("clicks", [2, 1])
def test_a_double_click_dismisses_one_prior(site, sign_in, clicks):
    text = f"{CHEST_IN_LIPOV}\n{CHEST_IN_LIPOV.replace('12.9.', '12.11.')}"
    case = new_case(site, report("d1", text))
    page = sign_in(case.path)
    # The browser's clock decides what a double click is, and a busy machine must not.
    click = """([first, detail]) => first.dispatchEvent(Object.defineProperty(
        new MouseEvent("click", {bubbles: true, cancelable: true, detail, clientX: 9, clientY: 9}),
        "timeStamp", {value: 1000}))"""
    page.evaluate(click, [button(page, "Not relevant").first.element_handle(), 1])
    expect(page.locator("#toast")).to_contain_text("Marked not relevant")
    page.evaluate(click, [button(page, "Not relevant").element_handle(), clicks])
    page.keyboard.press("t")
    expect(page.locator(".banner")).to_contain_text("With you")
    assert len(stored(site, case).row.missing) == 1


def test_a_real_double_click_still_counts_once(site, sign_in):
    case = new_case(site)
    page = sign_in(case.path)
    button(page, "Not relevant").dblclick()
    expect(state(page)).to_have_text("Cleared")
    assert [one.record.body.kind for one in stored(site, case).chain.entries].count("decision") == 1


def test_edit_saves_all_that_was_entered_and_undo_brings_the_note_back(site, sign_in):
    page = sign_in(new_case(site).path)
    card = page.locator(".item", has_text="12 Sep 2025")
    button(card, "Edit").click()
    panel(page).locator("textarea").fill("The oncologist wants it.")
    panel(page).get_by_role("combobox").select_option("T_BUKOV")
    button(panel(page), "Relevant").click()
    expect(card).to_contain_text("Nemocnice Bukov")
    expect(card).to_be_focused()
    page.keyboard.press("n")
    undo(page, "Marked not relevant")
    expect(card).to_contain_text("The oncologist wants it.")

    button(card, "Edit").click()
    panel(page).locator("textarea").fill("They phoned.")
    panel(page).get_by_role("combobox").select_option("T_LIPOV")
    button(page, "Save the facility").click()
    expect(page.locator(".history").first).to_contain_text("They phoned.")


def test_a_request_keeps_its_text_and_says_whom_it_asked(site, sign_in):
    page = sign_in(new_case(site).path)
    card = page.locator(".item.urgent")
    panel(page, "g").locator("textarea").fill("Our own words.")
    button(page, "Approve the request").click()
    button(card, "Request again").click()
    expect(panel(page).locator("textarea")).to_have_value("Our own words.")
    page.keyboard.press("Escape")

    button(card, "Edit").click()
    panel(page).get_by_role("combobox").select_option("T_BUKOV")
    button(page, "Save the facility").click()
    expect(card).to_contain_text("Nobody has asked this facility yet. The request went to: Nemocnice Lipov")
    expect(card).not_to_contain_text("Requested")
    button(card, "Withdraw the request").click()
    expect(card).not_to_contain_text("The request went to")


def test_an_added_prior_is_refused_in_words_then_edited_and_taken_back(site, sign_in):
    page = sign_in(new_case(site, HELD).path, locale="cs-CZ")
    button(page, "Přidat vyšetření").click()
    sheet = panel(page)
    sheet.locator("[name=description]").fill("CT hrudníku")
    sheet.locator("[name=facility]").select_option("T_BUKOV")
    sheet.locator("textarea").fill("Říká pacient.")
    for day, cause in (("31. 2. 2025", "Takové datum neexistuje"), ("5. 3. 2026", "Datum je v budoucnosti")):
        sheet.locator("[name=date]").fill(day)
        page.keyboard.press("Enter")
        expect(sheet.get_by_role("alert")).to_contain_text(cause)
    page.keyboard.press("Escape")
    button(page, "Přidat vyšetření").click()
    sheet.locator("[name=date]").fill("3. 6. 2025")
    page.keyboard.press("Enter")
    card = page.locator(".item.urgent")
    expect(card).to_contain_text("Nemocnice Bukov")
    expect(card).to_contain_text("Říká pacient.")

    button(page.locator("#added"), "Upravit").click()
    expect(sheet.locator("[name=date]")).to_have_value("3. 6. 2025")
    sheet.locator("[name=date]").fill("7/2025")
    page.keyboard.press("Enter")
    expect(card.locator("h3")).to_contain_text("červenec")
    expect(card).to_contain_text("Nemocnice Bukov")
    button(card, "Vzít zpět").click()
    expect(state(page)).to_have_text("V pořádku")


def test_a_statement_shows_its_bad_row_loses_a_line_and_is_taken_back(site, sign_in):
    page = sign_in(new_case(site, HELD).path)
    rows = "Datum;Poskytovatel;Výkon\n3.6.2025;Nemocnice Bukov;CT hrudníku\n3.6.2027;Bukov;RTG kolene\n"
    button(page, "Upload insurer's statement").click()
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": rows.encode()}
    panel(page).locator("[type=file]").set_input_files(file)
    button(page, "Upload").click()
    expect(page.locator(".item.urgent")).to_contain_text(["3 Jun 2025", "the date is in the future"])
    button(page.locator("#added"), "Edit").click()
    panel(page).get_by_label("CT hrudníku").check()
    button(page, "Save").click()
    expect(state(page)).to_have_text("Needs a person")
    button(page.locator("#added"), "Take back").click()
    expect(state(page)).to_have_text("Cleared")


def test_new_evidence_shows_its_sentence_and_a_reason_is_no_diagnosis(site, sign_in):
    trigger = order(reasonCode=[{"text": "Kontrola po léčbě"}])
    case = new_case(site, cancer(), report("d1", CHEST_IN_LIPOV), trigger=trigger)
    site.service.actions.decide(act(stored(site, case)), outside(stored(site, case)), "not-relevant")
    new = "Nutno srovnat s CT hrudníku z 12.9.2025."
    site.load(report(f"{case.patient}-d2", new, day="2026-02-20", subject=case.patient))
    site.service.review(case.id)
    page = sign_in(case.path)
    expect(page.locator(".item.urgent blockquote")).to_have_text([new])
    expect(page.locator("dt:text-is('Diagnosis') + dd")).to_have_text("C34.1")
    expect(page.locator("dt:text-is('Reason') + dd")).to_have_text("Kontrola po léčbě")


def test_a_passage_is_added_joined_and_dismissed_by_one_key_each(site, sign_in, monkeypatch):
    leave_unexplained(monkeypatch)
    page = sign_in(new_case(site, HELD, report("d1", f"Kašel trvá. {SENTENCE} Jinak bez obtíží.")).path)
    assert accessibility_findings(page) == []
    sheet = panel(page, "e")
    expect(sheet.locator("mark")).to_have_text(SENTENCE)
    expect(sheet.locator(".text")).to_contain_text("Kašel trvá.")
    assert accessibility_findings(page) == []
    page.keyboard.press("p")
    expect(page.locator(".item.urgent h3")).to_have_text(["CT hrudníku November 2025"])
    expect(page.locator(".item.urgent")).to_be_focused()
    expect(panel(page, "e").locator("mark")).to_have_text(SENTENCE)
    page.keyboard.press("Escape")
    undo(page, "The prior is added")

    expect(panel(page, "s").get_by_role("combobox")).to_be_focused()
    page.keyboard.press("s")
    expect(state(page)).to_have_text("Cleared")
    undo(page, "The passage is joined")
    page.keyboard.press("n")
    expect(state(page)).to_have_text("Cleared")
    page.locator("#set-aside summary").click()
    button(page, "Reopen").click()
    expect(state(page)).to_have_text("Needs a person")


def test_the_order_s_own_text_stands_where_a_report_would(site, sign_in, monkeypatch):
    leave_unexplained(monkeypatch)
    case = new_case(site, HELD, trigger=order(note=[{"text": f"Prosím nativně. {SENTENCE}"}]))
    sheet = panel(sign_in(case.path, role="reader"), "e")
    expect(sheet.locator("h4")).to_contain_text("The order's text")
    expect(sheet.locator(".text")).to_have_text(f"Prosím nativně. {SENTENCE}")
    expect(sheet.locator("[data-post]")).to_have_count(0)


def test_a_case_says_what_was_read_and_a_gap_is_acknowledged(site, sign_in):
    case = new_case(site, HELD)
    fields = {"coverage": Coverage(reports=14, studies=3), "gaps": (Gap(kind="never-came", subject="R-7"),)}
    review = stored(site, case).active.priors.review.model_copy(update=fields)
    site.service.case_records.append(stored(site, case), [Draft(review)])
    page = sign_in(case.path, locale="cs-CZ")
    button(panel(page, "s"), "Ověřeno, žádné další vyšetření").click()
    button(page, "Uložit").click()
    expect(state(page)).to_have_text("V pořádku")
    expect(page.locator("#coverage p")).to_have_text(
        ["Přečteno: 14 zpráv, 3 studie.", "Nepřečteno: Ohlášená zpráva R-7 nedorazila."]
    )
