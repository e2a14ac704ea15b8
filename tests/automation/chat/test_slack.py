import hmac
import threading
import time

import pytest

from tests.support.receiver import Reply
from tests.support.server import eventually, ok
from tests.support.vendors import Fail, Say

POST, INFO = "/chat.postMessage", "/conversations.info"


def signed(secret="slack-secret", age=0):
    def sign(body):
        stamp = str(int(time.time()) - age)
        digest = hmac.new(secret.encode(), f"v0:{stamp}:".encode() + body, "sha256").hexdigest()
        return {"X-Slack-Request-Timestamp": stamp, "X-Slack-Signature": f"v0={digest}"}

    return sign


def event(text="hello", ts="1.1", event_id="Ev1", **fields):
    inner = {"type": "message", "channel": "C1", "user": "U1", "text": text, "ts": ts, **fields}
    bot = {"user_id": "UBOT", "is_bot": True}
    return {"type": "event_callback", "event_id": event_id, "event": inner, "authorizations": [bot]}


def say(slack, *arguments, **fields):
    ok(slack.deliver(event(*arguments, **fields), signed()))


@pytest.fixture
def slack(embedded, receiver, new_chat):
    names = {"C1": "support", "C2": "random"}
    receiver.script(POST, Reply(json={"ok": True}))
    receiver.script(INFO, lambda seen: Reply(json={"ok": True, "channel": {"name": names[seen.query["channel"]]}}))
    return new_chat(embedded, type="slack", signingSecret="slack-secret", botToken="xoxb-1", apiUrl=receiver.url)


def test_only_a_fresh_signed_request_gets_through(slack):
    slack.listen()
    handshake = {"type": "url_verification", "challenge": "abc"}
    assert ok(slack.deliver(handshake, signed())) == {"challenge": "abc"}
    for sign in (signed("other"), signed(age=400), signed(age=-3000), lambda body: {}):
        ok(slack.deliver(handshake, sign), 401)
        ok(slack.deliver(event(), sign), 401)
    assert not slack.runs()


def test_a_slack_thread_is_one_thread_and_gets_its_answers(slack, receiver, model, marker):
    slack.listen()
    say(slack, "<@UBOT> is 1 &lt; 2 &amp;&amp; &lt;!channel&gt;?")
    [post] = receiver.wait_for(POST)
    assert post.json() == {
        "channel": "C1",
        "thread_ts": "1.1",
        "text": "echo: is 1 &lt; 2 &amp;&amp; &lt;!channel&gt;?",
    }
    assert post.headers["authorization"] == "Bearer xoxb-1"
    say(slack, marker, "1.2", thread_ts="1.1")
    assert receiver.wait_for(POST, 2)[1].json()["thread_ts"] == "1.1"
    assert model.requests(marker)[0].messages[0].text == "is 1 < 2 && <!channel>?"
    say(slack, "Another subject", "2.1")
    threads = ok(slack.client.api.get("/threads"))["threads"]
    bindings = [{"adapterId": slack.id, "conversationId": f"C1:{ts}"} for ts in ("2.1", "1.1")]
    assert [thread["messagingBinding"] for thread in threads] == bindings and not receiver.requests(INFO)


def test_direct_messages_are_one_conversation(slack, receiver):
    slack.listen()
    for ts in ("1.1", "2.1"):
        say(slack, "hello", ts, channel="D1", channel_type="im")
    assert [post.json() for post in receiver.wait_for(POST, 2)] == [{"channel": "D1", "text": "echo: hello"}] * 2
    assert len({run["threadId"] for run in slack.runs()}) == 1


def test_retries_and_a_mentions_twin_event_start_one_run_and_bots_none(slack):
    slack.listen()
    for fields in ({"bot_id": "B1"}, {"user": "UBOT"}, {"subtype": "message_changed"}, {"type": "reaction_added"}):
        say(slack, **fields)
    say(slack, type="channel_created", channel={"id": "C3"})
    assert not slack.runs()
    for fields in ({}, {}, {"type": "app_mention", "event_id": "Ev2"}):
        say(slack, **fields)
    assert len(slack.runs()) == 1


def test_the_reply_to_slack_waits_for_neither_a_channels_name_nor_the_model(slack, receiver, model, marker):
    named, answered = threading.Event(), threading.Event()
    receiver.script(INFO, Reply(500), Reply(json={"ok": True, "channel": {"name": "support"}}, hold=named))
    model.script(marker, Say("At last", hold=answered))
    by_name, by_id = slack.listen("#Support"), slack.listen("C1")
    say(slack, marker)
    assert [run["triggerId"] for run in slack.runs()] == [by_id]
    named.set()
    answered.set()
    assert [post.json()["text"] for post in receiver.wait_for(POST, 2)] == ["At last"] * 2
    assert [run["triggerId"] for run in slack.runs()] == [by_name, by_id]


def test_a_name_filter_takes_its_channel_alone(slack, receiver):
    slack.listen("#support")
    slack.listen("#support", enabled=False)
    say(slack, "elsewhere", channel="C2")
    receiver.wait_for(INFO)
    for count, ts in enumerate(("1.2", "1.3"), 1):
        say(slack, ts, ts)
        receiver.wait_for(POST, count)
    assert [run["content"] for run in slack.runs()] == ["echo: 1.3", "echo: 1.2"]


@pytest.mark.parametrize(("path", "channel"), [(POST, None), (INFO, "#support")])
def test_a_refusal_with_status_200_raises_an_alert(slack, receiver, path, channel):
    receiver.script(path, Reply(json={"ok": False, "error": "missing_scope"}))
    slack.listen(channel)
    say(slack)
    [alert] = eventually(slack.alerts)
    assert "missing_scope" in alert["message"] and "xoxb" not in alert["message"]


def test_a_failed_run_is_admitted_without_its_details(slack, receiver, model, marker):
    model.script(marker, Fail(400, "a private detail"))
    slack.listen()
    say(slack, marker)
    assert receiver.wait_for(POST)[0].json()["text"] == "Sorry, I could not answer that."
    assert "a private detail" in slack.alerts()[0]["message"]


def test_an_answer_arrives_in_slacks_formatting(slack, receiver, model, marker):
    model.script(marker, Say("**Yes**, see [the terms](https://example.com/terms)."))
    slack.listen()
    say(slack, marker)
    assert receiver.wait_for(POST)[0].json()["text"] == "*Yes*, see <https://example.com/terms|the terms>."
