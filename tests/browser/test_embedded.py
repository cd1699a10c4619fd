"""The view in an EHR's frame: a real SMART launch across two sites, with third-party cookies blocked."""

from types import SimpleNamespace

import pytest
from PIL import Image

from overread.assets import asset
from overread.demo.ehr import SampleEhr
from overread.demo.hospital import Visit
from overread.store.charts import read_chart
from tests.support.browser import accessibility_findings, overflows
from tests.support.hospital import report
from tests.support.scans import saved
from tests.support.view import last_record, new_case, stored, token_for

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def ehr():
    with SampleEhr() as running:
        yield running


@pytest.fixture(scope="module")
def more_settings(ehr):
    return ehr.settings


@pytest.fixture(scope="module")
def charts(site, ehr):
    """Unused cases. The EHR is on 127.0.0.1, so a browser takes `localhost` for another site."""
    scan = report("scan", saved(Image.new("L", (400, 300), 200)), content_type="image/png")
    cases, service = [new_case(site, scan), *(new_case(site) for _ in range(7))], site.service
    visits = [
        Visit(read_chart(service.store, row.patient, service.settings.timezone), row.trigger)
        for row in (service.worklist.get(case.id) for case in cases)
    ]
    ehr.open(site.url.replace("127.0.0.1", "localhost"), visits)
    return SimpleNamespace(scanned=cases[0], unused=iter(cases[1:]))


def launch(page, ehr, case):
    page.goto(f"{ehr.url}/?patient={case.patient}")
    expect(page.frame_locator("iframe").locator("h1")).to_have_text(case.name)
    return page.frames[1]


def state(frame):
    return frame.locator(".banner .trigger .pill")


def test_a_launch_opens_on_its_patient_and_needs_no_cookie_or_storage(site, ehr, charts, visitor):
    case, person = next(charts.unused), visitor()
    frame = launch(person.page, ehr, case)
    assert frame.evaluate("document.cookie = 'probe=1; SameSite=None; Secure', document.cookie") == ""
    assert not frame.evaluate("document.hasFocus()")
    assert (accessibility_findings(frame), overflows(frame)) == ([], False)

    frame.get_by_role("button", name="Not relevant", exact=True).click()
    expect(state(frame)).to_have_text("Cleared")
    assert last_record(site, case).author.reference.rpartition("/")[0].endswith("Practitioner")
    frame.get_by_role("button", name="Undo").click()
    expect(state(frame)).to_have_text("Flagged")

    frame.locator(".urgent").get_by_role("button", name="Re-judge").click()
    frame.locator("#panel textarea").fill("It was a CT of the left knee.")
    frame.get_by_role("button", name="Ask again").click()
    expect(state(frame)).to_have_text("Cleared")
    frame.get_by_role("button", name="Restore").click()
    expect(state(frame)).to_have_text("Flagged")

    token = frame.evaluate("history.state.token")
    assert [url for url in person.urls if token in url] == []
    assert person.context.storage_state() == {"cookies": [], "origins": []}


def test_two_charts_in_one_tab_never_mix_even_after_a_reload(site, ehr, charts, visitor):
    one, other, page = next(charts.unused), next(charts.unused), visitor().page
    first = launch(page, ehr, one)
    add = "src => document.body.prepend(Object.assign(document.createElement('iframe'), {src}))"
    with page.expect_event("frameattached") as attached:
        page.evaluate(add, f"/launch?patient={other.patient}")
    second = attached.value
    expect(second.locator("h1")).to_have_text(other.name)

    for frame, case in ((first, one), (second, other)):
        with frame.expect_navigation():
            frame.evaluate("location.reload()")
        expect(frame.locator("h1")).to_have_text(case.name)
    first.locator(".item.urgent").press("n")
    expect(state(first)).to_have_text("Cleared")
    assert (stored(site, one).row.state, stored(site, other).row.state) == ("cleared", "flagged")

    second.get_by_role("link", name="Patient's cases").click()
    expect(second.locator(".case-row")).to_have_count(1)
    expect(second.locator(".case-row")).to_contain_text(other.name)
    second.locator(".open").evaluate("(link, path) => link.setAttribute('href', path)", one.path)
    second.locator(".open").press("Enter")
    expect(second.locator("h1")).to_have_text("Not found")


