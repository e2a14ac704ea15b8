"""Discord's Gateway and Slack's Socket Mode, with their real libraries and imitations of the services."""

import asyncio
import hashlib
import hmac
import socket
import sys
import time

import pytest

from chalicelib.automation.chat.adapters import stored_adapter, with_connection
from chalicelib.platform.errors import Invalid
from chalicelib.platform.links import Link
from chalicelib.platform.ports import LAMBDA
from chalicelib.platform.table import walk
from chalicelib.resources.adapters import ADAPTERS, AdapterFields
from chalicelib.resources.triggers import TRIGGERS, StoredTrigger
from skerry.local.chat import slack_socket_mode, sockets
from tests.support import plugin
from tests.support.certificate import server_context
from tests.support.chat_sockets import SKERRY_ON_LOOPBACK, Discord, Slack
from tests.support.environment import free_port
from tests.support.server import Server, eventually, ok


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    env = model.environment() | plugin.ENVIRONMENT
    with Server(tmp_path_factory.mktemp("sockets"), env, command=SKERRY_ON_LOOPBACK) as started:
        yield started


@pytest.fixture
def connect(server, new_chat):
    """Gives an adapter for a service, in a profile of its own, with a trigger."""
    client, chats = server.new_profile(), []

    def start(service, channel=None, state="connected"):
        chats.append(chat := new_chat(client, **service.adapter))
        chat.path, chat.trigger = f"/messaging-adapters/{chat.id}", f"/triggers/{chat.listen(channel)}"
        wait_for(chat, state)
        service.wait_for_sockets(int(state == "connected"))
        return chat

    yield start
    for chat in chats:
        client.api.delete(chat.path)
    client.disconnect()


@pytest.fixture
def discord():
    with Discord() as service:
        yield service


@pytest.fixture
def slack():
    with Slack() as service:
        yield service


@pytest.fixture(params=["discord", "slack"])
def service(request):
    return request.getfixturevalue(request.param)


def wait_for(chat, state):
    return eventually(
        lambda: (now := ok(chat.client.api.get(chat.path))["adapter"]["connection"])["state"] == state and now
    )


def answers(chat):
    return sorted(chat.client.finished(run["runId"])["content"] for run in chat.runs())


def test_a_discord_message_gets_a_reply_that_pings_nobody(connect, discord):
    connect(discord)
    message_id = discord.say("<@1> tell @everyone")
    [post] = discord.wait_for_posts()
    assert (post["channel"], post["content"]) == (discord.SUPPORT, "echo: tell @everyone")
    assert (post["allowed_mentions"], post["message_reference"]["message_id"]) == ({"parse": []}, message_id)


def test_discords_bots_webhooks_and_notices_start_no_run(connect, discord):
    chat = connect(discord)
    discord.say("its own", author=discord.BOT)
    discord.say("another bot's", author=discord.BOT | {"id": "3"})
    discord.say("a webhook's", webhook_id="4")
    discord.say("the name of a new thread", type=18)
    discord.say("")
    discord.say("a person's, in a direct chat", channel="99", guild_id="absent")
    discord.wait_for_posts()
    assert answers(chat) == ["echo: a person's, in a direct chat"]


def test_a_discord_thread_matches_its_channels_filter_and_is_answered_in_place(connect, discord):
    chat = connect(discord, "#support")
    discord.say("elsewhere", discord.RANDOM)
    discord.say("in the thread", discord.THREAD)
    assert discord.wait_for_posts()[0]["channel"] == discord.THREAD
    assert answers(chat) == ["echo: in the thread"]


def test_what_discord_sent_during_a_cut_is_answered_after_the_resume(connect, discord):
    connect(discord)
    discord.go_quiet()
    discord.say("missed")
    discord.cut()
    assert discord.wait_for_posts()[0]["content"] == "echo: missed"
    assert (discord.connections, discord.resumed) == (1, 1)


def test_a_missing_intent_is_named_and_an_edit_tries_again(connect, discord):
    discord.allows_content = False
    chat = connect(discord, state="failed")
    assert "Message Content intent" in wait_for(chat, "failed")["lastError"]
    discord.allows_content = True
    ok(chat.client.api.patch(chat.path, json={}))
    discord.wait_for_sockets()


