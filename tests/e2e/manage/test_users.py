import json

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import assert_touchable
from tests.support.browser import PHONE, console
from tests.support.console import confirm, field, go, portrait, press, row, submit
from tests.support.server import ok
from tests.support.users import as_user

ADA = "auth0|ada/1?#"


@pytest.fixture
def spent(embedded):
    """Ada and another user have each had a run. Gives the tokens of hers."""
    tokens = []
    for user, group in [(ADA, "acme"), ("bob", None)]:
        client = as_user(embedded, user, group)
        tokens.append(client.ask(f"{user} asks", agentId="general")["usage"]["totalTokens"])
        client.disconnect()
    return tokens[0]


@pytest.fixture
def ada(page, spent):
    go(page, "users")
    page.get_by_role("link", name=ADA).click()
    expect(page.get_by_role("heading", name=ADA)).to_be_visible()
    return page


def test_users_are_listed_by_group_and_opened_by_id(page, spent):
    go(page, "users")
    expect(row(page, "bob")).to_be_visible()
    portrait(page, "users")
    page.get_by_role("link", name="acme").click()
    expect(row(page, "bob")).to_have_count(0)
    field(page, "User id").fill("bob")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="bob")).to_be_visible()


def test_a_user_has_their_own_threads_and_spending(ada, spent):
    expect(ada.get_by_role("table", name="Threads").get_by_role("link")).to_have_count(1)
    expect(ada.get_by_role("region", name="Spending").get_by_role("definition").nth(2)).to_have_text(f"{spent:,}")
    ada.get_by_role("table", name="Threads").get_by_role("link").click()
    expect(ada.get_by_role("log")).to_contain_text(f"{ADA} asks")


def test_a_memory_is_added_edited_and_deleted(ada):
    press(ada, "New memory")
    submit(ada, {"Text": "Wears size 41."})
    press(ada, "Edit “Wears size 41.”")
    submit(ada, {"Text": "Wears size <b>42</b>."})
    expect(row(ada, "Wears size <b>42</b>.")).to_be_visible()
    portrait(ada, "user")
    confirm(ada, "Delete “Wears size <b>42</b>.”")
    expect(ada.get_by_text("Nothing is remembered.")).to_be_visible()


def test_a_memory_is_added_by_keyboard_on_a_phone(browser, embedded, spent):
    with console(browser, embedded, embedded.api.headers["X-Profile-Id"], **PHONE) as page:
        go(page, "users/bob")
        expect(page.get_by_role("link", name="bob asks")).to_be_visible()
        expect(page.get_by_text("Nothing is remembered.")).to_be_visible()
        assert_touchable(page)
        page.get_by_role("link", name="bob asks").focus()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(field(page, "Text")).to_be_focused()
        page.keyboard.type("Likes tea.")
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(row(page, "Likes tea.")).to_be_visible()
        expect(page.get_by_role("button", name="New memory")).to_be_focused()


def test_a_user_is_exported(ada):
    with ada.expect_download() as download:
        press(ada, "Export")
    assert json.loads(download.value.path().read_text())["user"]["id"] == ADA


def test_a_user_is_erased_and_the_others_stay(ada, embedded):
    confirm(ada, "Erase", "Erase")
    expect(ada.get_by_role("table", name="Users").get_by_role("link")).to_have_text(["bob"])
    assert [thread["userId"] for thread in ok(embedded.api.get("/threads"))["threads"]] == ["bob"]
