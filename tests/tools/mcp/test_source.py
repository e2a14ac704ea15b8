import base64
import json
import threading

import psutil
import pytest

from chalicelib.resources.mcp_servers import SEPARATOR, prefix_of
from chalicelib.tools.mcp.source import tool_name
from chalicelib.tools.registry import VALID_NAME
from tests.support.mcp_servers import add, local, mcp_tools, remote, rpc, run_tool, said
from tests.support.mcp_stdio_server import IMAGE, TOOLS
from tests.support.plugin import lines
from tests.support.receiver import Reply
from tests.support.server import eventually, ok
from tests.support.vendors import Call, Say


def started(client, body):
    add(client, body)
    return ok(client.api.post(f"/mcp-servers/{body['id']}/start"))["process"]


def invoke(client, name, **arguments):
    return client.api.post(f"/tools/{name}/invoke", json={"input": arguments})


def test_a_running_servers_tools_are_listed_from_every_page_and_can_be_invoked(embedded):
    add(embedded, local())
    assert mcp_tools(embedded) == {}
    ok(embedded.api.post("/mcp-servers/small/start"))
    tools = mcp_tools(embedded)
    assert len(tools) == len(TOOLS) and tools["small__echo"]["description"] == "Says it back."
    reached = {said(invoke(embedded, name))["tool"] for name in tools if "files" in name or "xxx" in name}
    assert reached == {"files.read", "files/read", "x" * 100}
    assert "small" in [toolkit["id"] for toolkit in ok(embedded.api.get("/toolkits"))["toolkits"]]
    ok(invoke(embedded, "small__grow"))
    eventually(lambda: "small__grown" in mcp_tools(embedded))
    ok(embedded.api.post("/mcp-servers/small/toggle", json={"enabled": False}))
    assert mcp_tools(embedded) == {}


def test_a_server_that_has_dropped_the_handshake_works_too(embedded, model):
    started(embedded, local("modern"))
    assert "Ahoy" in run_tool(embedded, model, "small", "small__echo", {"word": "Ahoy"})


def test_names_are_valid_and_never_collide():
    ids = ["a", "a_", "a__b", "a.b", "a-b", "a_b", "1a", "a" * 32, "a" * 33, "a" * 128]
    names = {
        tool_name(id, tool): id for id in ids for tool in ("c", "_c", "b__c", "c.d", "c/d", "é", "t" * 99, "t" * 98)
    }
    assert len(names) == len(ids) * 8
    assert all(VALID_NAME.fullmatch(name) and name.partition(SEPARATOR)[0] == prefix_of(names[name]) for name in names)


@pytest.mark.parametrize("switch", ["small", "small__echo"])
def test_a_run_starts_the_server_that_its_agent_names(embedded, model, switch):
    add(embedded, local())
    add(embedded, local(id="unused"))
    assert "Ahoy" in run_tool(embedded, model, switch, "small__echo", {"word": "Ahoy"})
    assert [process["id"] for process in ok(embedded.api.get("/mcp-servers/processes"))["processes"]] == ["small"]


@pytest.mark.parametrize(
    ("approval", "asking"), [(None, [False, True, True]), ("ask", [True] * 3), ("approve_all", [False] * 3)]
)
def test_tools_that_may_change_things_ask_unless_the_server_is_set_otherwise(embedded, approval, asking):
    started(embedded, local(approval=approval))
    tools = [mcp_tools(embedded)[f"small__{name}"] for name in ("echo", "write", "wipe")]
    assert [tool.get("riskTier", "low") for tool in tools] == ["low", "medium", "high"]
    assert [invoke(embedded, tool["name"]).status_code == 403 for tool in tools] == asking


def test_a_call_waits_for_its_approval(embedded, model, marker, tmp_path):
    started(embedded, local(approval=None))
    model.script(marker, Say(calls=[Call("small__write", {"ledger": str(tmp_path / "ledger")})]), Say("Done."))
    run_id = embedded.submit(marker, agentId=embedded.agent(enabledTools={"small": True}))["runId"]
    [pending] = eventually(lambda: embedded.run(run_id).get("pendingApprovals"))
    assert lines(tmp_path / "ledger") == []
    assert embedded.api.post(f"/runs/{run_id}/approvals/{pending['toolCallId']}", json={"decision": "allow"}).is_success
    assert embedded.finished(run_id)["status"] == "completed" and lines(tmp_path / "ledger") == ["write"]


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google"])
def test_an_awkward_schema_is_adapted_for_the_model_and_arguments_are_checked_against_the_original(
    embedded, model, marker, provider
):
    started(embedded, local())
    good, bad = {"place": {"city": "Rome"}, "tags": [1, "a"], "size": None}, {"place": {"city": 5}}
    model.script(marker, Say(calls=[Call("small__awkward", good), Call("small__awkward", bad)]), Say("Done."))
    agent_id = embedded.agent(enabledTools={"small": True}, model=f"{provider}/scripted")
    embedded.ask(marker, agentId=agent_id)
    ran, refused = [message.text for message in model.requests(marker)[-1].messages if message.role == "tool"]
    assert "Rome" in ran and "place.city" in refused
    assert "$ref" not in json.dumps(model.requests(marker)[0].body)
    assert "$defs" in mcp_tools(embedded)["small__awkward"]["inputSchema"]