def test_a_bad_discord_token_is_reported_until_it_is_replaced(connect, discord):
    discord.token = "newer"
    chat = connect(discord, state="failed")
    [alert] = chat.alerts()
    assert (alert["type"], "refused the bot token" in alert["message"]) == ("adapter_refused", True)
    ok(chat.client.api.patch(chat.path, json={"botToken": "newer"}))
    wait_for(chat, "connected")


def test_a_slack_message_is_answered_in_its_thread_and_mentions_nobody(connect, slack):
    connect(slack, "#support")
    slack.wait_for_acknowledgement(slack.say("<@U1> tell <!channel>", ts="1.0"))
    assert slack.wait_for_posts() == [{"channel": "C1", "thread_ts": "1.0", "text": "echo: tell &lt;!channel&gt;"}]


def test_slacks_repeats_bots_and_oddities_are_acknowledged_and_start_no_run(connect, slack):
    chat = connect(slack)
    repeats = [
        slack.say("once", ts="1.0"),
        slack.say("once", ts="1.0"),
        slack.say("once", ts="1.0", type="app_mention"),
    ]
    others = [slack.say("a bot's", bot_id="B1"), slack.say("its own", user="U1"), slack.say("odd", channel=None)]
    slack.send({"type": "slash_commands", "envelope_id": "command", "payload": {}})
    slack.wait_for_acknowledgement(*repeats, *others, "command")
    assert answers(chat) == ["echo: once"]


async def test_slack_gets_no_acknowledgement_for_a_message_that_was_not_stored(slack):
    async def store(message):
        return message.text == "stored"

    holding = asyncio.create_task(slack_socket_mode.hold(AdapterFields.model_validate(slack.adapter), Link(), store))
    await asyncio.to_thread(slack.wait_for_sockets)
    _, stored = slack.say("not stored"), slack.say("stored")
    await asyncio.to_thread(slack.wait_for_acknowledgement, stored)
    holding.cancel()
    await asyncio.wait([holding])
    assert slack.acknowledged == [stored]


@pytest.mark.parametrize("end", [Slack.cut, lambda slack: slack.send({"type": "disconnect", "reason": "warning"})])
def test_a_slack_socket_that_ends_is_opened_again(connect, slack, end):
    connect(slack)
    end(slack)
    eventually(lambda: (slack.connections, len(slack.sockets)) == (2, 1))
    slack.say("again")
    assert slack.wait_for_posts()[0]["text"] == "echo: again"


@pytest.mark.parametrize(("token", "name"), [("app", "app-level token"), ("bot", "bot token")])
def test_a_slack_token_that_was_revoked_is_named(connect, slack, token, name):
    chat = connect(slack)
    slack.tokens[token] = "another"
    slack.cut()
    assert wait_for(chat, "failed")["lastError"] == f"Slack refused the {name}: it answered 'invalid_auth'."


def test_a_socket_is_open_only_while_a_trigger_listens(connect, service):
    chat = connect(service)
    for enabled in (False, True):
        ok(chat.client.api.patch(chat.trigger, json={"enabled": enabled}))
        service.wait_for_sockets(int(enabled))
    ok(chat.client.api.delete(chat.trigger), 204)
    service.wait_for_sockets(0)
    wait_for(chat, "idle")


def test_a_new_token_replaces_a_socket_that_is_open(connect, service):
    chat = connect(service)
    [old] = service.sockets
    service.token, service.tokens = "newer", {"app": "newer", "bot": "newer"}
    ok(chat.client.api.patch(chat.path, json={name: "newer" for name in service.adapter if name.endswith("Token")}))
    eventually(lambda: old not in service.sockets and service.sockets)
    service.say("again")
    service.wait_for_posts()
    assert answers(chat) == ["echo: again"]


def test_a_service_that_cannot_be_reached_is_reported_in_plain_words(connect, service):
    service.http = f"http://127.0.0.1:{free_port()}"
    assert "failed: it could not be reached" in wait_for(connect(service, state="failed"), "failed")["lastError"]


async def listen_to(scope, service):
    adapter = await ADAPTERS.create(scope, stored_adapter(scope, "chat", AdapterFields.model_validate(service.adapter)))
    trigger = StoredTrigger(id="trigger", name="Chat", kind="messaging", messaging_adapter_id=adapter.id)
    await TRIGGERS.create(scope, trigger)


async def settled_link(platform):
    await asyncio.to_thread(eventually, lambda: platform.sockets.get("chat", Link()).state != "connecting")
    return platform.sockets["chat"]


