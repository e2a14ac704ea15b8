"""The audit trail, as the edge records it."""

import pytest

from chalicelib.api.auditing import changes_something
from chalicelib.resources.audit import Actor, AuditEntry, AuditQuery, list_entries, trim
from skerry.app import app
from tests.support.asking import answer, pending
from tests.support.assistants import SHOP, Visitor
from tests.support.keys import with_key
from tests.support.server import ok, unique
from tests.support.users import as_user
from tests.support.vendors import Call, Say


def trail(client, **query):
    query = {"profileId": client.api.headers["X-Profile-Id"], **query}
    return ok(client.app.get("/app/audit", params=query))["entries"]


def test_an_entry_says_who_changed_what(skerry):
    editor = with_key(skerry, "editor")
    ok(editor.api.post("/agents", json={"id": "poet"}), 201)
    ok(editor.api.patch("/agents/poet", json={"branding": {"name": "Poet"}}))
    ok(editor.api.delete("/agents/poet"), 204)
    entries = trail(skerry, keyId=editor.key["id"])
    assert [(each["method"], each["targetId"], each.get("fields"), each["status"]) for each in entries] == [
        ("DELETE", "poet", None, 204),
        ("PATCH", "poet", ["branding"], 200),
        ("POST", "poet", ["id"], 201),
    ]
    assert entries[0]["actor"] == {"kind": "key", "keyId": editor.key["id"], "name": "Test editor", "role": "editor"}


def test_an_approval_is_recorded_with_its_decision(embedded, model, marker, tmp_path):
    model.script(marker, Say(calls=[Call("risky", {"ledger": str(tmp_path / "ledger")})]), Say("done"))
    run_id = embedded.submit(marker, agentId=embedded.agent(enabledTools={"risky": True}))["runId"]
    ok(answer(embedded, run_id, pending(embedded, run_id)[0], "deny"))
    [entry] = trail(embedded, action="answer_approval")
    assert entry["choices"] == {"decision": "deny"}
    assert run_id in entry["path"]


def by_a2a(client, agent, method, params):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return ok(client.api.post(f"/a2a/{agent}", json=body, headers={"A2A-Version": "1.0"}))["result"]


def send_by_a2a(client, agent, text, **fields):
    message = {"messageId": unique(), "role": "ROLE_USER", "parts": [{"text": text}], **fields}
    return by_a2a(client, agent, "SendMessage", {"message": message})["task"]["id"]


def allow_by_a2a(client, agent, text):
    return send_by_a2a(client, agent, "allow", taskId=send_by_a2a(client, agent, text))


def allow_by_responses(client, agent, text):
    paused = ok(client.api.post("/openai/responses", json={"model": agent, "input": text}))
    allowed = {"type": "mcp_approval_response", "approval_request_id": paused["output"][-1]["id"], "approve": True}
    body = {"model": agent, "previous_response_id": paused["id"], "input": [allowed]}
    return ok(client.api.post("/openai/responses", json=body))["run_id"]


def allow_by_ai_sdk(client, agent, text):
    asked = {"id": "a", "role": "user", "parts": [{"type": "text", "text": text}]}
    client.api.post(f"/ai-sdk/{agent}", json={"id": "chat", "messages": [asked]})
    [run] = ok(client.api.get("/runs"))["runs"]
    part = {"type": "tool-risky", "approval": {"id": run["pendingApprovals"][0]["toolCallId"], "approved": True}}
    allowed = {"id": "b", "role": "assistant", "parts": [part]}
    client.api.post(f"/ai-sdk/{agent}", json={"id": "chat", "messages": [asked, allowed]})
    return run["runId"]


