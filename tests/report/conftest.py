import os
import shutil

import pytest

from tests.report.support import CONFIG, MARKET, replay

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="session")
def market_db(tmp_path_factory):
    """Shared, so only for reading."""
    return replay(tmp_path_factory.mktemp("report") / "market.db", MARKET.panel, CONFIG)


# Playwright runs an event loop, which must be gone before another module's async tests start.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("The browser tests need chromium on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        yield browser
        browser.close()


@pytest.fixture
def tab(browser):
    """Fails the test on a script error, or on anything that the page's policy had to block."""
    tab, errors = browser.new_page(viewport={"width": 1280, "height": 800}), []
    tab.set_default_timeout(90_000)
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.on("console", lambda line: line.type == "error" and errors.append(line.text))
    yield tab
    tab.close()
    assert [error for error in errors if "ERR_CONNECTION" not in error] == []
