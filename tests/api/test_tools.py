import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.asking import change_settings, tool_results
from tests.support.server import Client, ok
from tests.support.vendors import Call, Say


def invoke(client, name, thread_id=None, **given):
    return client.api.post(f"/tools/{name}/invoke", json={"input": given, "threadId": thread_id})


def new_thread(client):
    return ok(client.api.post("/threads", json={}), 201)["thread"]["id"]


def test_tools_are_listed_and_described(embedded):
    tools = {tool["name"]: tool for tool in ok(embedded.api.get("/tools?source=embedded"))["tools"]}
    assert ok(embedded.api.get("/tools/slate"))["tool"] == tools["slate"]
    assert [action["id"] for action in tools["slate"]["actions"]] == ["read", "write", "edit", "list"]
    assert tools["send_email"]["requiresApproval"] and not tools["calculator"]["requiresApproval"]
    assert not any("requiredTier" in tool for tool in tools.values())
    kits = ok(embedded.api.get("/toolkits"))["toolkits"]
    assert sorted(tool["name"] for kit in kits for tool in kit["tools"]) == sorted(tools)
    assert ok(embedded.api.get("/tools?source=mcp"))["tools"] == []
    ok(embedded.api.get("/tools?source=other"), 400)
    ok(embedded.api.get("/tools/none"), 404)
    for agent in ok(embedded.api.get("/agents"))["agents"]:
        assert agent["defaultSettings"]["enabledTools"].keys() <= tools.keys()


def test_invoking(embedded):
    assert ok(invoke(embedded, "calculator", expression="sqrt(144) + 3^2")) == {"result": {"value": 21}}
    before = int(time.time())
    assert before <= ok(invoke(embedded, "datetime"))["result"]["unix"] <= time.time()


@pytest.mark.parametrize(
    ("name", "given", "status", "cause"),
    [
        ("calculator", {"expression": 5}, 422, "expression"),
        ("datetime", {"timezone": "Mars/Olympus"}, 422, "IANA"),
        ("slate", {"action": "list"}, 422, "threadId"),
        ("slate", {"action": "list", "thread_id": "thr_none"}, 404, "thr_none"),
        ("risky", {}, 403, "approve_all"),
        ("sub_agent", {"agentId": "general", "message": "hi"}, 501, "/v1/runs"),
        ("none", {}, 404, "none"),
    ],
)
def test_a_refused_invocation_says_why(embedded, name, given, status, cause):
    assert cause in ok(invoke(embedded, name, **given), status)["error"]


def test_tiers_and_approval_modes_are_settings(own_server, model, marker):
    server = own_server()
    ok(server.app.patch("/app/settings", json={"toolTiers": {"calculator": "gold"}}), 400)
    change_settings(
        server,
        toolTiers={"calculator": "pro", "slate.write": "pro"},
        toolApprovalModes={"risky": "approve_all", "datetime": "ask"},
    )
    assert ok(invoke(server, "risky")) == {"result": {"got": {}}}
    assert ok(invoke(server, "datetime"), 403)["code"] == "approval_required"
    assert ok(server.api.get("/tools/calculator"))["tool"]["requiredTier"] == "pro"
    ok(invoke(server, "slate", new_thread(server), action="list"))
    ok(invoke(server, "slate", new_thread(server), action="write", content="x"), 403)

    profile = ok(server.app.post("/app/profiles", json={"name": "Big", "tier": "enterprise"}), 201)["profile"]
    paying = Client().connect(server.url, **{"X-Profile-Id": profile["id"]})
    for client, result in ((server, "needs the tier 'pro'"), (paying, "42")):
        model.script(marker, Say(calls=[Call("calculator", {"expression": "6*7"})]), Say("done"))
        assert result in tool_results(client, client.ask(marker)["threadId"])[0]
        assert ok(invoke(client, "calculator", expression="1"), 403)["code"] == "tier_required"
    paying.disconnect()


def test_slate_keeps_every_version(skerry):
    thread_id = new_thread(skerry)

    def slate(action, status=200, **given):
        body = {"threadId": thread_id, "input": {"action": action, "name": "plans/Q1 #é", **given}}
        reply = ok(skerry.api.post("/tools/slate/invoke", json=body), status)
        return reply.get("result") or reply["error"]

    assert "no document named" in slate("read", 422)
    slate("write", content="a b c d a")
    assert "occurs 2 times" in slate("edit", 422, oldText="a", newText="x")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda word: slate("edit", oldText=word, newText=word.upper()), "bcd"))
    assert slate("read", offset=2, length=5)["content"] == "B C D"
    assert slate("read", version=1)["content"] == "a b c d a"
    slate("write", 413, content="x" * 1_000_001)

    [document] = ok(skerry.api.get(f"/threads/{thread_id}/documents"))["documents"]
    path = f"/threads/{thread_id}/documents/{document['id']}"
    assert slate("list")["documents"] == [document]
    assert ok(skerry.api.get(path))["document"] == document | {"content": "a B C D a"}
    assert [version["version"] for version in ok(skerry.api.get(f"{path}/versions"))["versions"]] == [1, 2, 3, 4]
    ok(skerry.api.get(path, params={"version": 5}), 404)
    stranger = skerry.new_profile()
    ok(stranger.api.get(path), 404)
    stranger.disconnect()
