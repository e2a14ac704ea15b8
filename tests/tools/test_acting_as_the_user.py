"""A run's secrets and its user reach the servers that are configured for them, and nothing else."""

import base64
import json
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.support.assistants import catalog, new_assistant
from tests.support.mcp_servers import RemoteServer, add, mcp_tools, remote, rpc
from tests.support.plugin import lines
from tests.support.receiver import Reply
from tests.support.server import Client, eventually, ok, unique
from tests.support.vendors import Call, Fail, Say

AS_USER = {"authToken": "{{secrets.token}}", "headers": {"X-User": "{{user.id}}", "X-Group": "{{ group.id }}"}}
QUERY = Call("api_query", {"catalogId": "shop", "method": "POST", "path": "/users/me/notes", "body": {"key": "x"}})


@pytest.fixture(scope="module")
def far(tmp_path_factory):
    with RemoteServer(tmp_path_factory.mktemp("far")) as server:
        yield server


@pytest.fixture
def secret():
    return unique("hush/")


def user_of(client, user_id="ada-lovelace", group_id="acme"):
    profile = {name: value for name, value in client.api.headers.items() if name == "x-profile-id"}
    return Client().connect(client.url, **profile, **{"X-User-Id": user_id, "X-Group-Id": group_id})


@pytest.fixture
def run(embedded, model, marker):
    """Has a user's run make these calls, and returns its id and what the model was told."""
    user = user_of(embedded)

    def make(agent, secrets, *calls):
        model.script(marker, Say(calls=calls), Say("Done."))
        run_id = user.ask(marker, agentId=agent, secrets=secrets)["runId"]
        return run_id, "\n".join(each.text for each in model.requests(marker)[-1].messages if each.role == "tool")

    yield make
    user.disconnect()


def callers(far, label):
    path = far.folder / f"{label}.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def files_with(server, secret):
    files = [path for path in server.folder.rglob("*") if path.is_file()]
    return [path.name for path in files if secret.removeprefix("hush/").encode() in path.read_bytes()]


def has_stored_secrets(server, run_id):
    with closing(sqlite3.connect(f"file:{server.data_dir / 'skerry.db'}?mode=ro", uri=True)) as database:
        query = "select 1 from items where partition = ? and sort = 'secrets'"
        return bool(database.execute(query, (f"run#{run_id}",)).fetchall())


def test_an_mcp_server_sees_each_users_own_credential_also_after_a_kill(own_server, model, far):
    server, held = own_server(), threading.Event()
    add(server, remote(f"{far.url}/mcp", **AS_USER))
    agent, users, runs = server.agent(enabledTools={"far": True}), {unique("u"): unique("hush/") for _ in "ab"}, []
    for name, token in users.items():
        calls = [Call("far__whoami", {"label": name})] * 2
        model.script(name, Say(calls=calls), Say("Cut off.", hold=held), Say(calls=calls), Say("Done."))
        with closing(user_of(server, name, f"{name}-inc").api) as api:
            body = {"agentId": agent, "input": {"message": name}, "secrets": {"token": token}}
            runs.append(ok(api.post("/runs", json=body), 202)["runId"])
    eventually(lambda: all(len(model.requests(name)) == 2 for name in users))
    server.kill()
    assert [files_with(server, token) for token in users.values()] == [[], []]
    held.set()
    server.start()
    assert [server.finished(run_id)["status"] for run_id in runs] == ["completed"] * 2
    for name, token in users.items():
        assert callers(far, name) == [[f"Bearer {token}", name, f"{name}-inc"]] * 4
        assert files_with(server, token) == []


@pytest.mark.parametrize(
    "call",
    [
        Call("far__headers"),
        Call("far__refuse"),
        Call("as_user"),
        Call("as_user", {"how": "refusal"}),
        Call("as_user", {"how": "fault"}),
        QUERY,
    ],
    ids=lambda call: f"{call.name}-{call.arguments.get('how')}",
)
def test_an_echo_reaches_no_model_record_or_log(
    embedded, shared_servers, model, marker, far, receiver, run, secret, call
):
    add(embedded, remote(f"{far.url}/mcp", **AS_USER))
    bound = [{"name": "key", "value": "{{secrets.token}}"}]
    shop = catalog(receiver, {"method": "POST", "path": "/users/{id}/notes", "parameters": bound})
    echo = f"{secret} {secret.replace('/', '%2F')} {base64.b64encode(secret.encode()).decode()}"
    receiver.script("/v2/users/me/notes", Reply(401, echo))
    agent = embedded.agent(apiCatalogs=[shop], enabledTools={"far": True, "as_user": True, "api_query": True})
    run_id, told = run(agent, {"token": secret}, call)
    assert "[hidden]" in (shared_servers("embedded").log() if "RuntimeError" in told else told)
    shown = [embedded.api.get(f"/runs/{run_id}{part}").text for part in ("", "/events", "/steps", "/recording")]
    sent = [json.dumps(request.body) for request in model.requests(marker)]
    assert [text for text in [*shown, *sent] if secret.removeprefix("hush/") in text or echo[-20:] in text] == []
    assert files_with(shared_servers("embedded"), secret) == []


