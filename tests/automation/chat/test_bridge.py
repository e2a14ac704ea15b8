import hmac
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server import ok


def signature(bridge, body):
    return hmac.new(bridge.created["signingSecret"].encode(), body, "sha256").hexdigest()


def say(bridge, status=202, **message):
    return ok(bridge.deliver(message, lambda body: {"X-Webhook-Signature": signature(bridge, body)}), status)


@pytest.fixture
def bridge(skerry, receiver, new_chat):
    return new_chat(skerry, type="http", replyUrl=f"{receiver.url}/answers")


def test_a_message_gets_a_signed_answer_once(bridge, receiver):
    bridge.listen("#support")
    message = {"id": "m1", "conversationId": "c1", "channel": "support", "text": "{{message.user}} é"}
    ok(bridge.deliver(message, lambda body: {"X-Webhook-Signature": signature(bridge, b"")}), 401)
    say(bridge, 400, text=" ")
    assert say(bridge, 200, **message | {"channel": "#random"}) == {"runs": []}
    [started] = say(bridge, **message)["runs"]
    assert say(bridge, **message)["runs"] == [started]
    [answer] = receiver.wait_for("/answers")
    assert answer.headers["x-webhook-signature"] == signature(bridge, answer.body)
    expected = {"text": "echo: {{message.user}} é", "inReplyTo": "m1", "conversationId": "c1", "status": "completed"}
    assert answer.json().items() >= expected.items()


def test_a_conversation_stays_on_one_thread_until_that_is_deleted(bridge):
    bridge.listen()

    def thread_of_next(_=None):
        return say(bridge, conversationId="c1", text="hello")["runs"][0]["threadId"]

    with ThreadPoolExecutor(3) as pool:
        [thread] = set(pool.map(thread_of_next, range(3)))
    ok(bridge.client.api.delete(f"/threads/{thread}"), 204)
    assert thread != thread_of_next() == thread_of_next()