def test_the_guideline_and_the_language_switch_work_in_the_frame(ehr, charts, visitor):
    case, page = next(charts.unused), visitor().page
    frame = launch(page, ehr, case)
    frame.locator(".urgent").get_by_role("button", name="Evidence").click()
    with page.context.expect_page() as opened, page.expect_response("**/guidelines/*") as fetched:
        frame.get_by_role("link", name="Open page").click()
    size = asset("guideline_index", "sample.pdf").stat().st_size
    assert int(fetched.value.headers["content-length"]) == size
    opened.value.wait_for_url("blob:**#page=*", wait_until="commit")
    assert opened.value.evaluate("document.contentType") == "application/pdf"
    opened.value.close()

    frame.get_by_role("button", name="Close").click()
    frame.get_by_role("link", name="Česky").click()
    expect(state(frame)).to_have_text("Označeno")
    frame = launch(visitor().page, ehr, case)
    expect(state(frame)).to_have_text("Označeno")
    frame.get_by_role("link", name="English").click()
    expect(state(frame)).to_have_text("Flagged")


def test_a_launch_that_has_ended_says_so(site, ehr, charts, visitor):
    case = next(charts.unused)
    frame = launch(visitor().page, ehr, case)
    token = frame.evaluate("history.state.token")
    site.http().post("/signout", headers={"Authorization": f"Bearer {token}"}).raise_for_status()
    frame.get_by_role("button", name="Not relevant", exact=True).click()
    expect(frame.locator("#feedback")).to_contain_text("nothing was saved")
    assert stored(site, case).row.state == "flagged"


def test_a_callback_url_finishes_the_launch_only_in_the_frame_that_began_it(site, ehr, charts, visitor):
    case, page, other = next(charts.unused), visitor().page, visitor().page
    held = []
    page.route("**/smart/callback*frame=*", lambda route: held.append(route), times=1)
    with page.expect_request("**/smart/callback*frame=*") as asked:
        page.goto(f"{ehr.url}/?patient={case.patient}", wait_until="commit")
    callback = asked.value.url.partition("&frame=")[0]
    launch(other, ehr, case)
    other.locator("iframe").evaluate("(frame, url) => (frame.src = url)", callback)
    expect(other.frame_locator("iframe").locator("main")).to_contain_text("began elsewhere")
    held[0].continue_()
    expect(page.frame_locator("iframe").locator("h1")).to_have_text(case.name)
    assert page.frames[1].evaluate("window.name") == "overread"


def test_the_sample_ehrs_card_opens_its_case(site, ehr, charts, visitor):
    case, page = next(charts.unused), visitor().page
    frame = launch(page, ehr, case)
    frame.get_by_role("link", name="Patient's cases").click()
    expect(page.locator(".card")).to_contain_text("A needed prior is not in PACS")
    page.get_by_role("link", name="Open the case in Overread").click()
    expect(page.frame_locator("iframe").locator("h1")).to_have_text(case.name)


def test_a_tab_never_signs_as_whoever_signed_in_later_in_another(site, sign_in):
    case = new_case(site)
    first = sign_in(case.path)
    second, (token, name) = first.context.new_page(), token_for(site, "collector")
    second.goto(f"{site.url}/signin")
    second.locator("[name=token]").fill(token)
    second.keyboard.press("Enter")
    expect(second.locator(".who")).to_have_text(name)
    first.get_by_role("button", name="Not relevant", exact=True).click()
    expect(first.locator("#feedback")).to_contain_text("somebody else has since signed in")
    assert stored(site, case).row.state == "flagged"


def test_a_doubtful_scan_is_shown_in_the_frame(ehr, charts, visitor):
    frame = launch(visitor().page, ehr, charts.scanned)
    frame.locator(".item.urgent [data-panel*='/report']").first.click()
    expect(frame.locator("#panel img.scan")).not_to_have_js_property("naturalWidth", 0)
