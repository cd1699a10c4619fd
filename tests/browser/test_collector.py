"""A Collector's day, in Chromium."""

from base64 import b64decode
from urllib.parse import parse_qs, urlsplit

import pytest

from overread.assets import asset
from overread.domain.actions import Author
from tests.support.hl7 import orm
from tests.support.hospital import act, order, outside, patient, report, study
from tests.support.view import last_record, new_case, new_document, stored

expect = pytest.importorskip("playwright.sync_api").expect

PICTURE = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


def state(page):
    return page.locator(".banner .trigger .pill")


def panel(page, key=None):
    if key:
        page.keyboard.press(key)
    page.locator("#panel[open] #panel-title").wait_for()
    return page.locator("#panel")


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def test_a_case_is_settled_and_unsettled_by_keyboard_alone(site, sign_in):
    case = new_case(site, trigger=order(day="2026-04-01"))
    following = new_case(site, trigger=order(day="2026-04-02"))
    page = sign_in()
    page.keyboard.press("/")
    page.keyboard.type(case.name)
    expect(page.locator(".case-row")).to_have_count(1)
    expect(page.locator("#found")).to_have_text("1 case")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".item.urgent")).to_be_focused()

    expect(panel(page, "e").locator("mark")).to_contain_text("v Lipově")
    page.keyboard.press("Escape")
    expect(page.locator(".item.urgent")).to_be_focused()
    page.keyboard.press("n")
    expect(state(page)).to_have_text("Cleared")
    expect(page.locator("#toast")).to_contain_text("Marked not relevant: CT hrudníku, 12 Sep 2025")
    record = last_record(site, case)
    assert (record.body.label, record.author.name) == ("not-relevant", page.person)

    page.keyboard.press("u")
    expect(page.locator("#toast")).to_contain_text("Undone")
    expect(page.locator(".item.urgent")).to_be_focused()
    assert (last_record(site, case).body.kind, stored(site, case).row.state) == ("withdrawal", "flagged")

    # Pressed without waiting: the decision lands on this case, and then the next one opens.
    page.keyboard.press("n")
    page.keyboard.press("x")
    expect(page.locator("h1")).to_have_text(following.name)
    assert (stored(site, case).row.state, stored(site, following).row.state) == ("cleared", "flagged")
    expect(page.locator("#undo")).to_have_count(0)

    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("w")
    expect(page.locator("#search")).to_have_value(case.name)
    page.go_back()
    expect(page.locator("h1")).to_have_text(following.name)


def test_a_key_decides_nothing_unless_a_prior_has_the_focus(site, sign_in):
    case = new_case(site)
    page = sign_in(case.path)
    page.locator("#take").focus()
    page.keyboard.press("n")
    page.keyboard.press("t")
    expect(page.locator(".banner")).to_contain_text("With you")
    assert [entry.record.body.kind for entry in stored(site, case).chain.entries][-2:] == [
        "priors-review",
        "assignment",
    ]
    expect(sign_in(case.path).locator(".banner")).to_contain_text(f"With {page.person}")


def test_a_rejudge_is_shown_beside_the_old_verdict_which_can_be_restored(site, sign_in):
    case = new_case(site)
    page = sign_in(case.path)
    sheet = panel(page, "a")
    page.keyboard.type("It was a CT of the left knee.")
    page.keyboard.press("Control+Enter")
    expect(sheet.locator("#comparison .pill")).to_have_text(["Relevant", "Not relevant"])
    expect(state(page)).to_have_text("Cleared")

    button(sheet, "Restore").click()
    expect(sheet.locator("#comparison .pill")).to_have_text(["Not relevant", "Relevant"])
    expect(state(page)).to_have_text("Flagged")
    page.keyboard.press("Escape")
    expect(page.locator(".item.urgent")).to_contain_text(f"restored by {page.person}")


def test_a_standing_decision_is_said_to_hide_a_rejudge(site, sign_in):
    case = new_case(site)
    site.service.actions.decide(act(stored(site, case)), outside(stored(site, case)), "relevant")
    page = sign_in(case.path)
    sheet = panel(page, "a")
    expect(sheet).to_contain_text("a re-judge or a restore will not show")
    page.keyboard.type("Half a thought")
    button(sheet, "Withdraw the decision").click()
    expect(sheet).not_to_contain_text("will not show")
    expect(sheet.locator("textarea")).to_have_value("Half a thought")


def test_a_conflict_is_explained_and_loses_no_note(site, sign_in):
    case = new_case(site)
    page, colleague = sign_in(case.path), sign_in(case.path)
    button(page.locator(".item.urgent"), "Edit").click()
    sheet = panel(page)
    sheet.locator("textarea").fill("The oncologist wants it.")
    colleague.keyboard.press("n")
    expect(state(colleague)).to_have_text("Cleared")

    button(sheet, "Relevant").click()
    expect(sheet.locator("#conflict")).to_contain_text("Decided: not relevant")
    expect(sheet.locator("#conflict")).to_contain_text(colleague.person)
    expect(sheet.locator("textarea")).to_have_value("The oncologist wants it.")
    assert last_record(site, case).author.name == colleague.person

    button(sheet, "Relevant").click()
    expect(state(page)).to_have_text("Flagged")
    assert last_record(site, case).note == "The oncologist wants it."

    # A refused one-key action keeps its author on the case, though they had asked for the next.
    colleague.keyboard.press("t")
    colleague.keyboard.press("x")
    expect(colleague.locator("#conflict")).to_contain_text("The oncologist wants it.")
    expect(colleague.locator("h1")).to_have_text(case.name)


