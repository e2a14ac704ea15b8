import json

import pytest
import yaml

from chalicelib.tools.tool_search import MOST_OFFERED
from tests.support.mcp_servers import add, remote
from tests.support.receiver import Reply
from tests.support.server import ok
from tests.support.vendors import Call, Say

REFUND = {"name": "far__refundPayment", "input": {"body": {"amount": 5}}}


@pytest.fixture
def agent_with(embedded, receiver):
    """Makes an agent with the calculator and so many tools in all, of which one refunds a payment."""

    def make(count, about="Reads a payment.", **server):
        body = {"content": {"application/json": {"schema": {"type": "object", "required": ["amount"]}}}}
        paths = {
            f"/things{n}": {"get": {"operationId": f"getThing{n}", "description": about}} for n in range(count - 2)
        }
        paths["/back"] = {"post": {"operationId": "refundPayment", "requestBody": body}}
        document = yaml.dump({"openapi": "3.1.0", "paths": paths}, Dumper=yaml.CSafeDumper).encode()
        add(embedded, remote(receiver.url, specPath=receiver.script("/spec", Reply(body=document)), **server))
        return embedded.agent(enabledTools={"far": True, "calculator": True})

    return make


def results(model, marker):
    return [message.text for message in model.requests(marker)[-1].messages if message.role == "tool"]


def test_up_to_the_limit_every_tool_is_offered(embedded, model, marker, agent_with):
    embedded.ask(marker, agentId=agent_with(MOST_OFFERED))
    assert len(model.requests(marker)[0].tools) == MOST_OFFERED


def test_a_tool_of_a_3_mb_document_is_found_and_called_with_the_same_tools_in_each_request(
    embedded, model, marker, receiver, agent_with
):
    find = Call("find_tools", {"query": "refunding payments"})
    model.script(marker, Say(calls=[find]), Say(calls=[Call("call_found_tool", REFUND)]), Say("Done."))
    embedded.ask(marker, agentId=agent_with(242, about="Reads a payment. " * 750))
    best = json.loads(results(model, marker)[0])["tools"][0]
    assert (best["name"], best["inputSchema"]["properties"]["body"]["required"]) == (REFUND["name"], ["amount"])
    assert receiver.requests()[-1].json() == {"amount": 5}
    first, *later = model.requests(marker)
    assert first.tools == ["calculator", "find_tools", "call_found_tool"]
    assert [(each.system, each.schemas) for each in later] == [(first.system, first.schemas)] * 2


def test_a_found_tool_asks_under_its_own_name(embedded, model, marker, receiver, agent_with):
    model.script(marker, Say(calls=[Call("call_found_tool", REFUND)]), Say("Done."))
    run_id = embedded.submit(marker, agentId=agent_with(MOST_OFFERED + 1, approval="ask_writes"))["runId"]
    asked = embedded.wait_for_event(run_id, "TOOL_APPROVAL_REQUIRED")
    assert {"name": asked["name"], "input": asked["input"]} == REFUND
    assert receiver.requests()[-1].path == "/spec"
    ok(embedded.api.post(f"/runs/{run_id}/approvals/{asked['toolCallId']}", json={"decision": "allow"}))
    embedded.finished(run_id)
    assert receiver.requests()[-1].path == "/back"
    assert ok(embedded.api.get(f"/runs/{run_id}/steps"))["steps"][1]["name"] == REFUND["name"]


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (Call("call_found_tool", {"name": "datetime"}), "No tool named 'datetime' is enabled"),
        (Call("call_found_tool", {"name": REFUND["name"], "input": {"body": {}}}), "'amount' is a required"),
        (Call("call_found_tool", {"input": {}}), "'name' is a required"),
        (Call("call_found_tool", REFUND | {"input": json.dumps(REFUND["input"])}), '"status": 200'),
        (Call(REFUND["name"], REFUND["input"]), '"status": 200'),
        (Call("find_tools", {"query": "weather"}), "No tool matches"),
        (Call("find_tools", {}), "far__getThing62"),
    ],
)
def test_what_the_model_is_told(embedded, model, marker, agent_with, call, told):
    model.script(marker, Say(calls=[call]), Say("Done."))
    embedded.ask(marker, agentId=agent_with(MOST_OFFERED + 1))
    assert told in results(model, marker)[0]


def test_a_run_that_searched_replays(embedded, model, marker, agent_with, shared_servers, tmp_path):
    calls = [Call("find_tools", {"query": "refund"}), Call("call_found_tool", REFUND), Call("far__getThing1")]
    model.script(marker, Say(calls=calls), Say("Done."))
    run_id = embedded.ask(marker, agentId=agent_with(MOST_OFFERED + 1))["runId"]
    (tmp_path / "run.json").write_text(embedded.api.get(f"/runs/{run_id}/recording").text)
    replayed = shared_servers("embedded").cli("replay", tmp_path / "run.json")
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
