"""Headless Chromium, from PATH."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.server import RELAY_SECRET, ROOT

SCREENSHOTS = ROOT / ".cache" / "screenshots"
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True}
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Each context opens a window, whose address bar would load two pages of its own.
UNSEEN = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,PreloadTopChromeWebUI"
# Chromium reads only the last --disable-features, so what the tests need of Playwright's list is repeated.
STEADY = (
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,MediaRouter,PaintHolding,"
    "ThirdPartyStoragePartitioning,OptimizationHints,NetworkTimeServiceQuerying"
)
FEATURES_OFF = f"--disable-features={UNSEEN},SpareRendererForSitePerProcess,{STEADY}"
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
HOSTILE = (
    '<script>window.ran = 1</script>\n\n<img src="/taken" onerror="window.ran = 1"> <code><a/href="/taken">x</a> '
    "[link](javascript:window.ran=1) ![picture](/taken) <iframe src=/taken></iframe> <form><b style=color:red>"
)

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[*QUIET, FEATURES_OFF, LOOPBACK_ONLY])
        yield browser
        browser.close()


@contextmanager
def open_page(browser, url, **options):
    """Fails if the page throws, or does anything that its content security policy forbids."""
    faults = []
    with browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.goto(url)
        yield page
    assert faults == []


@contextmanager
def console(browser, server, profile=None, **options):
    """Waits until it is signed in. Until then it changes its own address, which a `goto` would take for its arrival."""
    query = f"?profile={profile}" if profile else ""
    with open_page(browser, f"{server.url}/{query}#secret={RELAY_SECRET}", **options) as page:
        expect(page.get_by_role("button", name="Skip to content")).to_be_attached()
        yield page


def screenshot(page, name):
    """Kept for people to look at. Fails if the page is wider than its window."""
    page.screenshot(path=SCREENSHOTS / f"{name}.png", animations="disabled")
    assert page.evaluate(
        "[document.documentElement, ...document.querySelectorAll('main')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def say(page, text):
    page.get_by_label("Message").fill(text)
    page.get_by_label("Message").press("Enter")


def assert_inert(part):
    """Nothing of HOSTILE has become an element here, or has run."""
    expect(part.locator("script, img, iframe, b, [href*=taken], [href^=javascript]")).to_have_count(0)
    assert part.evaluate("() => window.ran") is None
