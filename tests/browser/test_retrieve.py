"""Retrieve, in Chromium, against the demo's two archives."""

import pytest

from overread.demo.archives import SampleArchives
from tests.support.browser import accessibility_findings
from tests.support.hospital import open_case, order, patient

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def more_settings(tmp_path_factory):
    with SampleArchives(tmp_path_factory.mktemp("archives")).serving() as archives:
        yield {"archives": archives}


def test_one_click_fetches_the_study_and_the_page_follows(site, sign_in, monkeypatch):
    monkeypatch.setattr("overread.demo.archives._SECONDS_A_SLICE", 1)  # until its progress has been seen
    numbers = [
        {"system": "urn:oid:2.999.1.1", "value": "VZ1"},
        {"system": "urn:oid:2.999.1.2", "value": "519999/0005"},
    ]
    case = open_case(site.service, order(), patient(identifier=numbers, birthDate="1951-09-07"))
    page = sign_in()
    page.goto(f"{site.url}/cases/{case.id}")
    page.get_by_role("button", name="Retrieve", exact=True).click()
    expect(page.locator("[data-retrieving] [data-count]")).to_contain_text("/ 60")
    assert accessibility_findings(page) == []
    monkeypatch.undo()
    expect(page.locator(".banner .trigger .pill")).to_have_text("Cleared")
    expect(page.get_by_text("Retrieved 60 instances")).to_be_visible()
