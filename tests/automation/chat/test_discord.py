import re
import time

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.support.receiver import Reply
from tests.support.server import ok
from tests.support.vendors import Say

KEY = Ed25519PrivateKey.generate()
FOLLOW_UP, ORIGINAL = "/webhooks/77/tok", "/webhooks/77/tok/messages/@original"


def signed(body, key=KEY):
    stamp = str(int(time.time()))
    return {"X-Signature-Timestamp": stamp, "X-Signature-Ed25519": key.sign(stamp.encode() + body).hex()}


def command(text, channel="support", **data):
    options = [{"name": "agent", "type": 1, "options": [{"name": "question", "type": 3, "value": text}]}]
    return {
        "type": 2,
        "id": "501",
        "application_id": "77",
        "token": "tok",
        "channel": {"id": "9", "name": channel},
        "member": {"user": {"id": "42", "username": "someone"}},
        "data": {"name": "ask", "options": options, **data},
    }


@pytest.fixture
def discord(embedded, receiver, new_chat):
    return new_chat(embedded, type="discord", publicKey=KEY.public_key().public_bytes_raw().hex(), apiUrl=receiver.url)


def test_a_ping_is_answered_only_when_signed(discord):
    assert ok(discord.deliver({"type": 1}, signed)) == {"type": 1}
    ok(discord.deliver({"type": 1}, lambda body: signed(body, Ed25519PrivateKey.generate())), 401)
    ok(discord.deliver({"type": 1}, lambda body: signed(body) | {"X-Signature-Ed25519": "not hex"}), 401)


def test_a_command_is_deferred_and_then_answered(discord, receiver):
    discord.listen("#support", prompt="{{message.user}} in {{message.channel}}: {{message.text}}")
    assert ok(discord.deliver(command("hi", "random"), signed))["data"]["flags"] == 64 and not discord.runs()
    assert [ok(discord.deliver(command("@everyone"), signed)) for _ in range(2)] == [{"type": 5}] * 2
    [edit] = receiver.wait_for(ORIGINAL)
    assert edit.method == "PATCH" and len(discord.runs()) == 1
    assert edit.json() == {"content": "echo: 42 in support: @everyone", "allowed_mentions": {"parse": []}}


def test_a_second_trigger_does_not_overwrite_the_first_ones_answer(discord, receiver):
    discord.listen()
    discord.listen(prompt="Second")
    ok(discord.deliver(command("", options=[], resolved={"messages": {"1": {"content": "A message"}}}), signed))
    assert receiver.wait_for(ORIGINAL)[0].json()["content"] == "echo: A message"
    assert receiver.wait_for(FOLLOW_UP)[0].json()["content"] == "echo: Second"


def test_a_long_answer_arrives_whole_in_order_and_within_the_limit(discord, receiver, model, marker):
    answer = " ".join(letter * 900 for letter in "abc") + "d" * 2500
    model.script(marker, Say(answer))
    receiver.script(ORIGINAL, Reply(404), Reply())
    discord.listen()
    ok(discord.deliver(command(marker), signed))
    parts = [request.json()["content"] for request in receiver.wait_for(count=4)[1:]]
    assert "".join(parts) == answer and max(map(len, parts)) == 2000


def test_every_part_has_the_user_agent_that_discord_requires(discord, receiver, model, marker):
    model.script(marker, Say("word " * 500))
    discord.listen()
    ok(discord.deliver(command(marker), signed))
    for request in receiver.wait_for(count=2):
        assert re.match(r"DiscordBot \(https?://\S+, [\d.]+\)", request.headers["user-agent"])
