import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.swarm.conftest import bench

__all__ = ["bench"]

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        reason = "Chromium is not on PATH. Install it, for instance with `apt-get install chromium`."
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield opened
        opened.close()


@pytest.fixture
def open_page(browser):
    """Opens a file offline. The test fails if the page logs an error or asks for anything else."""
    pages, faults = [], []

    def start(path, **options):
        page = browser.new_page(offline=True, **options)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        pages.append(page)
        return page

    yield start
    for page in pages:
        page.close()
    assert faults == []
