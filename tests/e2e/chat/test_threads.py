"""Finding threads, and the trash."""

import threading

from playwright.sync_api import expect

from tests.support.accessibility import assert_touchable
from tests.support.browser import PHONE, console
from tests.support.chat import attach, button, ended, log, open_thread, start_chat, thread_id, threads
from tests.support.console import confirm, field, go, portrait, press
from tests.support.server import ok
from tests.support.vendors import Call, Say


def titles(page):
    return threads(page).locator(".thread-title")


def trashed(server, message):
    thread = server.ask(message)["threadId"]
    ok(server.api.delete(f"/threads/{thread}"), 204)
    return thread


def test_the_thread_that_was_last_used_comes_first(page, embedded):
    older, _ = (embedded.ask(title)["threadId"] for title in ("Older", "Newer"))
    expect(titles(page)).to_have_text(["Newer", "Older"])
    embedded.ask("Again", threadId=older)
    expect(titles(page)).to_have_text(["Older", "Newer"])


def test_a_search_lasts_through_opening_a_thread_and_a_reload(page, embedded):
    for title in ("Tides & moons at Sule", "Shopping"):
        embedded.ask(title)
    field(page, "Search titles").fill("sule &")
    expect(titles(page)).to_have_text(["Tides & moons at Sule"])
    titles(page).click()
    ended(page)
    page.reload()
    expect(field(page, "Search titles")).to_have_value("sule &")
    expect(titles(page)).to_have_text(["Tides & moons at Sule"])
    field(page, "Search titles").fill("volcano")
    expect(threads(page)).to_contain_text("No title in Chats has these words.")


def test_a_thread_in_the_trash_can_be_read_and_restored(page, embedded):
    trashed(embedded, "Old news")
    press(page, "Trash")
    titles(page).click()
    expect(log(page)).to_contain_text("echo: Old news")
    expect(field(page, "Message")).to_have_count(0)
    portrait(page, "chat-trash")
    button(page, "Restore").press("Enter")
    expect(field(page, "Message")).to_be_focused()


def test_one_thread_is_erased_alone_and_the_keyboard_stays_in_the_list(page, embedded):
    kept, _ = (trashed(embedded, title) for title in ("Kept", "Gone"))
    press(page, "Trash")
    confirm(page, "Erase Gone", "Erase")
    expect(titles(page)).to_have_text(["Kept"])
    expect(page.get_by_role("list", name="Trash")).to_be_focused()
    assert [thread["id"] for thread in ok(embedded.api.get("/threads/trash"))["threads"]] == [kept]


def test_after_restore_the_keyboard_stays_in_the_list(page, embedded):
    trashed(embedded, "Wanted")
    press(page, "Trash")
    button(page, "Restore Wanted").press("Enter")
    expect(threads(page)).to_contain_text("The trash is empty.")
    expect(page.get_by_role("list", name="Trash")).to_be_focused()


def test_an_open_thread_that_is_erased_elsewhere_says_so(page, embedded):
    thread = open_thread(page, embedded, "Hello")
    ok(embedded.api.delete(f"/threads/{thread}"), 204)
    assert embedded.api.post(f"/threads/{thread}/erase").is_success
    expect(log(page)).to_contain_text("There is no such thread")


def test_trashing_a_working_thread_says_that_it_goes_on_and_it_can_be_stopped_there(page, embedded, model, marker):
    model.script(marker, Say("Some words", hold=(hold := threading.Event())))
    start_chat(page, embedded, marker)
    expect(log(page)).to_contain_text("Some")
    thread = thread_id(page)
    press(page, "Move to trash")
    expect(page.get_by_role("dialog")).to_contain_text("Its run goes on in the trash")
    press(page.get_by_role("dialog"), "Move to trash")
    expect(page.get_by_role("heading", name="New chat")).to_be_visible()
    go(page, f"chat/{thread}")
    press(page, "Stop")
    expect(log(page)).to_contain_text("Stopped.")
    hold.set()


def test_an_edited_title_is_not_dropped_without_a_question(page, embedded):
    open_thread(page, embedded, "Hello")
    press(page, "Edit thread")
    field(page, "Title").fill("Greetings")
    page.keyboard.press("Escape")
    press(page, "Keep editing")
    press(page, "Save")
    expect(titles(page)).to_have_text(["Greetings"])


def test_on_a_phone_every_control_fits_a_finger(browser, embedded, model, marker):
    write = Call("slate", {"action": "write", "name": "Plan", "content": "# Plan"})
    model.script(marker, Say(calls=[write]), Say("Written."))
    trashed(embedded, "Old news")
    with console(browser, embedded, embedded.api.headers["X-Profile-Id"], **PHONE) as page:
        start_chat(page, embedded, marker, "slate")
        attach(page, "sent.txt")
        press(page, "Send")
        ended(page)
        attach(page, "next.txt")
        assert_touchable(page)
        portrait(page, "chat-touch")
        press(page, "Open Plan")
        expect(button(page, "Download document")).to_be_visible()
        assert_touchable(page)
        portrait(page, "chat-touch-slate")
        press(page, "Close document")
        press(page, "Threads")
        press(page, "Trash")
        expect(titles(page)).to_have_text(["Old news"])
        assert_touchable(page)
        portrait(page, "chat-touch-trash")
