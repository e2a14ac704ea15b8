"""Every view that the navigation offers, and each of its tabs. `portrait` checks the same of screens with data."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible, assert_touchable
from tests.support.assistants import SHOP, new_assistant
from tests.support.browser import PHONE, console, open_page
from tests.support.console import confirm, go, press
from tests.support.mcp_servers import add, local
from tests.support.server import ROOT, ok

VIEWS = sorted({file.stem for file in (ROOT / "chalicelib" / "console" / "views").glob("*.js")} - {"sign-in"})


def check(page):
    expect(page.get_by_role("heading", level=1).first).to_be_visible()
    expect(page.get_by_role("status", name="Loading")).to_have_count(0)
    assert_accessible(page)
    assert_touchable(page)


def check_with_tabs(page):
    check(page)
    for each in page.get_by_role("tab").all()[1:]:
        each.click()
        check(page)


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_on_a_phone(browser, embedded, view):
    with console(browser, embedded, embedded.api.headers["X-Profile-Id"], **PHONE) as page:
        press(page, "Menu")
        assert_touchable(page)
        link = page.get_by_role("navigation", name="Console").locator(f"a[href='#/{view}']")
        title = link.inner_text().strip()
        link.click()
        expect(page).to_have_title(f"{title} · Skerry")
        check_with_tabs(page)


def test_every_tab_of_an_assistant_on_a_phone(browser, embedded):
    agent = new_assistant(embedded, **SHOP)
    with console(browser, embedded, embedded.api.headers["X-Profile-Id"], **PHONE) as page:
        go(page, f"agents/{agent}")
        expect(page.get_by_role("tab", name="Flows")).to_be_visible()
        check_with_tabs(page)


def test_the_pages_that_need_no_sign_in(browser, embedded):
    agent = new_assistant(embedded, **SHOP, public=True)
    for address in ("/", f"/v1/public/{agent}/chat"):
        with open_page(browser, embedded.url + address, **PHONE) as page:
            check(page)


def tab_to(page, name):
    """Presses Tab until the button with this name has the focus."""
    button = page.get_by_role("button", name=name, exact=True)
    expect(button).to_be_visible()
    for _ in range(60):
        if button.evaluate("button => button === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {name}.")


def test_a_rows_dialog_is_opened_and_closed_by_keyboard_on_a_phone(browser, embedded):
    webhook = {"name": "Builds", "kind": "webhook", "modeId": "general", "prompt": "{{webhook.body}}"}
    ok(embedded.api.post("/triggers", json=webhook), 201)
    ok(embedded.api.post("/skills", json={"displayName": "Brief", "prompt": "Do it."}), 201)
    add(embedded, local())
    buttons = {"triggers": "How to call Builds", "skills": "Edit Brief", "mcp": "Edit Small"}
    with console(browser, embedded, embedded.api.headers["X-Profile-Id"], **PHONE) as page:
        for view, name in buttons.items():
            go(page, view)
            tab_to(page, name)
            page.keyboard.press("Enter")
            expect(page.locator("dialog :focus")).to_be_visible()
            check(page)
            page.keyboard.press("Escape")
            expect(page.get_by_role("button", name=name)).to_be_focused()


def test_on_a_phone_the_keyboard_follows_from_a_chat_to_the_threads(browser, embedded):
    with console(browser, embedded, embedded.api.headers["X-Profile-Id"], **PHONE) as page:
        tab_to(page, "Threads")
        page.keyboard.press("Enter")
        expect(page.locator(".chat.listing")).to_be_focused()
        page.keyboard.press("Tab")
        expect(page.get_by_role("link", name="New chat")).to_be_focused()


def test_the_focus_stays_near_a_row_that_was_deleted(page, embedded):
    for name in ("First", "Second"):
        ok(embedded.api.post("/skills", json={"displayName": name, "prompt": "Do it."}), 201)
    go(page, "skills")
    confirm(page, "Delete First")
    expect(page.get_by_role("row")).to_have_count(2)
    expect(page.locator("table :focus")).to_have_text(re.compile("Second"))
