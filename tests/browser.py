"""The console in Chromium, and over plain HTTP for what needs no browser."""

import os
import re
import shutil
from pathlib import Path

import pytest
import requests

SCREENSHOTS = Path(__file__).parent.parent / "screenshots"
WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]


@pytest.fixture(scope="session")
def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("The browser tests need chromium on PATH.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visitor(chromium):
    """Opens a page in a browser of its own. A script error or a breach of the CSP fails the test."""
    contexts, problems = [], []

    def note(message):
        # Refusals and lost connections are logged too, and tests cause those on purpose.
        expected = re.search(
            r"Failed to load resource|Response Status Error|^htmx:(afterRequest|sendError|sendAbort)",
            message.text,
        )
        if message.type == "error" and not (expected and "/static/" not in message.text):
            problems.append(message.text)

    def open_page(url, **options):
        contexts.append(chromium.new_context(**{"base_url": url, "viewport": WIDE} | options))
        page = contexts[-1].new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on(
            "response", lambda got: "/static/" in got.url and got.status > 399 and problems.append(got.url)
        )
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture
def signed_in(visitor):
    """`signed_in(baize, "/ui/runs")` is that page as the admin; any other client gives its own user's."""

    def open_page(client, path="/ui/runs", **options):
        page = visitor(client.url, **options)
        assert page.request.post("/ui/sign-in", form={"token": client.token}, max_redirects=0).status == 303
        page.goto(path)
        return page

    return open_page


def look(page, name):
    """Checks the page wide and light, then narrow and dark, and saves screenshots/NAME-*.png."""
    for label, size, scheme in (("phone", PHONE, "dark"), ("wide", WIDE, "light")):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        page.evaluate("scrollTo(0, 0)")
        page.screenshot(path=SCREENSHOTS / f"{name}-{label}.png", full_page=True, caret="initial")
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], f"{name} overflows"
        assert not _serious_findings(page), f"{name}, {label}"


def _serious_findings(page):
    if not (axe := os.environ.get("BAIZE_TEST_AXE")):
        return []
    if not page.evaluate("'axe' in window"):
        page.evaluate(Path(axe).read_text() + "; 0")
    found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    serious = [one for one in found if one["impact"] in ("serious", "critical")]
    return [(one["id"], [node["html"][:200] for node in one["nodes"][:3]]) for one in serious]


class Console:
    """A client's user, signed in without a browser. It posts as htmx does, so refusals come as JSON."""

    def __init__(self, client):
        self.url, self.session = client.url, requests.Session()
        home = self.session.post(f"{self.url}/ui/sign-in", {"token": client.token}, timeout=60)
        self.csrf = re.search(r'"X-CSRF-Token": "(\w+)"', home.text)[1]

    def get(self, path, **query):
        return self.session.get(self.url + path, params=query, allow_redirects=False, timeout=60)

    def post(self, path, form=None, **options):
        headers = {"X-CSRF-Token": self.csrf, "HX-Request": "true"}
        return self.session.post(self.url + path, form, headers=headers, timeout=60, **options)
