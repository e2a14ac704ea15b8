import html
import json
import threading
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.assistants import IDENTITY_SECRET, message, new_assistant, signed
from tests.support.browser import HOSTILE, PHONE, assert_inert, open_page, say, screenshot
from tests.support.knowledge import add, new_base
from tests.support.receiver import Receiver, Reply
from tests.support.server import RELAY_SECRET, ok
from tests.support.vendors import Call, Say

STORED = "3. Refunds take *5* days_or_so &amp; <b>no</b> more.\n\n  # Keep   the\\_receipt: https://example.test/a_b."
NO_STORAGE_IN_FRAMES = """if (parent !== window) {
  Object.defineProperty(window, "localStorage", { get() { throw new DOMException("Denied", "SecurityError"); } });
}"""


@pytest.fixture
def site():
    with Receiver() as site:
        yield site


def embed(site, server, agent, attributes=""):
    """A site whose own policy allows nothing but the assistant's script and frame."""
    script = f'<script src="{server.url}/v1/public/{agent}/embed.js" async {attributes}></script>'
    policy = f"default-src 'none'; script-src {server.url}; frame-src {server.url}"
    headers = {"Content-Type": "text/html", "Content-Security-Policy": policy}
    site.script("/", Reply(body=f"<!doctype html><h1>A shop</h1>{script}", headers=headers))
    return f"{site.url}/"


def open_chat(page):
    page.get_by_role("button", name="Chat with us").click()
    return page.frame_locator("iframe")


def test_a_visitor_on_another_origin_gets_answers_sources_buttons_and_a_person(browser, embedded, site, model, marker):
    base = new_base(embedded)
    add(embedded, base, "Delivery.md", "Delivery takes three working days.")
    buttons = [
        {"type": "button", "label": "Return label", "url": "https://example.test/label"},
        {"type": "button", "label": "Talk to a person", "reply": "I want to talk to a person"},
    ]
    agent = new_assistant(
        embedded,
        {"knowledgeBaseIds": [base]},
        public=True,
        allowedOrigins=[site.url],
        greeting="Welcome to the shop.",
        flows=[{"id": "refund", "keywords": ["refund"], "actions": [message(STORED), *buttons]}],
        helpDesks=[{"id": "desk", "name": "Orders", "channels": [{"type": "webhook", "url": f"{site.url}/desk"}]}],
    )
    hold = threading.Event()
    embedded.ask("Hello.")  # a visitor's reply streams only from a model that has answered before
    search = Say(calls=[Call("search_knowledge", {"query": "delivery"})])
    model.script(marker, search, Say("It takes **three days** [source: Delivery.md].", hold=hold, hold_after=2))
    with open_page(browser, embed(site, embedded, agent)) as page:
        chat = open_chat(page)
        log = chat.get_by_role("log")
        expect(log).to_have_text("Welcome to the shop.")
        say(chat, f"How long is delivery? {marker}")
        expect(log).to_contain_text("It takes")
        expect(chat.get_by_role("status")).to_have_text("Searching the help articles.")
        page.reload()
        open_chat(page)
        expect(log).to_contain_text("It takes")
        hold.set()
        expect(chat.get_by_role("list", name="Sources")).to_have_text("Delivery.md")
        expect(log.locator("cite")).to_have_text("Delivery.md")

        say(chat, "I want a refund")
        expect(chat.get_by_role("link", name="Return label")).to_have_attribute("href", "https://example.test/label")
        assert log.locator(".answer .verbatim").last.inner_text() == STORED
        screenshot(page, "visitor")

        chat.get_by_role("button", name="Talk to a person").click()
        chat.get_by_label("Your email or phone").fill("ada@example.test")
        screenshot(page, "visitor-escalation")
        chat.get_by_role("button", name="Send conversation").click()
        expect(log).to_contain_text("I have sent our conversation and your contact to Orders.")
        assert site.wait_for("/desk", 1)[0].json()["contact"] == "ada@example.test"
        expect(chat.get_by_label("Your email or phone")).to_have_count(0)

        chat.get_by_role("button", name="Close chat").click()
        expect(page.get_by_role("button", name="Chat with us")).to_be_focused()


def test_a_site_that_is_not_allowed_cannot_frame_the_page(browser, embedded, site):
    agent = new_assistant(embedded, public=True, allowedOrigins=["https://example.test"])
    with browser.new_page() as page:
        page.goto(embed(site, embedded, agent))
        with page.expect_event("requestfailed") as refused:
            open_chat(page)
        assert refused.value.failure == "net::ERR_BLOCKED_BY_RESPONSE"
        expect(page.get_by_role("status")).to_have_text("The chat is not available here.")
        page.get_by_role("button", name="Close chat").click()
        expect(page.get_by_role("button", name="Chat with us")).to_be_focused()
    [alert] = ok(embedded.api.get("/alerts"))["alerts"]
    assert alert["message"].startswith(f"{site.url} tried to show the chat")


