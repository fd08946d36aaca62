"""Real Chromium, and the accessibility check."""

import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

_RULES = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
_BY_LOOK = ["color-contrast", "link-in-text-block", "scrollable-region-focusable", "target-size"]


@contextmanager
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        pytest.skip("needs Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=found, args=["--disable-gpu", "--disable-software-rasterizer"]
        )


def violations(page):
    """Every rule on a light, wide screen; then those that a dark phone could break."""
    page.evaluate(Axe().axe_script)
    found = []
    for scheme, width, rules in (("light", 1024, _RULES), ("dark", 320, _BY_LOOK)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 640})
        options = {"runOnly": rules, "resultTypes": ["violations"], "preload": False}
        broken = page.evaluate("options => axe.run(options).then(r => r.violations)", options)
        found += [(scheme, rule["id"], rule["nodes"][0]["html"]) for rule in broken]
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            found.append((scheme, "wider than the screen"))
    return found
