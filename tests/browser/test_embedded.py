"""The view in an EHR's frame: a real SMART launch across two sites, with third-party cookies blocked."""

import pytest

from overread.assets import asset
from overread.demo.ehr import SampleEhr
from overread.demo.hospital import Visit
from overread.store.charts import read_chart
from tests.support.browser import accessibility_findings, overflows
from tests.support.view import last_record, new_case, stored

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def ehr():
    with SampleEhr() as running:
        yield running


@pytest.fixture(scope="module")
def more_settings(ehr):
    return {"smart_issuers": [ehr.authorisation.issuer], "smart_role": "collector", "smart_patients": "id"}


@pytest.fixture(scope="module")
def charts(site, ehr):
    """Unused cases. The EHR is on 127.0.0.1, so a browser takes `localhost` for another site."""
    cases, service = [new_case(site) for _ in range(5)], site.service
    visits = [
        Visit(read_chart(service.store, row.patient, service.settings.timezone), row.trigger)
        for row in (service.worklist.get(case.id) for case in cases)
    ]
    ehr.open(site.url.replace("127.0.0.1", "localhost"), visits)
    return iter(cases)


def launch(page, ehr, case):
    page.goto(f"{ehr.url}/?patient={case.patient}")
    expect(page.frame_locator("iframe").locator("h1")).to_have_text(case.name)
    return page.frames[1]


def state(frame):
    return frame.locator(".banner .trigger .pill")


def test_a_launch_opens_on_its_patient_and_needs_no_cookie_or_storage(site, ehr, charts, visitor):
    case, person = next(charts), visitor()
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
    one, other, page = next(charts), next(charts), visitor().page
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
    case, page = next(charts), visitor().page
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
    case = next(charts)
    frame = launch(visitor().page, ehr, case)
    token = frame.evaluate("history.state.token")
    site.http().post("/signout", headers={"Authorization": f"Bearer {token}"}).raise_for_status()
    frame.get_by_role("button", name="Not relevant", exact=True).click()
    expect(frame.locator("#feedback")).to_contain_text("nothing was saved")
    assert stored(site, case).row.state == "flagged"
