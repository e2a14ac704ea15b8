"""A person at the desk, with a `support` key, and the visitor whom they talk to."""

import threading
from contextlib import contextmanager
from datetime import datetime

import httpx2
import pytest

from tests.support.assistants import IDENTITY_SECRET, REFUND, Visitor, new_assistant, signed
from tests.support.keys import with_key
from tests.support.knowledge import add, new_base
from tests.support.receiver import Reply
from tests.support.server import eventually, ok, unique
from tests.support.users import as_user
from tests.support.vendors import Say

INBOX = {"type": "inbox"}
NOTE = "Known to haggle."


def visit(client, *channels, settings=None, **body):
    agent = new_assistant(
        client,
        settings,
        public=True,
        flows=[REFUND],
        defaultActions=[{"type": "basic_reply"}],
        helpDesks=[{"id": "shop", "name": "The shop", "channels": list(channels or [INBOX])}],
        identitySecret=IDENTITY_SECRET,
    )
    visitor = Visitor(client, agent, **body)
    visitor.say("refund")
    [thread] = ok(client.api.get("/threads", params={"visitorId": visitor.id}))["threads"]
    visitor.path = f"/threads/{thread['id']}"
    return visitor


@pytest.fixture
def visitor(embedded):
    return visit(embedded)


@pytest.fixture
def staff(embedded):
    return with_key(embedded, "support", name="Ada")


def write(staff, visitor, text, status=201, **fields):
    return ok(staff.api.post(f"{visitor.path}/messages", json={"text": text, **fields}), status)


def queue(staff, handling):
    return [thread["visitorId"] for thread in ok(staff.api.get(f"/threads?handling={handling}"))["threads"]]


def alerts(owner):
    return [alert["type"] for alert in ok(owner.api.get("/alerts"))["alerts"]]


@contextmanager
def following(visitor, **headers):
    url = f"{visitor.client.url}/v1/public/{visitor.agent_id}/events"
    with httpx2.Client(trust_env=False, timeout=120) as http, http.sse(url, headers=visitor.headers | headers) as sse:
        yield (frame.json() for frame in sse if frame.event != "terminal")


def until(events, text):
    """The events of messages, up to the one with this text."""
    seen = []
    for event in (each for each in events if each["type"] == "MESSAGE"):
        seen.append(event)
        if event["message"]["content"] == text:
            return seen
    raise AssertionError(f"the stream ended after {seen}")


def test_a_hand_over_to_an_inbox_joins_the_queue(skerry):
    visitor = visit(skerry)
    visit(skerry)
    assert "in the queue" in visitor.hand_over("shop", contact=None)["content"]
    assert queue(with_key(skerry, "support"), "waiting") == [visitor.id]


def test_an_alert_stands_while_someone_waits(embedded, visitor, staff):
    visitor.hand_over("shop")
    assert alerts(embedded) == ["visitor_waiting"]
    assert ok(staff.api.post(f"{visitor.path}/take-over"))["thread"]["assignee"] == "Ada"
    assert alerts(embedded) == []


def test_a_failing_webhook_beside_an_inbox_keeps_nobody_out_of_the_queue(embedded, api):
    api.script("/hook", Reply(500))
    visitor = visit(embedded, INBOX, {"type": "webhook", "url": f"{api.url}/hook"})
    assert visitor.hand_over("shop")["handover"]["delivery"] == "sent"
    assert sorted(alerts(embedded)) == ["handover_failed", "visitor_waiting"]


def test_the_visitor_is_told_when_nobody_comes(embedded):
    visitor = visit(embedded, INBOX | {"waitSeconds": 1})
    visitor.hand_over("shop")
    eventually(lambda: "Nobody from The shop" in visitor.history()[-1]["content"])
    assert queue(embedded, "waiting") == [visitor.id]


def test_no_alert_says_that_someone_waits_in_a_trashed_thread(embedded):
    visitor = visit(embedded, INBOX | {"waitSeconds": 1})
    visitor.hand_over("shop")
    ok(embedded.api.delete(visitor.path), 204)

    def written_when_overdue():
        [thread] = ok(embedded.api.get("/threads/trash"))["threads"]
        written, asked = map(datetime.fromisoformat, (thread["updatedAt"], thread["deskRequest"]["askedAt"]))
        return (written - asked).total_seconds() >= 1

    eventually(written_when_overdue)
    assert alerts(embedded) == []


def test_a_persons_message_reaches_the_visitor_and_takes_over(visitor, staff):
    write(staff, visitor, "Hello.")
    last = visitor.history()[-1]
    assert (last["role"], last["name"], last["content"]) == ("staff", "Ada", "Hello.")
    assert queue(staff, "staff") == [visitor.id]


def test_a_message_sent_twice_is_stored_once(visitor, staff):
    assert write(staff, visitor, "Hello.", messageId="1") == write(staff, visitor, "Hello.", messageId="1")
    assert write(staff, visitor, "Another.", 409, messageId="1")["code"] == "idempotency_conflict"


def test_under_staff_a_message_is_stored_and_no_model_is_called(visitor, staff, model, marker):
    ok(staff.api.post(f"{visitor.path}/take-over"))
    run = visitor.say(marker)
    assert (run["status"], run["content"], model.requests(marker)) == ("completed", "", [])
    assert ok(staff.api.get(f"{visitor.path}/messages"))["messages"][-1]["content"] == marker
    assert visitor.history()[-1]["content"] == marker