def test_a_conversation_lasts_in_a_frame_with_no_storage(browser, embedded, site):
    agent = new_assistant(embedded, public=True, allowedOrigins=[site.url], defaultActions=[message("Noted.")])
    with open_page(browser, embed(site, embedded, agent)) as page:
        page.add_init_script(NO_STORAGE_IN_FRAMES)
        page.reload()
        say(chat := open_chat(page), "Hello")
        expect(chat.get_by_role("log")).to_contain_text("Noted.")
        page.reload()
        expect(open_chat(page).get_by_role("log")).to_contain_text("Noted.")


def test_stored_and_generated_text_are_each_shown_in_their_own_way(browser, embedded, model, marker):
    agent = new_assistant(embedded, public=True, defaultActions=[message(STORED), {"type": "basic_reply"}])
    model.script(marker, Say("It takes **three days**."))
    with open_page(browser, f"{embedded.url}/v1/public/{agent}/chat") as page:
        say(page, marker)
        expect(page.get_by_role("log").locator("strong")).to_have_text("three days")
        assert page.locator(".answer .verbatim").last.inner_text() == STORED


def test_a_deleted_assistant_is_explained_in_a_visitors_words(browser, embedded):
    with open_page(browser, f"{embedded.url}/v1/public/no-such-assistant/chat") as page:
        expect(page.get_by_role("alert")).to_have_text("This chat is no longer available.")


def test_a_rate_limit_is_explained_in_a_visitors_words(browser, embedded):
    agent = new_assistant(embedded, public=True, messagesPerMinute=1, defaultActions=[message("Noted.")])
    with open_page(browser, f"{embedded.url}/v1/public/{agent}/chat") as page:
        for _ in range(3):  # a minute may end between two of them
            say(page, "Hello")
            expect(page.get_by_label("Message")).to_be_editable()
        expect(page.get_by_role("alert")).to_contain_text("Please wait a minute")


def test_an_expired_identity_is_explained_in_a_visitors_words(browser, embedded):
    agent = new_assistant(embedded, public=True, identitySecret=IDENTITY_SECRET)
    identity = urlencode({"identity": json.dumps(signed("user-7", lasts=-1))})
    with open_page(browser, f"{embedded.url}/v1/public/{agent}/chat#{identity}") as page:
        expect(page.get_by_role("alert")).to_contain_text("Your sign-in has expired.")


def test_a_site_can_vouch_for_its_user(browser, embedded, site):
    block = {"allowedOrigins": [site.url], "identitySecret": IDENTITY_SECRET, "defaultActions": [message("Noted.")]}
    agent = new_assistant(embedded, public=True, **block)
    identity = f'data-identity="{html.escape(json.dumps(signed("user-7")))}"'
    with open_page(browser, embed(site, embedded, agent, identity)) as page:
        chat = open_chat(page)
        say(chat, "Hello")
        expect(chat.get_by_role("log")).to_contain_text("Noted.")
    assert len(ok(embedded.api.get("/threads", params={"visitorId": "user-7"}))["threads"]) == 1


def test_the_page_keeps_markup_as_text_leaves_the_secret_alone_and_outlives_erasure(browser, embedded, model, marker):
    agent = new_assistant(embedded, public=True, greeting=HOSTILE, defaultActions=[{"type": "basic_reply"}])
    model.script(marker, Say(HOSTILE), Say("A fresh start."))
    url = f"{embedded.url}/v1/public/{agent}/chat"
    with open_page(browser, url, color_scheme="dark", **PHONE) as page:
        page.evaluate("secret => localStorage['skerry.secret'] = secret", RELAY_SECRET)
        requests = []
        page.on("request", lambda request: requests.append(f"{request.url} {request.headers} {request.post_data}"))
        page.reload()
        page.get_by_label("Message").fill(f"{HOSTILE} {marker}")
        page.get_by_role("button", name="Send").click()
        expect(page.get_by_role("log").locator(".prose")).to_contain_text("<form>")
        expect(page.get_by_role("status")).to_have_count(0)
        assert_inert(page.get_by_role("main"))
        screenshot(page, "visitor-phone")

        [thread] = ok(embedded.api.get("/threads"))["threads"]
        ok(embedded.api.delete(f"/visitors/{thread['visitorId']}"), 204)
        page.get_by_label("Message").fill(marker)
        page.get_by_role("button", name="Send").click()
        expect(page.get_by_role("log")).to_contain_text("A fresh start.")
        assert not [request for request in requests if RELAY_SECRET in request or "lib/session.js" in request]


def test_the_page_has_the_visitors_language_and_the_owners_colour_and_takes_a_rating(browser, embedded):
    said = {"type": "message", "text": {"en": "Good day.", "it": "Buongiorno."}}
    agent = new_assistant(embedded, public=True, color="#ffcc00", defaultActions=[said])
    with open_page(browser, f"{embedded.url}/v1/public/{agent}/chat", locale="it-IT") as page:
        page.get_by_label("Messaggio", exact=True).fill("Ciao")
        send = page.get_by_role("button", name="Invia", exact=True)
        expect(send).to_have_css("background-color", "rgb(255, 204, 0)")
        send.click()
        page.get_by_role("button", name="Non utile").click()
        expect(page.get_by_role("button", name="Non utile")).to_have_attribute("aria-pressed", "true")
        expect(page.get_by_text("Buongiorno.")).to_be_visible()
        screenshot(page, "visitor-italian")