def test_a_large_image_becomes_an_attachment_and_never_reaches_the_model_as_text(embedded, model, marker):
    started(embedded, local())
    model.script(marker, Say(calls=[Call("small__picture")]), Say("Done."))
    thread_id = embedded.ask(marker, agentId=embedded.agent(enabledTools={"small": True}))["threadId"]
    [attachment] = ok(embedded.api.get(f"/threads/{thread_id}/attachments"))["attachments"]
    assert len(IMAGE) > 500_000 and embedded.api.get(f"/attachments/{attachment['id']}/content").content == IMAGE
    told = next(message.text for message in model.requests(marker)[-1].messages if message.role == "tool")
    assert attachment["id"] in told and base64.b64encode(IMAGE).decode()[:40] not in told and len(told) < 500


def test_a_process_that_died_is_started_again_and_the_call_it_died_in_is_not_repeated(embedded, model, tmp_path):
    first = started(embedded, local())
    told = run_tool(embedded, model, "small", "small__crash", {"ledger": str(tmp_path / "ledger")})
    assert "may have taken effect" in told and "status 1" in told
    second = said(rpc(embedded, "small", "tools/call", name="echo"))["pid"]
    psutil.Process(second).kill()
    eventually(lambda: not ok(embedded.api.get("/mcp-servers/processes"))["processes"][0]["running"])
    assert "again" in run_tool(embedded, model, "small", "small__echo", {"word": "again"})
    assert second != first["pid"] and lines(tmp_path / "ledger") == ["crash"]


def test_a_call_is_stopped_at_the_servers_time_out(embedded, model):
    started(embedded, local(timeoutMs=200))
    assert "limit of 0.2 s" in run_tool(embedded, model, "small", "small__hang")


def test_dead_servers_leave_a_run_its_other_tools_and_raise_an_alert(embedded, model, marker, receiver):
    started(embedded, local())
    add(embedded, local("dies", id="dies"))
    add(embedded, remote("http://127.0.0.1:1/mcp", id="refuses"))
    add(embedded, remote(receiver.script("/mcp", Reply(hold=(release := threading.Event()))), id="hangs"))
    agent_id = embedded.agent(enabledTools=dict.fromkeys(["small", "dies", "refuses", "hangs"], True))
    for message in (f"first{marker}", f"second{marker}"):
        model.script(message, Say(calls=[Call("small__echo", {"word": "alive"})]), Say("Done."))
        assert "alive" in embedded.messages(embedded.ask(message, agentId=agent_id)["threadId"])[2]["content"]
    release.set()
    alerts = {alert["id"]: alert for alert in ok(embedded.api.get("/alerts"))["alerts"]}
    assert alerts.keys() == {"mcp:dies", "mcp:refuses", "mcp:hangs"}
    assert alerts["mcp:hangs"]["count"] == 1, "the second run waited for it again"


def test_a_secret_that_a_server_repeats_is_in_no_reply_event_recording_or_log(embedded, model, marker, shared_servers):
    secret = 'hush/"hush"'
    started(embedded, local(env={"API_KEY": secret}))
    turns = [Say(calls=[Call(f"small__{name}")]) for name in ("environment", "complain", "crash")]
    model.script(marker, *turns, Say("Done."))
    events = embedded.stream(marker, agentId=embedded.agent(enabledTools={"small": True}))
    shown = [
        json.dumps(events),
        json.dumps(embedded.messages(events[0]["threadId"])),
        json.dumps(model.requests(marker)[-1].body),
        json.dumps(ok(embedded.api.get(f"/runs/{events[0]['runId']}/recording"))),
        rpc(embedded, "small", "no/such").text,
        rpc(embedded, "small", "tools/call", name="environment").text,
    ]
    assert all("[hidden]" in text and "hush" not in text for text in shown)
    assert "hush" not in shared_servers("embedded").log()


def told(client, model, texts, data, **more):
    reply = {"content": [{"type": "text", "text": text} for text in texts], "structuredContent": data, **more}
    return run_tool(client, model, "small", "small__echo", {"reply": reply})


@pytest.mark.parametrize("failed", [False, True])
def test_the_model_gets_the_data_beside_a_summary(embedded, model, failed):
    add(embedded, local())
    result = told(embedded, model, ["Found 1 order."], {"orders": ["A-17"]}, isError=failed)
    assert [each for each in ("Found 1 order.", "A-17") if each not in result] == []


def test_data_that_the_text_repeats_is_given_once(embedded, model):
    add(embedded, local())
    for texts, data in [
        (["One order.", '{\n "id": "A-17"}'], {"id": "A-17"}),
        (["A-17"], {"result": "A-17"}),
        (["A-17", "B-2"], {"result": ["A-17", "B-2"]}),
        (["A-17"], {"content": "A-17"}),
    ]:
        assert told(embedded, model, texts, data).count("A-17") == 1, data
