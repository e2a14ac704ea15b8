"""A message that is being written, and its files."""

from playwright.sync_api import expect

from tests.support.assistants import SHOP, new_assistant
from tests.support.browser import say
from tests.support.chat import attach, button, ended, log, open_thread, thread_id, threads
from tests.support.console import field, go, portrait, press
from tests.support.server import ok


def reload_anyway(page):
    page.once("dialog", lambda question: question.accept())
    page.reload()


def waiting_files(page):
    return page.get_by_role("list", name="Files to send").get_by_role("listitem")


def test_each_thread_keeps_its_draft_over_a_reload(page, embedded):
    field(page, "Message").fill("For a new chat")
    open_thread(page, embedded, "Hello")
    field(page, "Message").fill("For this thread")
    reload_anyway(page)
    expect(field(page, "Message")).to_have_value("For this thread")
    page.get_by_role("link", name="New chat").click()
    expect(field(page, "Message")).to_have_value("For a new chat")


def test_a_sent_message_does_not_come_back_as_a_draft(page):
    say(page, "Hello")
    ended(page)
    page.reload()
    page.get_by_role("link", name="New chat").click()
    expect(page.get_by_role("heading", name="New chat")).to_be_visible()
    expect(field(page, "Message")).to_have_value("")


def test_a_reload_names_the_files_that_it_dropped(page):
    attach(page, "notes.txt")
    reload_anyway(page)
    expect(page.get_by_role("note")).to_have_text("The page was reloaded. Attach notes.txt again.")
    portrait(page, "chat-lost-file")


def test_a_file_can_be_sent_with_no_text(page):
    attach(page, "notes.txt")
    press(page, "Send")
    ended(page)
    expect(page.get_by_role("heading", name="notes.txt")).to_be_visible()
    expect(button(log(page), "notes.txt")).to_be_visible()


def test_an_assistant_asks_for_text_with_a_file_in_the_screens_words(page, embedded):
    agent = new_assistant(embedded, **SHOP)
    go(page, f"chat/new/{agent}")
    expect(field(page, "Agent")).to_have_value(agent)
    attach(page, "notes.txt")
    press(page, "Send")
    expect(page.get_by_role("alert")).to_contain_text("Write something with the file.")


def test_a_file_attached_during_a_send_waits_for_the_next_message(page):
    attach(page, "first.txt")
    page.route("**/v1/runs", lambda route: (attach(page, "second.txt"), route.continue_()), times=1)
    say(page, "Read this")
    ended(page)
    expect(waiting_files(page)).to_contain_text(["second.txt"])
    say(page, "And this")
    ended(page, 2)
    expect(log(page).get_by_title("Download")).to_have_text(["first.txt", "second.txt"])


def test_a_failed_upload_in_a_new_chat_keeps_the_message_and_leaves_no_thread(page, embedded):
    attach(page, "notes.txt")
    page.route("**/v1/attachments", lambda route: route.abort(), times=1)
    say(page, "Read this")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(waiting_files(page)).to_have_count(1)
    expect(threads(page)).to_contain_text("No threads yet")
    assert ok(embedded.api.get("/threads/trash"))["threads"] == []
    press(page, "Remove notes.txt")
    say(page, "Something else")
    ended(page)
    listed = ok(embedded.api.get("/threads"))["threads"]
    assert [(thread["id"], thread["title"]) for thread in listed] == [(thread_id(page), "Something else")]


def test_a_message_whose_reply_was_lost_runs_once_when_it_is_sent_again(page, embedded):
    attach(page, "notes.txt")
    page.route("**/v1/runs", lambda route: (route.fetch(), route.abort()), times=1)
    say(page, "Read this")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    press(page, "Send")
    ended(page)
    assert len(ok(embedded.api.get("/runs"))["runs"]) == 1
