"""Chromium, for the page's tests. Run this file on a recording to take the README's screenshot.

python tests/browsing.py RECORDING TIME FILE
"""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from running import lines, program

REFRESH = 5000


def keep(page, name):
    if folder := os.environ.get("FIRSTFAULT_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@contextmanager
def chromium():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        # Names under .test lead to loopback, so that a test can play another site.
        yield playwright.chromium.launch(executable_path=path, args=["--host-resolver-rules=MAP *.test 127.0.0.1"])


@contextmanager
def visiting(browser, url, width=1280, scheme="light", scale=1):
    """The page, which must end with no script error and no breach of its policy, and have asked no other host."""
    problems, asked = [], set()
    options = {"viewport": {"width": width, "height": 844}, "color_scheme": scheme, "device_scale_factor": scale}
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: problems.extend([line.text] * ("Content Security Policy" in line.text)))
        page.on("request", lambda request: asked.add(request.url.split("/")[2]))
        page.clock.install()
        page.goto(url)
        yield page
    assert problems == []
    assert asked == {url.split("/")[2]}


def screenshot(recording, time, file):
    """The report's first incident to be detected after `time`, down to its charts."""
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        report = Path(folder) / "report.html"
        incident = next(each for each in lines("replay", recording, "--report", report) if each["detected_at"] > time)
        with visiting(browser, report.as_uri(), 1280, scale=1.5) as page:
            article = page.locator(f"[id='{incident['id']}']")
            box, charts = article.bounding_box(), article.locator("section:has(.chart)").bounding_box()
            clip = {"x": box["x"] - 12, "y": box["y"] - 12, "width": box["width"] + 24}
            page.screenshot(
                path=file, full_page=True, clip=clip | {"height": charts["y"] + charts["height"] + 12 - clip["y"]}
            )


if __name__ == "__main__":
    screenshot(*sys.argv[1:])
