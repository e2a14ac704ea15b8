"""Using the console's chat as a person does."""

from playwright.sync_api import expect

from tests.support.browser import say
from tests.support.console import field, go


def log(page):
    return page.get_by_role("log")


def threads(page):
    return page.get_by_role("navigation", name="Threads")


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def ended(page, turns=1):
    expect(page.get_by_role("link", name="Open run")).to_have_count(turns)


def thread_id(page):
    return page.url.partition("#/chat/")[2].partition("?")[0]


def start_chat(page, server, message, *tools):
    """Sends a first message to a new agent that has these tools."""
    agent = server.agent(enabledTools=dict.fromkeys(tools, True))
    go(page, f"chat/new/{agent}")
    expect(field(page, "Agent").locator("option:checked")).to_have_text(agent)  # until it is listed, it has no name
    say(page, message)


def open_thread(page, server, *messages, **fields):
    """Opens a thread in which these messages have been answered, and gives its id."""
    for message in messages:
        fields["threadId"] = server.ask(message, **fields)["threadId"]
    go(page, f"chat/{fields['threadId']}")
    ended(page, len(messages))
    return fields["threadId"]


def attach(page, name):
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "text/plain", "buffer": b"Some text."})