@pytest.mark.filterwarnings("ignore:'audioop' is deprecated")
@pytest.mark.parametrize("kind", [Discord, Slack])
@pytest.mark.parametrize("is_trusted", [True, False])
async def test_a_socket_trusts_the_certificates_that_model_calls_do(scope, tmp_path, monkeypatch, kind, is_trusted):
    service, look_up = kind(), socket.getaddrinfo
    # The libraries know the real services' addresses, so here every name is loopback's.
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **options: look_up("127.0.0.1", *rest, **options))
    service.tls = server_context(pem := tmp_path / "service.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(pem) if is_trusted else "")
    with service:
        await listen_to(scope, service)
        async with sockets.Sockets(scope.platform).kept_up():
            link = await settled_link(scope.platform)
    refusal = f"The connection to {kind.__name__} failed: its certificate is not trusted."
    assert link.last_error == (None if is_trusted else refusal)


async def test_a_server_with_no_sockets_waits_for_the_signal_of_the_first(scope, slack, monkeypatch):
    looks = []
    monkeypatch.setattr(sockets, "LOOK_SECONDS", 0.001)
    monkeypatch.setattr(sockets, "IDLE_LOOK_SECONDS", 3600)
    monkeypatch.setattr(sockets, "walk", lambda *arguments: looks.append(arguments) or walk(*arguments))
    async with sockets.Sockets(scope.platform).kept_up():
        await asyncio.sleep(0.1)
        assert len(looks) <= 1
        await listen_to(scope, slack)
        assert (await settled_link(scope.platform)).state == "connected"


@pytest.mark.parametrize("ending", ["adapter", "transport", "profile"])
def test_a_socket_closes_with_what_it_depends_on(connect, server, slack, ending):
    chat = connect(slack)
    if ending == "adapter":
        ok(chat.client.api.delete(chat.path), 204)
    elif ending == "transport":
        ok(chat.client.api.patch(chat.path, json={"transport": "http", "signingSecret": "signing"}))
    else:
        ok(server.app.delete(f"/app/profiles/{chat.client.api.headers['X-Profile-Id']}"), 204)
    slack.wait_for_sockets(0)


def test_two_servers_make_one_run_of_a_message(connect, server, own_server, discord, slack):
    on_discord, _ = connect(discord), connect(slack)
    own_server(data_dir=server.data_dir, command=SKERRY_ON_LOOPBACK)
    discord.wait_for_sockets(2)
    slack.wait_for_sockets(2)
    for number in range(3):
        discord.say(f"discord {number}")
    slack.wait_for_acknowledgement(*(slack.say("slack", to, ts="1.0") for to in (0, 1)))
    discord.wait_for_posts(3)
    assert answers(on_discord) == ["echo: discord 0", "echo: discord 1", "echo: discord 2", "echo: slack"]


@pytest.mark.parametrize("secret", [b"None", b""])
def test_an_adapter_with_no_signing_secret_takes_nothing_over_http(embedded, new_chat, slack, secret):
    def sign(body):
        now = str(int(time.time()))
        digest = hmac.new(secret, b"v0:%s:%s" % (now.encode(), body), hashlib.sha256).hexdigest()
        return {"X-Slack-Request-Timestamp": now, "X-Slack-Signature": f"v0={digest}"}

    ok(new_chat(embedded, **slack.adapter).deliver({"type": "url_verification", "challenge": "c"}, sign), 401)


def test_the_app_token_never_follows_a_new_address(embedded, new_chat, slack):
    chat, moved = new_chat(embedded, **slack.adapter), {"apiUrl": "http://127.0.0.1:1/api", "botToken": "xoxb-2"}
    assert ok(embedded.api.patch(f"/messaging-adapters/{chat.id}", json=moved), 400)["details"][0]["path"] == "appToken"


SOCKET = AdapterFields(type="discord", transport="socket", bot_token="token")


def test_lambda_says_that_it_cannot_hold_a_socket(scope):
    moved_here = stored_adapter(scope, "guild", SOCKET)
    scope.platform.pace = LAMBDA
    assert "Lambda has none" in with_connection(scope.platform, moved_here).connection.last_error
    with pytest.raises(Invalid, match="Lambda has none"):
        stored_adapter(scope, "guild", SOCKET)


def test_a_missing_extra_is_named(scope, monkeypatch):
    monkeypatch.setitem(sys.modules, "discord", None)
    with pytest.raises(Invalid, match=r"pip install -e '\.\[discord\]'"):
        stored_adapter(scope, "guild", SOCKET)