@pytest.mark.parametrize("allow", [allow_by_a2a, allow_by_responses, allow_by_ai_sdk])
def test_an_approval_that_comes_by_a_protocol_is_recorded_and_its_turns_are_not(embedded, model, marker, allow):
    model.script(marker, Say(calls=[Call("risky")]), Say("done"))
    runner = with_key(embedded, "runner")
    run_id = allow(runner, embedded.agent(enabledTools={"risky": True}), marker)
    [entry] = trail(embedded, keyId=runner.key["id"])
    assert (entry["action"], entry["choices"], entry["status"]) == ("answer_approval", {"decision": "allow"}, 200)
    assert run_id in entry["path"]


def test_a_task_that_is_cancelled_by_a2a_is_recorded(embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky")]))
    runner, agent = with_key(embedded, "runner"), embedded.agent(enabledTools={"risky": True})
    run_id = send_by_a2a(runner, agent, marker)
    task = by_a2a(runner, agent, "CancelTask", {"id": run_id})
    assert task["status"]["state"] == "TASK_STATE_CANCELED"
    assert [(each["action"], each["targetId"]) for each in trail(embedded, keyId=runner.key["id"])] == [
        ("cancel", run_id)
    ]


def test_reads_refusals_and_turns_leave_no_entry(embedded):
    ok(embedded.api.get("/agents"))
    ok(embedded.api.delete("/agents/none"), 404)
    embedded.ask("Hello")
    assert trail(embedded) == []


def test_no_secret_reaches_the_trail(embedded):
    server = {
        "id": "remote",
        "serverType": "remote",
        "name": "hunter2",
        "url": "https://a.example/?k=hunter2",
        "authToken": "hunter2",
    }
    ok(embedded.api.post("/mcp-servers", json=server | {"hunter2": True, "enabled": False}), 201)
    secrets = [
        "hunter2",
        with_key(embedded, "viewer").secret,
        ok(embedded.api.post("/callbacks/rotate-secret"))["secret"],
    ]
    entries = trail(embedded)
    assert len(entries) == 3
    assert [secret for secret in secrets if secret in str(entries)] == []


def test_what_a_user_did_is_found_by_their_id_which_is_not_stored(embedded):
    user = as_user(embedded, "ada-lovelace")
    ok(user.api.delete(f"/threads/{ok(user.api.post('/threads'), 201)['thread']['id']}"), 204)
    embedded.agent()
    [entry] = trail(embedded, userId="ada-lovelace")
    assert "ada-lovelace" not in str(entry)


def test_an_erased_visitors_id_is_not_stored(embedded):
    ok(embedded.api.post("/agents", json={"id": (agent_id := unique()), "assistant": SHOP | {"public": True}}), 201)
    visitor = Visitor(embedded, agent_id)
    ok(embedded.api.delete(f"/visitors/{visitor.id}"), 204)
    [entry] = trail(embedded, userId=visitor.id)
    assert visitor.id not in str(entry)


def test_no_change_of_configuration_and_no_deletion_is_left_out():
    changing = [route for route in app.all_routes if changes_something(route.method, route.needs)]
    assert {route.needs for route in changing if not route.audited} == {
        "threads:write",
        "customize_runs",
        "users:write",
    }
    assert [route.path for route in changing if route.method == "DELETE" and not route.audited] == []


def test_the_trail_comes_in_pages(embedded):
    made = [embedded.agent() for _ in range(3)]
    query = {"profileId": embedded.api.headers["X-Profile-Id"], "limit": 2}
    first = ok(embedded.app.get("/app/audit", params=query))
    entries = first["entries"] + trail(embedded, cursor=first["nextCursor"])
    assert [entry["targetId"] for entry in entries] == made[::-1]


async def test_a_trim_keeps_the_newest(platform):
    fields = {"actor": Actor(kind="admin"), "profile_id": "p", "action": "a", "method": "PUT", "path": "/"}
    await platform.table.transact(*(AuditEntry(id=f"aud_{n}", **fields).put() for n in range(5)))
    await trim(platform.table, most=2)
    assert [entry.id for entry in (await list_entries(platform, AuditQuery())).items] == ["aud_4", "aud_3"]
