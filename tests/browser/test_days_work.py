"""Requests, the doctor's summary, a check by hand and the figures, as their users go through them."""

import csv
import io

import pytest

from tests.support.browser import NARROW, accessibility_findings, overflows
from tests.support.hospital import CHEST_IN_LIPOV, report, study
from tests.support.mail import mail_server
from tests.support.view import board, last_record, new_case, new_patient, stored

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>\"'</textarea>"
UID = [{"system": "urn:dicom:uid", "value": "urn:oid:2.25.7"}]


@pytest.fixture(scope="module")
def mailbox(tmp_path_factory):
    with mail_server(tmp_path_factory.mktemp("mail")) as running:
        yield running


@pytest.fixture(scope="module")
def more_settings(mailbox):
    return mailbox.settings | {"viewer_url": "https://pacs.example.org/view?study={study_uid}"}


def test_a_collector_corrects_the_contact_and_mails_the_message_that_was_shown(site, sign_in, mailbox):
    asked, left_out = new_case(site, family=MARKUP), new_case(site)
    page = sign_in("/requests")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    email, opening = page.get_by_role("textbox", name="E-mail"), page.get_by_label("Opening")
    opening.fill(f"Dobrý den {MARKUP}")
    page.get_by_role("checkbox", name=left_out.name).uncheck()
    email.fill("pacs at lipov")
    page.keyboard.press("Enter")
    expect(page.locator("#feedback")).to_contain_text("Give an e-mail address")
    expect(email).to_have_value("pacs at lipov")
    email.fill("pacs@lipov.example.org")
    page.keyboard.press("Enter")
    expect(page.locator("#contact-form")).to_contain_text(f"by {page.person}")

    mailbox.refuses, send = True, page.get_by_role("button", name="send to pacs@lipov.example.org")
    send.press("Enter")
    expect(page.locator("#feedback")).to_contain_text("the request is not approved")
    expect(opening).to_have_value(f"Dobrý den {MARKUP}")
    mailbox.refuses, shown = False, page.locator("#text").input_value()
    send.press("Enter")
    expect(page.locator("#toast")).to_contain_text("Sent to pacs@lipov.example.org")
    assert (mailbox.last_text(), asked.name in shown, left_out.name in shown) == (shown, True, False)
    assert [stored(site, case).row.missing[0].requested for case in (asked, left_out)] == [True, False]


def test_a_report_and_a_statement_are_requested_from_the_case(site, sign_in):
    case = new_case(site)
    page = sign_in(case.path)
    page.get_by_role("button", name="Request its report").click()
    page.locator("#panel select").select_option("T_BUKOV")
    page.get_by_role("button", name="Add to the facility's message").press("Enter")
    page.get_by_role("region", name="Also requested").wait_for()
    page.get_by_role("button", name="Request insurer's statement").press("Enter")
    page.get_by_role("button", name="Approve the request").press("Enter")
    expect(page.get_by_role("button", name="It came")).to_have_count(2)
    page.get_by_role("link", name="Requests", exact=True).press("Enter")
    expect(page.get_by_role("region", name="Nemocnice Bukov")).to_contain_text("Report of CT hrudníku")
    expect(page.get_by_role("region", name="Insurers")).to_contain_text(case.name)