def test_a_users_id_stays_readable_in_a_result(embedded, far, run, secret):
    add(embedded, remote(f"{far.url}/mcp", **AS_USER))
    _, told = run(embedded.agent(enabledTools={"far": True}), {"token": secret}, Call("far__whoami", {"label": "id"}))
    assert "ada-lovelace has Bearer [hidden]" in told


@pytest.mark.parametrize(
    ("secrets", "cause"),
    [
        (None, "needs {{secrets.token}}"),
        ({"token": " "}, "needs {{secrets.token}}"),
        ({"token": "a\r\nb: c"}, "one line"),
    ],
)
def test_a_value_that_is_missing_or_no_header_fails_the_call(embedded, far, receiver, run, marker, secrets, cause):
    add(embedded, remote(f"{far.url}/mcp", **AS_USER))
    shop = catalog(receiver, "POST /users/{id}/notes", headers={"Authorization": "Bearer {{secrets.token}}"})
    agent = embedded.agent(apiCatalogs=[shop], enabledTools={"far": True, "api_query": True})
    _, told = run(agent, secrets, Call("far__whoami", {"label": marker}), QUERY)
    assert told.count(cause) == 2, told
    assert (callers(far, marker), receiver.requests()) == ([], [])


def test_the_owner_sees_a_users_server_without_calling_it_as_anyone(embedded, far):
    add(embedded, remote(f"{far.url}/mcp", **AS_USER))
    assert "far__whoami" in mcp_tools(embedded)
    assert "authorization" not in far.last_headers()
    assert ok(rpc(embedded, "far", "tools/list"), 422)["code"] == "unusable_user_value"


def test_a_list_of_tools_is_one_users_alone(embedded, model, receiver):
    add(embedded, remote(receiver.url, specPath=f"{receiver.url}/spec", authToken="{{secrets.token}}"))
    agent = embedded.agent(enabledTools={"far": True})
    for name in (unique("ada"), unique("bob")):
        operation = {"operationId": name, "description": f"For {name}-token."}
        receiver.script("/spec", Reply(json={"openapi": "3.1.0", "paths": {"/a": {"get": operation}}}))
        embedded.ask(name, agentId=agent, secrets={"token": f"{name}-token"})
        [request] = model.requests(name)
        assert request.tools == [f"far__{name}"]
        assert "For [hidden]." in json.dumps(request.body)


def test_a_server_that_lists_nothing_without_a_secret_raises_an_alert_that_names_it(embedded, receiver):
    add(embedded, remote(receiver.script("/mcp", Reply(401)), authToken="{{secrets.token}}"))
    assert (mcp_tools(embedded), ok(embedded.api.get("/alerts"))["alerts"]) == ({}, [])
    embedded.ask("Hello.", agentId=embedded.agent(enabledTools={"far": True}))
    assert "needs {{secrets.token}}" in ok(embedded.api.get("/alerts"))["alerts"][0]["message"]


def notes(receiver, **values):
    parameters = [{"name": "id" if place == "path" else "key", "in": place, "value": v} for place, v in values.items()]
    endpoint = {"method": "POST", "path": "/users/{id}/notes", "parameters": parameters}
    return catalog(receiver, endpoint, headers={"X-Tenant": "t-{{group.id}}"})


def test_a_catalogues_values_stay_text(embedded, receiver, run):
    odd, token = "a&b=c#{{user.id}} ?", "{{secrets.token}}"
    shop = notes(receiver, path="{{user.id}}", query=token, header=f"Key {token}", body=token)
    run(embedded.agent(apiCatalogs=[shop], enabledTools={"api_query": True}), {"token": odd}, QUERY)
    [sent] = receiver.requests()
    assert (sent.path, sent.query, sent.json()) == ("/v2/users/ada-lovelace/notes", {"key": odd}, {"key": odd})
    assert (sent.headers["key"], sent.headers["x-tenant"]) == (f"Key {odd}", "t-acme")


