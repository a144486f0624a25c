"""The system's Chromium, kept from talking to anything but the page."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.servers.programs import require

DESKTOP = {"width": 1280, "height": 860}
PHONE = {"width": 360, "height": 740}
_QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
)


@contextmanager
def chromium():
    path = require("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        yield browser
        browser.close()
