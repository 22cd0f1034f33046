"""A real browser for the tests of a module."""

import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("FARM_TEST_BROWSER") or shutil.which("chromium")
    if not program:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("NO BROWSER TESTS THE DASHBOARD: install chromium, or set FARM_TEST_BROWSER")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE, timeout=PATIENCE_MS)


@pytest.fixture
def page(browser):
    """Fails its test if a script breaks, the page's own policy refuses a part, or another host is asked."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        opened = context.new_page()
        opened.on("pageerror", faults.append)
        opened.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        opened.on(
            "request", lambda r: urlsplit(r.url).hostname in (None, "127.0.0.1") or faults.append(r.url)
        )
        yield opened
    assert faults == []


def assert_markup_is_text(page, *texts):
    for text in texts:
        assert text in page.locator("main").text_content()
    assert page.locator("body script, body img").count() == 0
    assert page.evaluate("window.ran") is None
