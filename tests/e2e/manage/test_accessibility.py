"""Every view that the navigation offers, and each of its tabs. `portrait` checks the same of screens with data."""

import re

from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible, assert_touchable
from tests.support.assistants import SHOP, new_assistant
from tests.support.browser import PHONE, console, open_page
from tests.support.console import confirm, go, press
from tests.support.server import ok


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


def test_every_view_on_a_phone(browser, embedded):
    with console(browser, embedded, embedded.api.headers["X-Profile-Id"], **PHONE) as page:
        press(page, "Menu")
        check(page)
        for title in page.get_by_role("navigation", name="Console").get_by_role("link").all_inner_texts():
            page.get_by_role("navigation", name="Console").get_by_role("link", name=title).click()
            expect(page).to_have_title(f"{title.strip()} · Skerry")
            check_with_tabs(page)
            press(page, "Menu")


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


def test_the_focus_stays_near_a_row_that_was_deleted(page, embedded):
    for name in ("First", "Second"):
        ok(embedded.api.post("/skills", json={"displayName": name, "prompt": "Do it."}), 201)
    go(page, "skills")
    confirm(page, "Delete First")
    expect(page.get_by_role("row")).to_have_count(2)
    expect(page.locator("table :focus")).to_have_text(re.compile("Second"))
