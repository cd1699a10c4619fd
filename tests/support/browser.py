"""Debian's Chromium under Playwright, with third-party cookies blocked, and a watch on what pages do."""

import json
from contextlib import contextmanager
from functools import cache
from urllib.parse import urlsplit

from tests.support.needs import ROOT, missing, module, program
from tests.support.patience import PATIENCE

WIDE, NARROW = {"width": 1366, "height": 860}, {"width": 420, "height": 860}
PATIENCE_MS = PATIENCE * 1000

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--test-third-party-cookie-phaseout",
]
_AXE = ROOT / "tests" / "support" / "axe" / "node_modules" / "axe-core" / "axe.min.js"
_REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
    console.error(`Content Security Policy: ${event.violatedDirective} ${event.blockedURI}`))"""


@contextmanager
def chromium():
    module("playwright")
    from playwright.sync_api import expect, sync_playwright

    path = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        yield browser
        browser.close()


class Visitor:
    """One person's browser. `faults` holds script errors, policy violations and requests to other hosts."""

    def __init__(self, browser, viewport=WIDE, locale="en-GB"):
        self.context = browser.new_context(viewport=viewport, locale=locale)
        self.context.set_default_timeout(PATIENCE_MS)
        self.context.add_init_script(_REPORT_VIOLATIONS)
        self.faults, self.urls = [], []
        self.context.on("request", self._requested)
        self.context.on("weberror", lambda error: self.faults.append(str(error.error)))
        self.context.on("console", self._logged)
        self.context.on("dialog", lambda dialog: (self.faults.append("a dialog"), dialog.dismiss()))
        self.page = self.context.new_page()

    def sign_in(self, url, token, path="/"):
        self.page.goto(url + path)
        self.page.locator("[name=token]").fill(token)
        self.page.keyboard.press("Enter")
        self.page.locator("[data-signed-in]").wait_for()
        self.page.wait_for_load_state()
        return self.page

    def _requested(self, request):
        self.urls.append(request.url)
        address = urlsplit(request.url)
        if address.scheme.startswith("http") and address.hostname not in ("127.0.0.1", "localhost"):
            self.faults.append(f"a request to {request.url}")

    def _logged(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)


@cache
def _axe():
    if not _AXE.is_file():
        missing("needs `npm ci --prefix tests/support/axe`")
    return _AXE.read_text(encoding="utf-8")


def accessibility_findings(page):
    """What axe-core finds serious or critical in a page or frame, as it now stands."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_axe())
    options = json.dumps({"resultTypes": ["violations"], "iframes": False, "preload": False})
    violations = page.evaluate(f"axe.run(document, {options}).then((found) => found.violations)")
    return [
        f"{one['id']}: {node['html'][:200]}"
        for one in violations
        if one["impact"] in ("serious", "critical")
        for node in one["nodes"]
    ]


def overflows(page):
    """Whether the page, or its open panel, has to be scrolled sideways."""
    boxes = "[document.documentElement, ...document.querySelectorAll('dialog[open]')]"
    return page.evaluate(f"{boxes}.some((box) => box.scrollWidth > box.clientWidth)")