def test_a_note_outlives_its_panel_and_a_lost_connection(site, sign_in):
    case = new_case(site)
    page = sign_in(case.path)
    sheet = panel(page, "s")
    sheet.locator("textarea").fill("They have no archive.")
    page.keyboard.press("Escape")
    expect(page.locator(".item.urgent")).to_be_focused()
    expect(panel(page, "s").locator("textarea")).to_have_value("They have no archive.")
    sheet.get_by_label("The images cannot be had").check()
    page.context.set_offline(True)
    button(sheet, "Save").click()
    expect(sheet.get_by_role("alert")).to_contain_text("did not confirm")
    page.context.set_offline(False)
    button(sheet, "Save").click()
    expect(state(page)).to_have_text("Cleared")
    button(page, "Reopen").click()
    expect(state(page)).to_have_text("Flagged")


def test_a_request_names_the_contact_and_writes_a_task(site, sign_in):
    case = new_case(site, trigger=order(day="2026-03-03"))
    page = sign_in(case.path)
    page.context.grant_permissions(["clipboard-read"])
    sheet = panel(page, "g")
    expect(sheet).to_contain_text("rdg@lipov.example.org")
    sheet.locator("textarea").fill("Please send it & the report.")
    button(sheet, "Copy the text").click()
    assert page.evaluate("navigator.clipboard.readText()") == "Please send it & the report."

    mail = sheet.get_by_role("link", name="Open in mail")
    mail.evaluate("link => link.addEventListener('click', event => event.preventDefault())")
    mail.click()
    address = urlsplit(mail.get_attribute("href"))
    assert (address.path, parse_qs(address.query)["body"]) == (
        "rdg@lipov.example.org",
        ["Please send it & the report."],
    )

    button(sheet, "Approve the request").click()
    expect(page.locator(".item.urgent")).to_contain_text("Requested, overdue")
    (task,) = site.service.store.search("Task", {"patient": f"Patient/{case.patient}"})
    assert (task["status"], task["description"]) == ("requested", "Please send it & the report.")


def test_a_statement_reveals_a_prior_whose_facility_is_then_corrected(site, sign_in):
    case = new_case(site, study("s1", "CT hrudníku", "2025-03-04"))
    page = sign_in(case.path)
    button(page, "Upload insurer's statement").click()
    sheet = panel(page)

    def upload(text):
        file = {"name": "výpis.csv", "mimeType": "text/csv", "buffer": text.encode("cp1250")}
        sheet.locator("[type=file]").set_input_files(file)
        button(sheet, "Upload").click()

    upload("nothing;here\n1;2\n")
    expect(sheet.get_by_role("alert")).to_contain_text("No header row with all the columns")
    upload("Datum;Poskytovatel;Výkon\n12.11.2025;Nemocnice Lipov;CT hrudníku\n")
    expect(page.locator(".item.urgent")).to_contain_text("Nemocnice Lipov")
    expect(state(page)).to_have_text("Flagged")

    button(page.locator(".item.urgent"), "Edit").click()
    panel(page).get_by_role("combobox").select_option("T_BUKOV")
    button(sheet, "Save the facility").click()
    expect(page.locator(".item.urgent")).to_contain_text("Nemocnice Bukov")
    expect(state(page)).to_have_text("Flagged")

    button(page.locator(".item.urgent"), "Settle").click()
    panel(page).get_by_label("It is a study that we hold").check()
    sheet.get_by_role("combobox").select_option(index=1)
    sheet.get_by_label("This study differs in: date").check()
    button(sheet, "Checked in PACS").click()
    button(sheet, "Save").click()
    expect(state(page)).to_have_text("Cleared")


def test_a_scan_is_opened_its_exam_added_and_the_scan_acknowledged(site, sign_in):
    case = new_case(site, report("scan", PICTURE, content_type="image/png"))
    page = sign_in(case.path)
    with page.context.expect_page() as opened:
        panel(page, "e").get_by_role("link", name="Open the original").click()
    expect(opened.value.locator("img")).to_have_js_property("naturalWidth", 1)
    opened.value.close()
    page.keyboard.press("Escape")

    button(page.locator(".item.urgent"), "Add a prior").click()
    sheet = panel(page)
    sheet.locator("[name=description]").fill("CT hrudníku")
    sheet.locator("[name=date]").fill("11/2025")
    button(sheet, "Add").click()
    expect(page.locator(".item.urgent h3")).to_have_text(
        ["CT hrudníku November 2025", "A report could not be read"]
    )
    expect(page.locator(".timeline .range")).to_have_count(1)
    expect(state(page)).to_have_text("Flagged")

    button(page, "Acknowledge").click()
    button(panel(page), "Read it; exam added").click()
    button(sheet, "Save").click()
    expect(page.locator(".item.urgent")).to_have_count(1)