def test_after_a_release_the_model_sees_what_the_person_wrote(visitor, staff, model, marker):
    visitor.hand_over("shop")
    write(staff, visitor, "I have refunded order 17.")
    thread = ok(staff.api.post(f"{visitor.path}/release"))["thread"]
    assert (thread["handling"], thread.get("escalated"), thread.get("assignee")) == ("bot", None, None)
    visitor.say(marker)
    assert "I have refunded order 17." in str(model.requests(marker)[0].body)


def test_a_note_reaches_only_the_staff(embedded, staff, api, model, marker):
    user = unique("user")
    visitor = visit(embedded, {"type": "webhook", "url": f"{api.url}/hook"}, identity=signed(user))
    write(staff, visitor, NOTE, internal=True)
    visitor.say(marker)
    embedded.ask(marker, agentId=visitor.agent_id, threadId=visitor.path.rpartition("/")[2])
    visitor.hand_over("shop")
    write(staff, visitor, "Goodbye.")
    with following(visitor) as events:
        streamed = until(events, "Goodbye.")
    seen = {
        "history": visitor.history(),
        "stream": streamed,
        "models": [request.body for request in model.requests(marker)],
        "hand-over": api.requests()[0].json(),
        "user": ok(as_user(embedded, user).api.get(visitor.path)),
        "audit": ok(embedded.app.get("/app/audit")),
        "staff": ok(staff.api.get(visitor.path)),
        "export": ok(embedded.api.get(f"/users/{user}/export")),
    }
    assert len(seen["models"]) == 2
    assert [place for place, shown in seen.items() if NOTE in str(shown)] == ["staff", "export"]


def test_a_note_on_a_users_own_thread_is_hidden_from_them(embedded):
    user = as_user(embedded, unique("user"))
    thread_id = user.ask("Hello")["threadId"]
    ok(embedded.api.post(f"/threads/{thread_id}/messages", json={"text": NOTE, "internal": True}), 201)
    assert NOTE not in str(user.messages(thread_id))


def test_the_stream_resumes_after_any_message(visitor, staff):
    write(staff, visitor, "One.")
    visitor.say("Two.")
    write(staff, visitor, "Three.")
    with following(visitor) as events:
        whole = until(events, "Three.")
    assert [event["message"] for event in whole] == visitor.history()
    for place, event in enumerate(whole[:-1], 1):
        with following(visitor, **{"Last-Event-ID": str(event["seq"])}) as events:
            assert until(events, "Three.") == whole[place:]


@pytest.mark.parametrize(("method", "route"), [("POST", "/release"), ("DELETE", "")])
def test_a_resumed_stream_says_that_the_person_has_gone(embedded, visitor, staff, method, route):
    write(staff, visitor, "Hello.")
    with following(visitor) as events:
        last = until(events, "Hello.")[-1]
    embedded.api.request(method, visitor.path + route).raise_for_status()
    with following(visitor, **{"Last-Event-ID": str(last["seq"])}) as events:
        assert next(events) == {"type": "HANDLING", "handling": "bot"}


def test_a_slow_answer_does_not_hold_back_a_persons_message(visitor, staff, model, marker):
    model.script(marker, Say("At last.", hold=(hold := threading.Event())))
    ok(visitor.request("POST", "/messages", json={"text": marker}), 202)
    eventually(lambda: model.requests(marker))
    with following(visitor) as events:
        write(staff, visitor, "I am here.")
        last = until(events, "I am here.")[-1]
    hold.set()
    with following(visitor, **{"Last-Event-ID": str(last["seq"])}) as events:
        assert len(until(events, "At last.")) == 1


def test_erasing_a_visitor_ends_their_stream_and_leaves_no_trace_in_the_queue(embedded, visitor, staff):
    visitor.hand_over("shop")
    with following(visitor) as events:
        ok(staff.api.delete(f"/visitors/{visitor.id}"), 204)
        list(events)
    assert (queue(staff, "waiting"), alerts(embedded)) == ([], [])


@pytest.mark.parametrize("route", ["messages", "take-over", "release", "draft"])
def test_a_support_key_reaches_no_other_thread(embedded, staff, route):
    thread_id = ok(embedded.api.post("/threads", json={}), 201)["thread"]["id"]
    ok(staff.api.post(f"/threads/{thread_id}/{route}", json={"text": "Hello."}), 404)


def test_a_draft_comes_from_the_knowledge_base_and_is_not_sent(embedded, staff, model, marker):
    base = new_base(embedded)
    add(embedded, base, "Delivery.md", "Delivery takes three working days.")
    visitor = visit(embedded, settings={"knowledgeBaseIds": [base]})
    write(staff, visitor, NOTE, internal=True)
    write(staff, visitor, "How can I help?")
    visitor.say(question := f"How long does delivery take? {marker}")
    model.script(marker, Say("Three days."))
    draft = ok(staff.api.post(f"{visitor.path}/draft"))["draft"]
    assert (draft["text"], [source["name"] for source in draft["sources"]]) == ("Three days.", ["Delivery.md"])
    prompt = str(model.requests(marker)[0].body)
    assert ("three working days" in prompt, NOTE in prompt) == (True, False)
    assert visitor.history()[-1]["content"] == question


def test_a_visitor_who_was_released_can_ask_again(visitor, staff):
    visitor.hand_over("shop")
    ok(staff.api.post(f"{visitor.path}/release"))
    visitor.hand_over("shop")
    assert queue(staff, "waiting") == [visitor.id]
