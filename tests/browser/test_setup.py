"""An administrator's day in the set-up, and the workbench's mapping."""

import json
import tomllib

import pytest

from overread.service.accounts import Accounts
from overread.service.sessions import Session
from overread.service.tokens import Tokens
from tests.support.browser import NARROW, WIDE, accessibility_findings, overflows
from tests.support.hospital import ALENA, CHEST_IN_LIPOV, TODAY, report, settings_in, study
from tests.support.model_server import Fail, ModelServer
from tests.support.serving import InProcess, eventually
from tests.support.view import new_case, new_document, stored
from tests.support.web import bearer

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(2)>\"'</textarea>"
KEY = "sk-typed-in-the-view"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Unlike the other modules', its settings name no directory."""
    given = settings_in(tmp_path_factory.mktemp("setup"), poll=False)
    with InProcess(given.model_copy(update={"facilities": None}), today=TODAY) as running:
        uploaded = {"file": ("all.csv", given.facilities.read_bytes())}
        assert running.http("admin").post("/api/setup/facilities/upload", files=uploaded).is_success
        yield running


def fill(form, **values):
    for name, value in values.items():
        form.locator(f"[name={name}]").fill(value)


def saved(page, form):
    form.locator(".primary").press("Enter")
    expect(page.locator("#toast")).to_contain_text("Saved")


def test_a_token_is_made_shown_once_and_revoked_by_keyboard(site, sign_in):
    page = sign_in("/", "admin")
    expect(page.locator(".top nav a")).to_have_text(["Set-up"])
    page.locator("#new-token-name").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#secret")).to_be_focused()
    secret = page.locator("#secret").input_value()
    assert site.http().get("/api/me", headers=bearer(secret)).json()["roles"] == ["reader"]

    entry = page.locator("li", has_text=MARKUP)
    entry.locator("summary").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#ended")).to_contain_text(MARKUP)
    assert secret not in page.content()
    assert not Tokens(site.service.database).find(secret).valid


def test_a_new_facility_places_an_open_cases_prior_and_a_failed_save_keeps_what_was_typed(site, sign_in):
    case = new_case(site, report("d1", CHEST_IN_LIPOV.replace("Lipově", "Kocourkově")))
    assert stored(site, case).active.priors.priors[0].candidate.facility is None
    page = sign_in("/setup/facilities", "admin", locale="cs-CZ")
    page.locator("#new-facility-open > summary").click()
    form = page.locator("#new-facility")
    fill(form, ae_title="KOCOUR", name="Nemocnice Kocourkov", city="Kocourkov", contact=MARKUP, icz="123")
    form.locator(".primary").press("Enter")
    expect(form.locator(".feedback")).to_contain_text("osm číslic")
    expect(form.locator("[name=icz]")).to_be_focused()

    fill(form, icz="12345678")
    assert site.http("admin").post("/api/setup/facilities", json={"ae_title": "X", "name": MARKUP}).is_success
    page.keyboard.press("Enter")
    expect(form.locator(".feedback")).to_contain_text("změnil někdo jiný")
    expect(form.locator("[name=contact]")).to_have_value(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator(".entries")).to_contain_text("Nemocnice Kocourkov")
    expect(page.locator(".entries")).to_contain_text(MARKUP)
    eventually(lambda: stored(site, case).active.priors.priors[0].candidate.facility == "KOCOUR")


def test_a_guideline_is_uploaded_with_progress_and_a_bad_file_says_why(site, sign_in):
    page = sign_in("/setup/guidelines", "admin")
    form = page.locator("#new-guideline")

    def upload(content):
        form.locator("[name=file]").set_input_files(
            {"name": "plíce.txt", "mimeType": "text/plain", "buffer": content}
        )
        form.locator(".primary").press("Enter")

    fill(form, title=MARKUP)
    upload(b"<!doctype html><html>Sign in</html>")
    expect(form.locator(".feedback")).to_contain_text("plíce.txt: this is a web page")
    with site.service.library.guidelines._adding:  # holds the indexing, so that its bar can be seen
        upload("Kontrolní CT hrudníku se provádí každého půl roku.".encode())
        expect(form.get_by_role("progressbar", name="Working")).to_be_visible()
    expect(page.locator(".entries")).to_contain_text(MARKUP)
    assert site.service.library.guidelines.search("kontrolní CT")