def test_the_worklist_follows_the_service_and_leaves_the_focus_alone(site, sign_in):
    first = new_case(site, family="Živáček", trigger=order(day="2026-03-20"))
    page = sign_in()
    page.locator("#search").press_sequentially("zivacek")
    expect(page.locator("#found")).to_have_text("1 case")
    page.keyboard.press("ArrowDown")
    new_case(site, family="Živáčeková", trigger=order(day="2026-03-19"))
    expect(page.locator(".case-row")).to_have_count(2)
    expect(page.locator(f"#open-{first.id}")).to_be_focused()
    expect(page.locator("#search")).to_have_value("zivacek")

    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(first.name)
    site.service.actions.take(act(stored(site, first), who=Author(name="a colleague")))
    button(page, "Show it as it is now").click()
    expect(page.locator(".banner")).to_contain_text("With a colleague")


def test_a_failed_case_and_a_refused_message_are_seen_and_the_case_is_retried(site, sign_in):
    case = new_case(site)
    site.service.worklist.advance(case.id, lambda now: now.stalled("failed", "internal error (OSError)"))
    site.hl7(orm("unsound").partition("\rORC")[0])
    page = sign_in("/?show=stalled")
    row = page.locator(".case-row", has_text=case.name)
    expect(row).to_contain_text("Failed")
    button(row, "Try again").click()
    expect(row).to_have_count(0)
    assert stored(site, case).row.state == "flagged"
    page.get_by_role("link", name="See why").click()
    expect(page.locator(".event", has_text="ORM")).to_contain_text("Refused")

    site.service.worklist.advance(case.id, lambda now: now.stalled("failed", "internal error (OSError)"))
    page.goto(site.url + case.path)
    button(page, "Try again").click()
    expect(state(page)).to_have_text("Flagged")


def test_an_order_that_fits_two_patients_is_shown_and_can_be_retried(site, sign_in):
    twin = patient("twin-a")
    site.load(twin, twin | {"id": "twin-b"})
    site.hl7(orm("ambiguous", patient="twin-a"))
    site.wait_for("ambiguous", "failed")
    page = sign_in("/problems", locale="cs-CZ")
    event = page.locator(".event", has_text="odpovídají více pacientům")
    expect(event).to_be_visible()
    site.load(patient("twin-b"))
    button(event, "Zkusit znovu").click()
    site.wait_for("ambiguous")


def test_a_document_is_ruled_on_rejudged_and_restored(site, sign_in):
    case = new_document(site)
    page = sign_in(case.path)
    expect(page.locator(".document mark.tone-red")).to_contain_text("850")
    expect(panel(page, "e").locator("mark")).to_contain_text("500 mg")
    page.keyboard.press("Escape")
    expect(page.locator(".item.urgent")).to_be_focused()
    page.keyboard.press("n")
    expect(page.locator("#toast")).to_contain_text("Finding 1: not a defect")
    assert stored(site, case).row.state != "flagged"
    page.keyboard.press("u")
    expect(state(page)).to_have_text("Flagged")

    button(page, "Re-judge").click()
    sheet = panel(page)
    sheet.locator("textarea").fill("Look again.")
    button(sheet, "Ask again").click()
    expect(sheet.locator("#comparison .pill")).to_have_text(["Flagged", "Flagged"])
    button(sheet, "Restore").click()
    expect(page.locator(".history").first).to_contain_text("An earlier review restored")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)  # until then, a second action is ignored
    page.keyboard.press("Escape")
    button(page, "It is sound").click()
    expect(state(page)).to_have_text("Cleared")


def test_the_workbench_checks_as_one_types_and_keeps_its_text_across_languages(site, sign_in):
    page, revision = sign_in("/workbench"), site.service.worklist.revision()
    page.locator("#source").fill("Doctor: Take metformin 500 mg twice a day.")
    page.locator("#text").fill("Metformin 850 mg twice a day.")
    expect(page.locator("#results .document mark.tone-red")).to_contain_text("850")
    page.locator("#text").fill("Metformin 500 mg twice a day.")
    expect(page.locator("#results .standing")).not_to_contain_text("Flagged")
    page.locator("#language").click()
    expect(page.locator("h1")).to_have_text("Kontrola textu")
    expect(page.locator("#text")).to_have_value("Metformin 500 mg twice a day.")
    button(page, "Shrnutí laboratorních výsledků").click()
    expect(page.locator("#results .scores dt")).to_have_count(5)
    assert site.service.worklist.revision() == revision

    button(page, "Odhlásit").click()
    page.locator("[name=token]").wait_for()
    assert page.goto(site.url).status == 401


def test_the_guideline_opens_at_the_cited_page(site, sign_in):
    page = sign_in(new_case(site).path)
    link = panel(page, "e").get_by_role("link", name="Open page")
    address, number = link.get_attribute("href").split("#page=")
    assert f"page {number}" in link.inner_text()
    assert page.request.get(site.url + address).body() == asset("guideline_index", "sample.pdf").read_bytes()