def test_a_doctor_reads_prints_and_disputes_and_the_collector_decides(site, sign_in):
    case = new_case(
        site, study("s1", "CT hrudníku", "2025-03-04", identifier=UID), report("d1", CHEST_IN_LIPOV)
    )
    page = sign_in(f"{case.path}/summary", "reader")
    link = page.locator("#ready").get_by_role("link", name="Open the images")
    expect(link).to_have_attribute("href", "https://pacs.example.org/view?study=2.25.7")
    page.keyboard.press("j")
    page.keyboard.press("d")
    page.get_by_label("Something else").check()
    page.keyboard.press("Control+Enter")
    expect(page.locator("#panel .feedback")).to_contain_text("This needs a reason")
    expect(page.get_by_label("Something else")).to_be_checked()
    page.keyboard.type("Not this lung.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("main")).to_contain_text("Version 2")
    assert (last_record(site, case).body.error, last_record(site, case).author.name) == ("other", page.person)
    page.emulate_media(media="print")
    expect(page.locator("#not-asked")).to_contain_text("v Lipově")
    assert (page.locator("button:visible, nav:visible").count(), page.locator(".timeline").is_visible()) == (
        0,
        True,
    )

    card = sign_in(case.path).locator(".urgent", has_text="Not this lung.")
    card.get_by_role("button", name="Relevant", exact=True).click()
    expect(card).to_have_count(0)


def test_a_check_is_started_by_keyboard_and_a_refused_one_keeps_what_was_typed(site, sign_in):
    id, name = new_patient(site, "Šťastná")
    site.load(report(f"{id}-d", CHEST_IN_LIPOV, subject=id))
    page = sign_in()
    page.get_by_role("link", name="Start a check").press("Enter")
    expect(page.get_by_role("searchbox", name="A whole birth number")).to_be_focused()
    page.keyboard.type("stastna\n")
    expect(page.get_by_role("link", name=name)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#exam-name")).to_be_focused()
    page.keyboard.type("krevní obraz\n")
    expect(page.locator("#feedback")).to_contain_text("which imaging exam")
    expect(page.locator("#exam-name")).to_have_value("krevní obraz")
    page.locator("#exam-name").fill("CT hrudníku")
    page.keyboard.press("Enter")
    expect(page.locator(".urgent")).to_contain_text("Nemocnice Lipov")
    page.get_by_text("Cancel this check").press("Enter")
    page.get_by_role("button", name="Yes, cancel it").press("Enter")
    expect(page.locator(".banner")).to_contain_text("Cancelled")


def test_the_lead_picks_a_period_and_downloads_figures_in_which_text_stays_text(site, sign_in):
    new_case(site)
    directory = site.service.settings.facilities
    listed = directory.read_text(encoding="utf-8")
    directory.write_text(listed.replace("Nemocnice Lipov", "=1+1 Lipov"), encoding="utf-8")
    page = sign_in("/figures", "reader")
    expect(page.locator(".plot .is-flagged")).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").press("Enter")
    directory.write_text(listed, encoding="utf-8")
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig"))))
    assert {row["name"] for row in rows if row["table"] == "facility"} == {"'=1+1 Lipov"}
    assert rows[0]["value"] == page.locator(".tiles b").first.text_content() == str(len(site.cases()))
    page.get_by_label("From").fill("2020-01-01")
    page.get_by_label("To", exact=True).fill("2020-12-31")
    page.keyboard.press("Enter")
    expect(page.locator(".tiles b").first).to_have_text("0")


def test_each_page_is_accessible_in_czech_on_a_phone_and_markup_stays_text(site, sign_in):
    named = report("d1", f"{CHEST_IN_LIPOV[:-1]} {MARKUP}.")
    resources = study("s1", f"CT hrudníku {MARKUP}", "2025-03-04"), named
    case = new_case(site, *resources, trigger=board(f"MDT {MARKUP}"), family=MARKUP)
    page = sign_in(viewport=NARROW, locale="cs-CZ")
    paths = ["/requests", "/requests/facility?ae=T_LIPOV", "/figures", "/start?q=eva"]
    for path in (*paths, f"/start/check?patient=Patient/{case.patient}", f"{case.path}/summary"):
        page.goto(site.url + path)
        if path.endswith("summary"):
            page.locator("[data-panel$=dispute]").first.click()
            page.locator("#panel form").wait_for()
        assert (accessibility_findings(page), overflows(page)) == ([], False), path
        assert (MARKUP in page.locator("main").text_content()) == (path != "/figures")
        assert page.locator("body script, body img").count() == 0, path
