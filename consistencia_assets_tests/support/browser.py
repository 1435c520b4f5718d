"""A page in Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from consistencia_assets_tests.support.servers import unavailable

# Chromium would otherwise call home.
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def browser_page(**options):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("a browser", "install Chromium")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as browser:
        page = browser.new_page(viewport={"width": 1600, "height": 1000}, **options)
        page.set_default_timeout(120_000)
        yield page
