"""Every kind of secret is used, by services that repeat it in their errors, and then looked for everywhere."""

import base64
import json
import re
from urllib.parse import quote

import pytest

from tests.support import mcp_servers
from tests.support.mailbox import Mailbox
from tests.support.oauth import CLIENT_SECRET, OAuthVendors
from tests.support.receiver import Reply
from tests.support.server import RELAY_SECRET, TOKEN, eventually, ok, unique
from tests.support.vendors import PROVIDERS, Call, Fail, Say, key_of

KINDS = ("saved-key", "smtp", "search", "mcp-token", "mcp-header", "mcp-env", "signing", "bot")
SECRETS = {kind: unique(f"{kind}-") for kind in KINDS}


def parrot(status):
    return lambda request: Reply(status, json={"error": {"message": json.dumps(request.headers)}})


@pytest.fixture
def outside():
    with OAuthVendors() as services, Mailbox(SECRETS["smtp"]) as box:
        yield services, box


def use_every_secret(server, model, services, remote):
    ok(server.app.patch("/app/settings", json={"toolApprovalModes": {"send_email": "approve_all"}}))
    saved = {"apiKey": SECRETS["saved-key"], "baseUrl": f"{services.url}/provider"}
    ok(server.app.patch("/app/providers/openrouter", json=saved))
    connector = services.connect(server)["id"]
    services.access_tokens.clear()
    services.script("/gmail/v1/users/me/messages", parrot(401), parrot(403))
    for path in ("/res/v1/web/search", "/broken/mcp", "/provider/chat/completions"):
        services.script(path, parrot(401))

    credentials = {"authToken": SECRETS["mcp-token"], "headers": {"X-Team": SECRETS["mcp-header"]}}
    env = {"API_KEY": SECRETS["mcp-env"]}
    bodies = [
        mcp_servers.local(env=env),
        mcp_servers.local("dies", id="dead", env=env),
        mcp_servers.remote(f"{remote.url}/mcp", **credentials),
        mcp_servers.remote(f"{remote.url}/mcp", id="signed", authType="oauth", oauthConnectionId=connector),
        mcp_servers.remote(f"{services.url}/broken/mcp", id="refusing", **credentials),
    ]
    for body in bodies:
        mcp_servers.add(server, body)
        mcp_servers.rpc(server, body["id"], "tools/list")
        mcp_servers.rpc(server, body["id"], "no/such/method")
        ok(server.api.post("/mcp-servers", json=body | {"timeoutMs": "wrong"}), 400)
    adapter = {"id": "chat", "type": "slack", "apiUrl": services.url}
    adapter |= {"signingSecret": SECRETS["signing"], "botToken": SECRETS["bot"]}
    ok(server.api.post("/messaging-adapters", json=adapter), 201)

    calls = [
        Call("search_tools", {"query": "tides"}),
        Call("gmail", {"action": "search"}),
        Call("send_email", {"to": "a@example.test", "subject": "Tides", "body": "Noon."}),
        *map(Call, ("small__environment", "small__complain", "far__headers", "signed__headers")),
    ]
    model.script(marker := unique("marker"), Say(calls=calls), Say(calls=[Call("small__crash")]), Say("Done."))
    switches = ["search_tools", "gmail", "send_email", *(body["id"] for body in bodies)]
    agent = server.agent(enabledTools=dict.fromkeys(switches, True))
    answer = server.ask(marker, agentId=agent, callbackUrl=f"{services.url}/callback")
    results = [message["content"] for message in server.messages(answer["threadId"]) if message["role"] == "tool"]
    assert len(results) == len(calls) + 1 and not [text for text in results if "No tool named" in text]
    ok(server.api.post(f"/agents/{agent}/export"))

    model.script(refused := unique("marker"), Fail(401, f"Incorrect API key: {key_of('openai-compatible')}"))
    ok(server.post_run(refused, mode="sync"), 500)
    ok(server.post_run("Hello", mode="sync", model="openrouter/any"), 500)
    services.refresh_tokens.clear()
    services.access_tokens.clear()
    assert ok(server.api.post(f"/connectors/{connector}/test"))["health"]["status"] == "needs_reauthorization"
    return [seen.body for seen in model.requests(marker)]


def read_everything(server):
    """Every GET route, for every record that its list gives, so a new route is covered as soon as it exists."""
    paths = [path for path, methods in ok(server.api.get("/openapi.json"))["paths"].items() if "get" in methods]
    paths.remove("/app/token")  # it exists to show the API token to the holder of the relay secret
    read = []
    for path in (path for path in paths if path.count("{") < 2 and not path.endswith("/changes")):
        collection, variable, _ = path.partition("/{")
        ids = set(re.findall(r'"(?:id|runId|type)":"([\w-]+)"', server.app.get(collection).text)) if variable else {""}
        for found in ids:
            if server.app.get(re.sub(r"\{\w+\}", found, path), params={"after": 0}).is_success:
                read.append(path)
    return read


def test_no_secret_is_in_any_reply_event_log_recording_prompt_or_stored_file(own_server, model, outside, tmp_path):
    services, box = outside
    search = {"BRAVE_API_KEY": SECRETS["search"], "SKERRY_BRAVE_BASE_URL": services.url}
    server, replies = own_server(services.environment() | box.environment() | search), []
    for client in (server.api, server.app):
        client.event_hooks["response"].append(replies.append)
    with mcp_servers.RemoteServer(tmp_path) as remote:
        prompts = use_every_secret(server, model, services, remote)
        read = read_everything(server)
    callback = eventually(lambda: services.requests("/callback"))[0]
    stored = {str(path): path.read_bytes() for path in server.data_dir.rglob("*") if path.is_file()}
    server.stop()

    sent = json.dumps([request.headers for request in services.requests()]) + (tmp_path / "requests.jsonl").read_text()
    assert [kind for kind in ("saved-key", "search", "mcp-token", "mcp-header") if SECRETS[kind] not in sent] == []
    assert box.letters and services.issued[2] in sent
    assert {"/v1/runs/{id}/events", "/v1/runs/{id}/recording", "/v1/mcp-servers/{id}"} <= set(read)

    places = {f"{number} {reply.request.url.path}": reply.content for number, reply in enumerate(replies)}
    places |= stored | {"log": server.log().encode(), "prompts": json.dumps(prompts).encode(), "hook": callback.body}
    secrets = [*SECRETS.values(), *services.issued, *map(key_of, PROVIDERS), CLIENT_SECRET, TOKEN, RELAY_SECRET]
    leaks = [
        (secret, place)
        for secret in secrets
        for place, content in places.items()
        if quote(secret).encode() in content or base64.b64encode(secret.encode()).rstrip(b"=") in content
    ]
    assert leaks == []
