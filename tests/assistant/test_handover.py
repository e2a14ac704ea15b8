import pytest
from standardwebhooks import Webhook

from tests.support.assistants import BILLING, SALES, SHOP, Visitor, new_assistant
from tests.support.mailbox import Mailbox
from tests.support.receiver import Reply
from tests.support.server import ok


def with_channels(client, *channels):
    return new_assistant(client, public=True, **SHOP | {"helpDesks": [BILLING | {"channels": list(channels)}, SALES]})


def hook(api, path="/hook"):
    return {"type": "webhook", "url": api.url + path, "headers": {"X-Key": "the-hooks-key"}}


def test_the_transcript_reaches_the_first_channel_that_works(skerry, api):
    agent = with_channels(skerry, BILLING["channels"][0], hook(api), hook(api, "/spare"))
    visitor, bystander = Visitor(skerry, agent), Visitor(skerry, agent)
    bystander.say("hello")
    menu = visitor.say("I need a human")["escalation"]
    told = visitor.hand_over("billing", "+39 555 0100")

    assert api.url not in str(menu)
    assert told["handover"] == {"helpDeskId": "billing", "delivery": "sent"} and "have sent" in told["content"]
    (notice,) = api.requests()
    assert (notice.json()["contact"], notice.headers["x-key"]) == ("+39 555 0100", "the-hooks-key")
    assert notice.json()["transcript"].startswith("Visitor: I need a human\nAssistant: Here is how")
    assert [thread["visitorId"] for thread in ok(skerry.api.get("/threads?escalated=true"))["threads"]] == [visitor.id]
    assert ok(skerry.api.get("/alerts"))["alerts"] == []


@pytest.mark.parametrize(("reply", "delivery", "tries"), [(Reply(500), "failed", 2), (Reply(drop=True), "unknown", 1)])
def test_the_visitor_and_the_owner_are_told_when_it_did_not_go(embedded, api, reply, delivery, tries):
    api.script("/hook", reply)
    told = Visitor(embedded, with_channels(embedded, hook(api), hook(api))).hand_over("billing")

    assert (told["handover"]["delivery"], len(api.requests())) == (delivery, tries)
    assert told["content"].startswith("Sorry")
    assert [alert["runId"] for alert in ok(embedded.api.get("/alerts"))["alerts"]] == [told["runId"]]


def test_a_desk_that_takes_no_transcript_is_refused(embedded, api):
    visitor = Visitor(embedded, with_channels(embedded, hook(api)))
    refusal = ok(visitor.request("POST", "/handover", json={"helpDeskId": "sales", "contact": "x"}), 400)
    assert refusal["details"][0]["path"] == "helpDeskId"


def test_an_email_goes_to_the_desk_alone_whatever_the_contact(own_server):
    with Mailbox() as box:
        server = own_server(box.environment())
        thread = server.ask("hello", agentId=new_assistant(server, **SHOP))["threadId"]
        for contact in ("ada@example.test", "x@example.test\r\nBcc: y@example.test"):
            answer = ok(
                server.api.post(f"/threads/{thread}/handover", json={"helpDeskId": "billing", "contact": contact})
            )
            assert answer["handover"]["delivery"] == "sent"

    assert [letter.recipients for letter in box.letters] == [["billing@example.test"]] * 2
    assert [letter.message["Reply-To"] for letter in box.letters] == ["ada@example.test", None]
    assert "Visitor: hello\nAssistant: Default." in box.letters[0].text


@pytest.mark.parametrize(("reply", "requests"), [(Reply(200), 1), (Reply(drop=True), 1), (Reply(500), 2)])
def test_a_hand_over_is_sent_again_only_if_it_surely_failed(embedded, api, reply, requests):
    api.script("/hook", reply)
    visitor = Visitor(embedded, with_channels(embedded, hook(api)))
    visitor.hand_over("billing")
    visitor.hand_over("billing")
    assert len(api.requests()) == requests


def test_a_hand_over_is_signed_as_callbacks_are(embedded, api):
    told = Visitor(embedded, with_channels(embedded, hook(api))).hand_over("billing")
    (notice,) = api.requests()
    secret = ok(embedded.api.get("/callbacks/secret"))["secret"]
    assert Webhook(secret).verify(notice.body, dict(notice.headers))["id"] == told["runId"]


def test_only_a_desk_with_an_inbox_does_without_a_contact(embedded, api):
    visitor = Visitor(embedded, with_channels(embedded, hook(api)))
    refusal = ok(visitor.request("POST", "/handover", json={"helpDeskId": "billing"}), 400)
    assert refusal["details"][0]["path"] == "contact"
