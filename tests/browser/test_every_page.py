"""Every page and panel, wide in English and narrow in Czech, on cases whose every field is markup."""

import pytest

from tests.support.browser import NARROW, WIDE, accessibility_findings, overflows
from tests.support.hl7 import orm
from tests.support.hospital import CHEST_IN_LIPOV, act, cancer, order, outside, report, study
from tests.support.view import board, new_case, new_document, stored

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>\"'</textarea>"
SHAPES = {
    "en-GB": (WIDE, "not a medical device"),
    "cs-CZ": (NARROW, "není zdravotnický prostředek"),
}
# A pill, a mark or a score that is coloured must also have words and a shape of its own.
COLOUR_ALONE = """[...document.querySelectorAll('.pill, .scores .toned')]
    .filter((one) => !one.querySelector('.icon') || !one.textContent.trim()).map((one) => one.outerHTML)"""


@pytest.fixture(scope="module")
def cases(site):
    priors = new_case(
        site,
        cancer(),
        study("s1", f"CT hrudníku {MARKUP}", "2026-02-20"),
        study("s2", "RTG kolene", "2015"),
        study("s3", "", "", status="registered"),
        report("d1", f"{MARKUP}\n{CHEST_IN_LIPOV[:-1]} {MARKUP}.\nPlánována MR mozku.", description=MARKUP),
        report("scan", b"\x89PNG\r\n\x1a\n", content_type="image/png", description=MARKUP),
        trigger=order(f"CT hrudníku {MARKUP}"),
        family=MARKUP,
    )
    case = stored(site, priors)
    site.service.actions.decide(act(case, MARKUP), case.active.priors.priors[0].candidate.id, "relevant")
    site.service.actions.rejudge(act(stored(site, priors), MARKUP), outside(case))
    site.load(order(id="unknown", subject="nobody", identifier=[{"value": "unknown-patient"}]))
    site.http("system").post("/fhir/ServiceRequest/unknown/$review")
    site.hl7(orm(exam=MARKUP, control="??"))
    return {
        "priors": priors,
        "document": new_document(site, f"{MARKUP} Metformin 850 mg twice a day."),
        "board": new_case(site, trigger=board(f"MDT plicní {MARKUP}")),
        "waiting": site.wait_for("unknown-patient", "waiting")["id"],
    }


def examine(page, where):
    assert accessibility_findings(page) == [], where
    assert not overflows(page), where
    assert page.evaluate(COLOUR_ALONE) == [], where
    assert page.locator("body script, body img").count() == 0, where


@pytest.mark.parametrize("locale", SHAPES)
def test_each_page(site, cases, sign_in, visitor, locale):
    viewport, disclaimer = SHAPES[locale]
    page = sign_in(viewport=viewport, locale=locale)
    paths = ["/?show=all", "/boards", f"/boards/{cases['board'].id}", "/problems", "/nowhere"]
    paths += [
        cases["priors"].path,
        cases["document"].path,
        f"/cases/{cases['waiting']}",
        "/signin",
        "/workbench",
    ]
    for path in paths:
        page.goto(site.url + path)
        page.evaluate("document.querySelectorAll('details').forEach((one) => one.open = true)")
        if path == "/workbench":
            page.locator("[data-fill]").last.click()
            page.locator(".scores").wait_for()
        expect(page.locator("footer")).to_contain_text(disclaimer)
        examine(page, path)
    page.locator("[data-command=keys]").click()
    examine(page, "the keys")


@pytest.mark.parametrize("locale", SHAPES)
def test_each_panel(site, cases, sign_in, locale):
    page, seen = sign_in(viewport=SHAPES[locale][0], locale=locale), set()
    for case in (cases["priors"], cases["document"]):
        page.goto(site.url + case.path)
        for opener in page.locator("main button[data-panel]:visible").all():
            last = opener.get_attribute("data-panel").partition("?")[0].rpartition("/")[2]
            kind = last if last.replace("-", "").isalpha() else "evidence"
            if kind in seen:
                continue
            seen.add(kind)
            opener.click()
            expect(page.locator("#panel .panel-top")).to_contain_text(case.name)
            examine(page, kind)
            page.keyboard.press("Escape")
    assert len(seen) == 15


def test_a_report_full_of_markup_stays_text(cases, sign_in):
    page = sign_in(cases["priors"].path)
    expect(page.locator("h1")).to_have_text(f"Eva {MARKUP}")
    page.locator(".item.urgent", has_text="Lipov").get_by_role("button", name="Evidence").click()
    assert page.locator("#panel .bounded").text_content().count(MARKUP) == 2
    expect(page.locator("#panel mark")).to_contain_text("v Lipově")
    page.get_by_text("The real record").click()
    page.locator("#panel .trace").first.wait_for()
    assert page.locator("body script, body img").count() == 0


def test_the_timeline_tells_its_marks_apart_by_shape(cases, sign_in):
    page = sign_in(cases["priors"].path)
    drawn = "marks => marks.map((one) => [one.classList[1], one.querySelector('.shape').outerHTML])"
    shapes = dict(page.locator(".timeline .mark").evaluate_all(drawn))
    assert len(shapes) == len(set(shapes.values())) == 4
    page.locator(".timeline .mark-missing .halo").click(force=True)
    expect(page.locator("#panel mark")).to_contain_text("v Lipově")


def test_a_printed_summary_has_the_patients_and_no_controls(cases, sign_in):
    page = sign_in(f"/boards/{cases['board'].id}")
    page.emulate_media(media="print")
    expect(page.get_by_role("article").last).to_be_visible()
    expect(page.locator("footer")).to_be_visible()
    assert page.locator("button:visible, nav:visible").count() == 0
