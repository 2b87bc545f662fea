"""A real headless Chromium. A test module asks for it with `pytest_plugins = ["browser"]`."""

import shutil
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import Page, sync_playwright

EXECUTABLES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
# Without these, Chromium calls home as it starts.
FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
TIMEOUT_MS = 120_000


@dataclass
class Tab:
    """A page, with every address that it asked for and every error that it logged."""

    page: Page
    requests: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


# Not for the whole session: Playwright holds this thread's event loop, which Prefect needs too.
@pytest.fixture(scope="module")
def chromium():
    executable = next(filter(None, map(shutil.which, EXECUTABLES)), None)
    if not executable:
        pytest.fail("These tests need Chromium or Chrome. `make install` sets it up.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def tab(chromium):
    with chromium.new_context() as context:
        context.set_default_timeout(TIMEOUT_MS)
        tab = Tab(context.new_page())
        tab.page.on("request", lambda request: tab.requests.append(request.url))
        tab.page.on("pageerror", lambda error: tab.errors.append(str(error)))
        tab.page.on(
            "console", lambda message: message.type == "error" and tab.errors.append(message.text)
        )
        yield tab
