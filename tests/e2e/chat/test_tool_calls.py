"""Approving a tool call, and what the chat says became of it."""

import threading

from playwright.sync_api import expect

from tests.support import plugin
from tests.support.accessibility import assert_touchable
from tests.support.browser import HOSTILE, PHONE, assert_inert, console, say
from tests.support.chat import button, ended, log, start_chat, threads
from tests.support.console import field, go, portrait, press
from tests.support.server import eventually, ok
from tests.support.vendors import Call, Say

LETTER = {
    "to": ["ada@example.test", "bo@example.test"],
    "subject": "Tides",
    "body": "Dear Ada,\n\nHigh water is at noon.",
}


def outcomes(page):
    """Those on the closed Thinking line."""
    return log(page).locator(".thinking > summary .badge")


def test_done_failed_and_denied_calls_differ_in_the_chat_and_on_the_run(page, embedded, model, marker):
    model.script(marker, Say(calls=[Call("slow"), Call("broken"), Call("risky")]), Say("That is all."))
    start_chat(page, embedded, marker, "slow", "broken", "risky")
    press(page, "Deny")
    ended(page)
    expect(outcomes(page)).to_have_text(["slow: done", "broken: failed", "risky: denied"])
    log(page).get_by_text("Thinking").click()
    expect(page.get_by_role("list", name="Steps").locator(".badge")).to_have_text(["done", "failed", "denied"])
    portrait(page, "chat-call-states")
    page.get_by_role("link", name="Open run").click()
    expect(page.get_by_role("region", name="Steps").locator(".badge")).to_have_text(["done", "failed", "denied"])


def test_what_only_the_server_can_be_given_is_something_to_ask_for(page, embedded, model, marker):
    model.script(marker, Say(calls=[Call("search_tools", {"query": "tides"})]), Say("I could not."))
    start_chat(page, embedded, marker, "search_tools")
    ended(page)
    log(page).get_by_text("Thinking").click()
    expect(page.get_by_role("list", name="Steps")).to_contain_text("Ask whoever runs the server to set it up.")


def test_after_stop_a_call_that_had_started_may_have_happened(page, embedded, model, marker, tmp_path):
    ledger = tmp_path / "ledger"
    model.script(marker, Say(calls=[Call("slow", {"ledger": str(ledger), "until": str(tmp_path / "never")})]))
    start_chat(page, embedded, marker, "slow")
    eventually(lambda: plugin.lines(ledger))
    press(page, "Stop")
    expect(outcomes(page)).to_have_text(["slow: may have happened"])
    expect(log(page).get_by_role("note")).to_contain_text("may have taken effect")
    portrait(page, "chat-may-have-happened")


def test_after_stop_a_call_that_had_not_started_is_stopped(page, embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky")]))
    start_chat(page, embedded, marker, "risky")
    expect(button(page, "Deny")).to_be_visible()
    press(page, "Stop")
    expect(outcomes(page)).to_have_text(["risky: stopped"])
    expect(button(page, "Deny")).to_have_count(0)


def test_an_email_is_approved_as_a_letter_on_a_phone(browser, own_server, model, marker):
    mail = {"SKERRY_MAIL_FROM": "me@example.test", "SKERRY_SMTP_HOST": "127.0.0.1"}
    server = own_server(mail)
    model.script(marker, Say(calls=[Call("send_email", LETTER | {"replyTo": "cy@example.test"})]))
    with console(browser, server, **PHONE) as page:
        start_chat(page, server, marker, "send_email")
        press(page, "Send")
        letter = page.get_by_role("group", name="Letter")
        expect(letter.get_by_role("term")).to_have_text(["To", "Subject", "Reply to"])
        expect(letter.get_by_role("listitem")).to_have_text(LETTER["to"])
        assert letter.inner_text().endswith(LETTER["body"])
        assert_touchable(page)
        portrait(page, "chat-letter")


def test_markup_in_a_request_stays_text(page, embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky", {"to": HOSTILE, "body": HOSTILE, "<b>name": {"deep": HOSTILE}})]))
    start_chat(page, embedded, marker, "risky")
    expect(page.get_by_role("group", name="Letter")).to_contain_text("<script>window.ran = 1</script>")
    assert_inert(log(page))


def test_no_second_request_comes_under_the_pointer(page, embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky", {"note": "first"}), Call("risky", {"note": "second"})]))
    start_chat(page, embedded, marker, "risky")
    first, second = (page.get_by_role("region", name="Approve risky").filter(has_text=n) for n in ("first", "second"))
    button(first, "Allow once").hover()
    place = button(first, "Allow once").bounding_box()
    page.mouse.down()
    page.mouse.up()
    expect(outcomes(page)).to_have_text(["risky: done"])
    expect(button(second, "Allow once")).to_be_visible()
    assert first.get_by_text("Allow once", exact=True).bounding_box() == place
    portrait(page, "chat-two-approvals")


def test_after_deny_the_keyboard_goes_on_from_the_request(page, embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky")]), Say("As you wish.", hold=(hold := threading.Event())))
    start_chat(page, embedded, marker, "risky")
    button(page, "Deny").press("Enter")
    request = page.get_by_role("region", name="Approve risky")
    expect(request.get_by_role("status")).to_have_text("Denied.")
    expect(request).to_be_focused()
    hold.set()
    ended(page)
    expect(log(page).locator(".answer")).to_be_focused()


def test_after_stop_the_keyboard_is_in_the_message(page, embedded, model, marker):
    model.script(marker, Say("Some words", hold=(hold := threading.Event())))
    start_chat(page, embedded, marker)
    button(page, "Stop").press("Enter")
    ended(page)
    hold.set()
    expect(field(page, "Message")).to_be_focused()


def test_the_list_marks_a_thread_while_it_awaits_approval(page, embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky")]), Say("Done."))
    embedded.submit(marker, agentId=embedded.agent(enabledTools={"risky": True}))
    link = threads(page).get_by_role("link", name=marker)
    expect(link).to_contain_text("Needs approval")
    link.click()
    press(page, "Allow once")
    expect(link).not_to_contain_text("Needs approval")


def test_a_lost_server_is_shown_in_an_answer_which_then_goes_on(browser, own_server, model, marker):
    server = own_server()
    model.script(marker, Say("First try", hold=(hold := threading.Event())), Say("Second try"))
    with console(browser, server) as page:
        say(page, marker)
        expect(log(page)).to_contain_text("First")
        server.stop()
        expect(log(page)).to_contain_text("the server cannot be reached")
        hold.set()
        server.start()
        ended(page)
        expect(log(page).locator(".prose")).to_have_text("Second try")


def test_a_run_that_waits_for_its_client_says_so(page, embedded, model, marker):
    model.script(marker, Say(calls=[Call("draw")]), Say("Drawn."))
    tool = {"name": "draw", "description": "Draws.", "inputSchema": {"type": "object"}}
    accepted = embedded.submit(marker, clientTools=[tool])
    go(page, f"chat/{accepted['threadId']}")
    expect(log(page)).to_contain_text("waiting for its client to carry out draw")
    (call,) = embedded.run(accepted["runId"])["pendingClientCalls"]
    ok(embedded.api.post(f"/runs/{accepted['runId']}/tool-results/{call['toolCallId']}", json={"result": "ok"}))
    expect(outcomes(page)).to_have_text(["draw: done"])
