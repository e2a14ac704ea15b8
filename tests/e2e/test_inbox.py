"""A visitor and a person with a `support` key, each in a browser."""

from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.assistants import message, new_assistant
from tests.support.browser import HOSTILE, assert_inert, open_page, say, screenshot
from tests.support.console import portrait, press
from tests.support.keys import make_key
from tests.support.knowledge import add, new_base
from tests.support.vendors import Say

DESK = {"id": "shop", "name": "The shop", "channels": [{"type": "inbox"}]}
NOTE = "Known to haggle."


def test_they_talk_through_a_reload_and_a_restart_and_each_message_shows_once(browser, own_server, model, marker):
    server = own_server()
    base = new_base(server)
    add(server, base, "Delivery.md", "Delivery takes three working days.")
    block = {"helpDesks": [DESK], "defaultActions": [message("The assistant is back.")], "messagesPerMinute": 99}
    agent = new_assistant(server, {"knowledgeBaseIds": [base]}, public=True, **block)
    secret = make_key(server, "support", name="Ada")["secret"]
    model.script(marker, Say("Three working days."))
    with (
        open_page(browser, f"{server.url}/#secret={secret}") as desk,
        open_page(browser, f"{server.url}/v1/public/{agent}/chat") as visitor,
    ):
        said = []

        def tell(speaker, listener, text):
            say(speaker, text)
            expect(listener.get_by_role("log")).to_contain_text(text)
            expect(speaker.get_by_label("Message")).to_have_value("")
            said.append(text)

        say(visitor, "I want to talk to a person")
        press(visitor, "Chat with a person")
        expect(visitor.get_by_text("Waiting for a person.")).to_be_visible()
        desk.get_by_role("link", name="Inbox 1").click()
        desk.get_by_role("region", name="Waiting").get_by_role("link").click()
        tell(desk, visitor, "Hello, this is Ada.")
        tell(visitor, desk, f"How long does delivery take? {marker}")

        press(desk, "Note")
        say(desk, NOTE)
        expect(desk.get_by_role("log")).to_contain_text("Note by Ada")
        press(desk, "Draft a reply")
        expect(desk.get_by_label("Message")).to_have_value("Three working days.")
        portrait(desk, "inbox")

        visitor.reload()
        desk.reload()
        expect(desk.get_by_label("Message")).to_have_value("Three working days.")
        tell(desk, visitor, "Three working days.")

        server.kill()
        server.start()
        tell(desk, visitor, "Are you still there?")
        tell(visitor, desk, "Yes, thank you.")
        assert_accessible(visitor)
        screenshot(visitor, "visitor-with-staff")

        press(desk, "Release")
        expect(visitor.get_by_text("You are talking to a person.")).to_have_count(0)
        tell(visitor, desk, "One more thing.")
        for page in (visitor, desk):
            expect(page.get_by_role("log")).to_contain_text("The assistant is back.")
            shown = page.get_by_role("log").locator(".verbatim").all_inner_texts()
            assert [text for text in shown if text in said] == said
            assert shown.count("The assistant is back.") == 1
        expect(visitor.get_by_role("log")).not_to_contain_text(NOTE)

        for speaker in (visitor, desk):
            say(speaker, HOSTILE)
        for page in (visitor, desk):
            expect(page.get_by_role("log").locator(".verbatim", has_text="<form>")).to_have_count(2)
            assert_inert(page.get_by_role("main"))
