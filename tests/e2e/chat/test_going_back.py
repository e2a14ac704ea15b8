"""Editing a message, regenerating an answer, forking, trying again, and a document's earlier versions."""

from playwright.sync_api import expect

from tests.support.browser import say
from tests.support.chat import attach, button, ended, log, open_thread, thread_id
from tests.support.console import field, go, portrait, press
from tests.support.server import ok
from tests.support.vendors import Call, Fail, Say


def answers(page):
    return log(page).locator(".prose")


def edit_first(page, text):
    button(page, "Edit").first.press("Enter")
    field(page, "Edited text").fill(text)


def test_an_edit_replaces_its_turn_and_the_later_ones_after_a_question(page, embedded):
    thread = open_thread(page, embedded, "One", "Two")
    edit_first(page, "Uno")
    portrait(page, "chat-edit")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("dialog")).to_contain_text("This answer and 1 later message leave")
    press(page, "Answer again")
    expect(answers(page)).to_have_text(["echo: Uno"])
    expect(page.locator(".conversation :focus")).to_have_count(1)
    ended(page)
    assert [message["content"] for message in embedded.messages(thread)] == ["Uno", "echo: Uno"]


def test_an_edit_survives_a_reload(page, embedded):
    open_thread(page, embedded, "One")
    edit_first(page, "Uno")
    page.once("dialog", lambda question: question.accept())
    page.reload()
    expect(field(page, "Edited text")).to_have_value("Uno")


def test_escape_asks_before_it_drops_an_edit(page, embedded):
    open_thread(page, embedded, "One")
    edit_first(page, "Uno")
    page.keyboard.press("Escape")
    press(page, "Leave")
    expect(button(page, "Edit")).to_be_focused()
    expect(log(page).locator(".question")).to_have_text("One")


def test_regenerate_gives_another_answer_to_the_same_message_and_files(page, model, marker):
    model.script(marker, Say("First."), Say("Second."))
    attach(page, "notes.txt")
    say(page, marker)
    press(page, "Regenerate")
    expect(answers(page)).to_have_text(["Second."])
    expect(button(log(page), "notes.txt")).to_be_visible()


def test_regenerate_names_the_calls_that_it_cannot_undo(page, embedded, model, marker):
    model.script(marker, Say(calls=[Call("slow")]), Say("Done."))
    open_thread(page, embedded, marker, agentId=embedded.agent(enabledTools={"slow": True}))
    press(page, "Regenerate")
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_text(["slow"])
    portrait(page, "chat-regenerate")
    press(page, "Cancel")
    assert len(ok(embedded.api.get("/runs"))["runs"]) == 1


def test_a_fork_goes_its_own_way_from_an_answer(page, embedded):
    original = open_thread(page, embedded, "One", "Two")
    button(page, "Fork from here").first.click()
    expect(page.get_by_role("heading", name="One (fork)")).to_be_visible()
    say(page, "Three")
    expect(answers(page)).to_have_text(["echo: One", "echo: Three"])
    portrait(page, "chat-fork")
    assert thread_id(page) != original
    assert [message["content"] for message in embedded.messages(original)] == ["One", "echo: One", "Two", "echo: Two"]


def test_a_message_that_a_fork_copied_can_be_edited(page, embedded):
    original = embedded.ask("One")["threadId"]
    go(page, f"chat/{ok(embedded.api.post(f'/threads/{original}/fork', json={}), 201)['thread']['id']}")
    edit_first(page, "Uno")
    press(page, "Send the edit")
    expect(answers(page)).to_have_text(["echo: Uno"])


def test_a_failed_workflow_is_not_offered_to_an_agent_again(page, embedded, model, marker):
    model.script(marker, Fail(400))
    graph = {"nodes": [{"id": "only", "agentId": "general", "prompt": marker}]}
    run_id = ok(embedded.api.post("/workflows/execute", json={"graph": graph, "mode": "async"}), 202)["runId"]
    go(page, f"chat/{embedded.finished(run_id)['threadId']}")
    expect(page.get_by_role("link", name="See the workflow's nodes")).to_be_visible()
    expect(button(page, "Try again").or_(button(page, "Regenerate")).or_(button(page, "Edit"))).to_have_count(0)


def test_each_turn_opens_the_version_that_it_wrote_and_a_failed_edit_opens_none(page, embedded, model, marker):
    calls = {
        f"{marker}-write": {"action": "write", "content": "Ship on Monday"},
        f"{marker}-edit": {"action": "edit", "oldText": "Monday", "newText": "Friday"},
        f"{marker}-miss": {"action": "edit", "oldText": "Sunday", "newText": "never"},
    }
    for message, call in calls.items():
        model.script(message, Say(calls=[Call("slate", call | {"name": "Plan"})]), Say("Done."))
    open_thread(page, embedded, *calls, agentId=embedded.agent(enabledTools={"slate": True}))
    expect(log(page).get_by_role("button", name="Open Plan")).to_have_text(["Open Plan, version 1", "Open Plan"])
    press(page, "Open Plan, version 1")
    page.reload()
    expect(page.get_by_role("complementary", name="Document")).to_contain_text("Ship on Monday")
    portrait(page, "chat-slate-version")