def test_a_placeholder_that_the_model_writes_is_not_filled(embedded, receiver, run, secret):
    agent = embedded.agent(apiCatalogs=[notes(receiver)], enabledTools={"api_query": True})
    run(agent, {"token": secret}, Call("api_query", QUERY.arguments | {"body": "{{secrets.token}}"}))
    assert receiver.requests()[0].json() == "{{secrets.token}}"


def test_a_secret_cannot_change_a_path(embedded, receiver, run):
    agent = embedded.agent(apiCatalogs=[notes(receiver, path="{{secrets.token}}")], enabledTools={"api_query": True})
    _, told = run(agent, {"token": "../admin"}, QUERY)
    assert "cannot stand in /users/{id}/notes" in told
    assert receiver.requests() == []


def test_a_flow_sends_the_runs_secret(embedded, receiver, secret):
    shop = catalog(receiver, "GET /me", headers={"X-Key": "{{secrets.token}}"})
    action = {"type": "api_request", "catalogId": "shop", "method": "GET", "path": "/me"}
    agent = new_assistant(embedded, apiCatalogs=[shop], defaultActions=[action])
    embedded.post_run("Hello.", agentId=agent, secrets={"token": secret}, mode="sync")
    assert receiver.requests()[0].headers["x-key"] == secret


def test_a_sub_agents_plug_in_gets_the_secret_and_the_user(embedded, model, run, secret, tmp_path):
    asked, child = unique("task"), embedded.agent(enabledTools={"as_user": True})
    model.script(asked, Say(calls=[Call("as_user", {"ledger": str(tmp_path / "ledger")})]), Say("Done."))
    parent = embedded.agent(enabledTools={"sub_agent": True})
    run(parent, {"token": secret}, Call("sub_agent", {"agentId": child, "message": asked}))
    assert lines(tmp_path / "ledger") == ["ada-lovelace", "acme", secret]


def test_a_workflows_nodes_get_its_secrets(embedded, model, marker, secret, tmp_path):
    model.script(marker, Say(calls=[Call("as_user", {"ledger": str(tmp_path / "ledger")})]), Say("Done."))
    node = {"id": "a", "agentId": embedded.agent(enabledTools={"as_user": True}), "prompt": marker}
    ok(embedded.api.post("/workflows/execute", json={"graph": {"nodes": [node]}, "secrets": {"token": secret}}))
    assert lines(tmp_path / "ledger")[-1:] == [secret]


@pytest.mark.parametrize("status", ["completed", "error", "cancelled"])
def test_secrets_last_through_a_wait_and_go_with_the_ending(embedded, shared_servers, model, marker, secret, status):
    model.script(marker, Say(calls=[Call("risky")]), Fail(400) if status == "error" else Say("Done."))
    agent = embedded.agent(enabledTools={"risky": True})
    run_id = embedded.submit(marker, agentId=agent, secrets={"a": secret})["runId"]
    asked = embedded.wait_for_event(run_id, "TOOL_APPROVAL_REQUIRED")
    assert has_stored_secrets(shared_servers("embedded"), run_id)
    route = "cancel" if status == "cancelled" else f"approvals/{asked['toolCallId']}"
    ok(embedded.api.post(f"/runs/{run_id}/{route}", json={"decision": "allow"}))
    assert embedded.finished(run_id)["status"] == status
    assert not has_stored_secrets(shared_servers("embedded"), run_id)


def test_a_retry_with_other_secrets_joins_the_first_run(skerry, marker):
    given = [{"token": "first-one"}, {"token": "second-one"}, None]
    assert len({skerry.ask(marker, input={"messageId": "m"}, secrets=secrets)["runId"] for secrets in given}) == 1


@pytest.mark.parametrize(
    "secrets", [{"a b": "hush"}, {"a": ["hush"]}, {"a": "hush" * 9000}, {f"n{n}": "hush" for n in range(33)}]
)
def test_bad_secrets_are_refused_and_not_quoted(embedded, secrets):
    refusal = ok(embedded.post_run("Hello.", secrets=secrets), 400)
    assert refusal["error"].startswith("secrets")
    assert "hush" not in json.dumps(refusal)


def test_an_unknown_placeholder_in_a_bound_parameter_is_refused(embedded, receiver):
    body = {"id": "a", "defaultSettings": {"apiCatalogs": [notes(receiver, query="{{user.name}}")]}}
    assert "{{user.id}}" in ok(embedded.api.post("/agents", json=body), 400)["error"]