def test_the_policy_is_previewed_and_then_changes_what_the_preview_said(site, sign_in, visitor):
    newer = study("s1", "CT hrudníku", "2025-12-20")
    case = new_case(site, newer, report("d1", CHEST_IN_LIPOV))
    assert stored(site, case).row.state == "flagged"
    page = sign_in("/setup/policy", "admin")
    page.locator("#policy-newest_per_region").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("#preview")).to_be_focused()
    expect(page.locator("#effects .pill")).to_have_text(["Flagged", "Cleared"])
    assert case.name not in page.content() and case.id not in page.content()
    assert stored(site, case).row.state == "flagged"

    both = Accounts(site.service).sessions.start(Session(author=ALENA, roles=frozenset({"admin", "reader"})))
    policy = {"name": "short", "text": "Keep one.", "newest_per_region": 1}
    assert case.name in site.http().post("/setup/policy/preview", json=policy, headers=bearer(both)).text

    saved(page, page.locator("#policy"))
    eventually(lambda: stored(site, case).row.state == "cleared")


def test_a_model_is_tried_saved_and_seated_on_the_council(site, sign_in):
    case, page = new_document(site), sign_in("/setup/models", "admin")
    with ModelServer(Fail(401, "bad key")) as model:
        form = page.locator("#new-model")
        fill(form, name="scripted", url=model.url(), key=KEY)
        form.get_by_role("button", name="Try it").click()
        expect(form.locator(".feedback")).to_contain_text("The try failed")
        model.script[:] = [{"verdict": "pass", "signals": []}]
        form.get_by_role("button", name="Try it").click()
        expect(form.locator(".feedback")).to_contain_text("The model answered")
        saved(page, form)
        expect(page.locator(".entries")).to_contain_text("a key is saved")
        expect(form.locator("[name=key]")).to_have_value("")
        assert KEY not in page.content()

        page.get_by_role("link", name="Council").click()
        page.locator("#new-seat-clinical-note-open > summary").click()
        form = page.locator("#new-seat-clinical-note")
        fill(form, role="pharmacist", criteria=f"Look for interactions. {MARKUP}")
        form.locator("select").select_option("openai-compatible:scripted")
        saved(page, form)
        (vote,) = eventually(lambda: stored(site, case).active.document.reviewed.review.votes)
        assert (vote.role, vote.judge.name) == ("pharmacist", "openai-compatible:scripted")
        assert MARKUP in model.requests[-1].system
        assert model.requests[-1].headers["authorization"] == f"Bearer {KEY}"


def test_an_export_is_mapped_as_one_types(sign_in):
    page = sign_in("/workbench", "reader")
    page.get_by_role("link", name="Map an export").click()
    page.get_by_role("button", name="A scribe's export").click()
    mapped = page.locator("#mapped")
    expect(mapped).to_contain_text("Records mapped: 2 of 2")
    expect(mapped.locator(".pill").first).to_have_text("Flagged")
    assert tomllib.loads(page.locator("#mapping-file").inner_text())["pack"] == "'clinical-note'"

    page.locator("#map-document").fill("note.section")
    expect(mapped).to_contain_text("Record 2: document: the expression finds nothing")
    page.locator("#export").fill(
        json.dumps(
            {
                "encounters": [
                    {"ref": MARKUP, "turns": [{"speaker": "A", "text": "B"}], "note": {"section": MARKUP}}
                ]
            }
        )
    )
    expect(mapped.locator("h2").first).to_contain_text(MARKUP)


@pytest.mark.parametrize(("locale", "viewport"), [("en-GB", WIDE), ("cs-CZ", NARROW)])
def test_each_page_is_accessible_and_fits(site, visitor, locale, viewport):
    session = Session(author=ALENA, roles=frozenset({"admin", "collector"}))
    page = visitor(locale=locale, viewport=viewport).page
    page.set_extra_http_headers(bearer(Accounts(site.service).sessions.start(session)))
    for path in ("", "/facilities", "/guidelines", "/policy", "/models", "/council", None):
        page.goto(site.url + ("/workbench/mapping" if path is None else f"/setup{path}"))
        if path is None:
            page.locator("[data-fill]").click()
            page.locator("#mapping-file").wait_for()
        folded = page.locator("li:first-child details, .card > details")
        folded.evaluate_all("all => all.forEach((one) => one.open = true)")
        assert (accessibility_findings(page), overflows(page)) == ([], False), path
        assert page.locator("body script, body img").count() == 0
