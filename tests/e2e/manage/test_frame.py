"""What every view relies on: the address, sign-in links, the focus and copying."""

import pytest
from playwright.sync_api import expect

from tests.support.console import confirm, field, fill, go, press, submit
from tests.support.server import RELAY_SECRET

NO_CLIPBOARD = "delete Navigator.prototype.clipboard"  # as on plain HTTP, anywhere but localhost
REFUSING_CLIPBOARD = "Clipboard.prototype.writeText = () => Promise.reject(new DOMException('', 'NotAllowedError'))"


def heading(page, name):
    return page.get_by_role("heading", name=name, exact=True)


def stored_secret(page):
    return page.evaluate("localStorage['skerry.secret']")


def load(page, url):
    """As a new page, where `goto` alone would only change the hash."""
    page.goto("about:blank")
    page.goto(url)


def new_webhook(page):
    """Leaves the dialog with its secret open."""
    go(page, "triggers")
    press(page, "New trigger")
    fill(page, {"Name": "Builds", "Fires": "On a webhook", "Prompt": "Explain it."})
    press(page, "Save")
    return page.get_by_role("group", name="Secret", exact=True).locator("code").inner_text()


def test_a_malformed_escape_in_the_address_stands_for_itself(page, embedded):
    load(page, f"{embedded.url}/#/%E0%A4%A")
    expect(heading(page, "New chat")).to_be_visible()
    go(page, "knowledge/100%")
    expect(page.get_by_role("alert")).to_contain_text("100%")


@pytest.mark.parametrize("stale", ["stale", "stale%"])
def test_a_stale_sign_in_link_leaves_the_stored_secret(page, embedded, stale):
    expect(heading(page, "New chat")).to_be_visible()
    load(page, f"{embedded.url}/#secret={stale}")
    expect(page.get_by_role("alert")).to_contain_text("link is out of date")
    expect(heading(page, "New chat")).to_be_visible()
    assert (stored_secret(page), page.url) == (RELAY_SECRET, f"{embedded.url}/?profile=default#/chat")


def test_a_good_sign_in_link_replaces_a_stale_secret_whose_refusal_comes_late(page, embedded):
    def hold_if_stale(route):
        if route.request.headers["x-relay-auth"] == "stale" and "/v1/threads" in route.request.url:
            held.append(route)
        else:
            route.continue_()

    held = []
    expect(heading(page, "New chat")).to_be_visible()
    home = page.url.partition("#")[0]
    page.goto(f"{embedded.url}/reference")
    page.evaluate("localStorage['skerry.secret'] = 'stale'")
    page.route("**/v1/**", hold_if_stale)
    with page.expect_request("**/v1/threads*"):
        page.goto(f"{home}#/skills")
    page.goto(f"{home}#secret={RELAY_SECRET}")
    expect(heading(page, "New chat")).to_be_visible()
    (late,) = held
    late.continue_()
    assert late.request.response().status == 401
    go(page, "skills")
    expect(page.get_by_text("No skills yet")).to_be_visible()
    assert stored_secret(page) == RELAY_SECRET


def test_the_focus_moves_to_the_view_when_its_holder_is_gone(page):
    link = page.get_by_role("link", name="Knowledge", exact=True)
    link.press("Enter")
    expect(page.get_by_text("No knowledge bases yet")).to_be_visible()
    expect(link).to_be_focused()
    press(page, "New knowledge base")
    submit(page, {"Name": "Handbook"}, "Create")
    expect(heading(page, "Handbook")).to_be_visible()
    expect(page.get_by_role("main")).to_be_focused()
    confirm(page, "Delete Handbook")
    expect(page.get_by_text("No knowledge bases yet")).to_be_visible()
    expect(page.get_by_role("main")).to_be_focused()


@pytest.mark.parametrize("clipboard", ["", NO_CLIPBOARD, REFUSING_CLIPBOARD], ids=["present", "missing", "refusing"])
def test_a_copy_button_copies_with_or_without_the_clipboard_api(page, clipboard):
    page.evaluate(f"() => {{ {clipboard} }}")
    secret = new_webhook(page)
    press(page, "Copy: Secret")
    expect(page.get_by_text("Copied.")).to_be_visible()
    expect(page.get_by_role("button", name="Copy: Secret")).to_be_focused()
    press(page, "Done")
    press(page, "New trigger")
    field(page, "Name").press("ControlOrMeta+v")
    expect(field(page, "Name")).to_have_value(secret)


def test_a_copy_button_says_when_the_browser_refuses(page):
    page.evaluate(f"() => {{ {NO_CLIPBOARD}; document.execCommand = () => false }}")
    new_webhook(page)
    press(page, "Copy: Secret")
    expect(page.get_by_text("The browser refused to copy")).to_be_visible()
