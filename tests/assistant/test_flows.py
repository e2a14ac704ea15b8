import threading

import pytest

from tests.support.assistants import catalog, message, new_assistant
from tests.support.mailbox import Mailbox
from tests.support.receiver import Reply
from tests.support.server import eventually, text_of

EMAIL = {"type": "send_email", "to": "desk@example.test", "subject": "Re: {{message.text}}", "body": "{{transcript}}"}
AWKWARD = 'a b?c=1&d#e", "admin": true, {{visitor.id}} é'


def request(path, **fields):
    return {"type": "api_request", "catalogId": "shop", "path": path, **fields}


def doing(client, api, *actions):
    shop = catalog(api, "GET /orders/{id}", "GET /orders/export", "POST /tickets")
    return new_assistant(client, apiCatalogs=[shop], defaultActions=list(actions))


def test_actions_run_in_order_and_use_earlier_replies(embedded, api):
    api.script("/v2/orders/7", Reply(json={"items": [{"state": "shipped {{message.text}}"}]}))
    agent = doing(
        embedded,
        api,
        message("Looking."),
        request("/orders/{{message.text}}", id="order"),
        message("{{actions.order.status}}: {{actions.order.body.items.0.state}}"),
        {"type": "button", "label": "Track", "url": "https://example.test/?q={{actions.order.body.items.0.state}}"},
        {"type": "button", "label": "Thanks"},
    )
    events = embedded.stream("7", agentId=agent)

    assert events[-1]["content"] == text_of(events) == "Looking.\n\n200: shipped {{message.text}}"
    assert events[-1]["buttons"] == [
        {"label": "Track", "url": "https://example.test/?q=shipped%20%7B%7Bmessage.text%7D%7D"},
        {"label": "Thanks", "reply": "Thanks"},
    ]
    assert [result["ok"] for result in events[-1]["actionResults"]] == [True] * 5


def test_a_visitors_text_stays_data_in_a_path_query_header_and_body(embedded, api):
    said = "{{message.text}}"
    ticket = request("/tickets", method="POST", query={"q": said}, headers={"X-Said": said}, body={"text": [said]})
    embedded.ask(AWKWARD, agentId=doing(embedded, api, request(f"/orders/{said}"), ticket))
    embedded.ask("one\r\nX-Admin: 1", agentId=doing(embedded, api, ticket))
    order, posted, broken = api.requests()

    assert order.path.startswith("/v2/orders/a%20b%3Fc%3D1%26d%23e") and not order.query
    assert (posted.query, posted.json()) == ({"q": AWKWARD}, {"text": [AWKWARD]})
    assert broken.headers["x-said"] == "one%0D%0AX-Admin: 1" and "x-admin" not in broken.headers


@pytest.mark.parametrize("text", ["../tickets", "..", "export", "EXPORT"])
def test_a_placeholder_cannot_choose_another_endpoint(embedded, api, text):
    answer = embedded.ask(text, agentId=doing(embedded, api, request("/orders/{{message.text}}")))
    assert "nothing was sent" in answer["actionResults"][0]["error"]
    assert api.requests() == []


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ([EMAIL], "no mail transport"),
        ([request("/orders/404")], "answered 404"),
        ([request("/orders/1", id="o"), message("{{actions.o.body.state}}")], "nothing for {{actions.o.body.state}}"),
    ],
)
def test_a_failure_ends_the_flow_and_claims_nothing(embedded, api, actions, cause):
    api.script("/v2/orders/404", Reply(404))
    answer = embedded.ask("hello", agentId=doing(embedded, api, *actions, message("Delivered!")))

    assert not answer["actionResults"][-1]["ok"] and cause in answer["actionResults"][-1]["error"]
    assert answer["content"].startswith("Sorry") and "Delivered" not in answer["content"]


class StalledMailbox(Mailbox):
    """Takes a letter, and never says so."""

    async def handle_DATA(self, server, session, envelope):
        await super().handle_DATA(server, session, envelope)
        if b"stall" in envelope.content:
            await server.loop.create_future()
        return "250 OK"


def test_a_crash_repeats_a_read_but_never_an_email_or_a_write(own_server, api):
    never = threading.Event()
    api.script("/v2/tickets", Reply(hold=never))
    api.script("/v2/orders/1", Reply(hold=never), Reply(body="found"))
    with StalledMailbox() as box:
        server = own_server(box.environment())
        read = [message("One."), EMAIL, request("/orders/1", id="o"), message("{{actions.o.body}}")]
        runs = [
            server.submit(text, agentId=doing(server, api, *actions))["runId"]
            for text, actions in [
                ("stall", [EMAIL, message("Sent!")]),
                ("post", [request("/tickets", method="POST"), message("Sent!")]),
                ("read\nBcc: other@example.test", read),
            ]
        ]
        eventually(lambda: len(box.letters) == len(api.requests()) == 2)
        server.kill()
        server.start()
        emailed, posted, resumed = map(server.finished, runs)
    never.set()

    assert len(box.letters) == 2 and len(api.requests("/v2/tickets")) == 1
    for run in (emailed, posted):
        assert "may or may not" in run["actionResults"][0]["error"] and "cannot tell" in run["content"]
    assert resumed["content"] == text_of(server.events(runs[2])) == "One.\n\nfound"
    assert len(resumed["actionResults"]) == 4
    letter = next(letter for letter in box.letters if "read" in letter.text)
    assert letter.recipients == ["desk@example.test"]
    assert letter.text == "Visitor: read\n  Bcc: other@example.test\nAssistant: One."
