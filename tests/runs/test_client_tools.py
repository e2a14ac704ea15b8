"""Tools that the caller carries out, through the real server."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runs.test_recordings import recording_of, replay
from tests.support.asking import answer, change_settings, client_calls, give, pending, tool_results
from tests.support.assistants import new_assistant
from tests.support.server import ok
from tests.support.vendors import Call, Say

SCHEMA = {"type": "object", "properties": {"shape": {"type": "string"}}, "required": ["shape"]}
DRAW = {"name": "draw", "description": "Draws a shape.", "inputSchema": SCHEMA}
CIRCLE = Call("draw", {"shape": "circle"})


@pytest.fixture
def start(model, marker):
    def start(client, *calls, **fields):
        model.script(marker, Say(calls=list(calls or [CIRCLE])), Say("done"))
        agent = client.agent(enabledTools={"risky": True, "calculator": True})
        return client.submit(marker, **{"agentId": agent, "clientTools": [DRAW]} | fields)["runId"]

    return start


def test_a_call_parks_the_run_until_its_result_comes(skerry, start, model, marker):
    run_id = start(skerry)
    [call] = client_calls(skerry, run_id)
    assert (call["name"], call["input"]) == ("draw", {"shape": "circle"})
    assert "pendingClientCalls" not in ok(give(skerry, run_id, call, result={"id": 7}))["run"]
    assert skerry.finished(run_id)["content"] == "done"
    assert model.requests(marker)[-1].messages[-1].text == '{"id": 7}'
    kinds = [event["type"] for event in skerry.events(run_id) if event.get("name") == "draw"]
    assert kinds == ["CLIENT_TOOL_REQUESTED", "TOOL_CALL_STARTED", "TOOL_CALL_COMPLETED"]


@pytest.mark.parametrize(
    ("body", "told"), [({"error": "No canvas."}, "No canvas."), ({"result": None}, "null"), ({"result": 0}, "0")]
)
def test_the_model_is_told_any_outcome(embedded, start, body, told):
    run_id = start(embedded)
    ok(give(embedded, run_id, client_calls(embedded, run_id)[0], **body))
    assert tool_results(embedded, embedded.finished(run_id)["threadId"]) == [told]


@pytest.mark.parametrize("body", [{}, {"result": 1, "error": "x"}, {"error": ""}])
def test_an_answer_needs_a_result_or_an_error(embedded, start, body):
    run_id = start(embedded)
    ok(give(embedded, run_id, client_calls(embedded, run_id)[0], **body), 400)
    assert client_calls(embedded, run_id)


def test_of_racing_results_one_counts_and_may_be_sent_again(embedded, start):
    run_id = start(embedded)
    [call] = client_calls(embedded, run_id)
    with ThreadPoolExecutor() as pool:
        statuses = list(pool.map(lambda n: give(embedded, run_id, call, result=n).status_code, range(4)))
    assert sorted(statuses) == [200, 409, 409, 409]
    assert tool_results(embedded, embedded.finished(run_id)["threadId"]) == [str(statuses.index(200))]
    ok(give(embedded, run_id, call, result=statuses.index(200)))


def test_a_call_waits_beside_a_server_tool_and_an_approval(embedded, start):
    run_id = start(embedded, CIRCLE, Call("calculator", {"expression": "6*7"}), Call("risky"))
    [request] = pending(embedded, run_id)
    ok(answer(embedded, run_id, request, "deny"))
    ok(give(embedded, run_id, request, result=1), 404)
    ok(give(embedded, run_id, client_calls(embedded, run_id)[0], result="drawn"))
    assert {"drawn", '{"value": 42}'} < set(tool_results(embedded, embedded.finished(run_id)["threadId"]))


def test_input_that_does_not_fit_never_reaches_the_client(embedded, start):
    run_id = start(embedded, Call("draw", {"shape": 1}))
    assert "shape" in tool_results(embedded, embedded.finished(run_id)["threadId"])[0]
    assert "CLIENT_TOOL_REQUESTED" not in [event["type"] for event in embedded.events(run_id)]


def test_a_sync_request_returns_at_a_call_and_its_retry_gets_the_answer(embedded, model, marker):
    model.script(marker, Say(calls=[CIRCLE]), Say("done"))
    fields = {"mode": "sync", "clientTools": [DRAW], "input": {"messageId": marker}}
    paused = ok(embedded.post_run(marker, **fields), 202)
    assert paused["phase"] == "awaiting_client"
    ok(give(embedded, paused["runId"], paused["pendingClientCalls"][0], result=1))
    assert ok(embedded.post_run(marker, **fields))["content"] == "done"


def test_a_cancel_closes_the_call(embedded, start):
    run_id = start(embedded)
    [call] = client_calls(embedded, run_id)
    assert "pendingClientCalls" not in ok(embedded.api.post(f"/runs/{run_id}/cancel"))["run"]
    assert ok(give(embedded, run_id, call, result=1), 409)["code"] == "run_ended"


def test_a_call_survives_a_kill_and_expires_in_its_time(own_server, start):
    server = own_server()
    run_id = start(server)
    [call] = client_calls(server, run_id)
    server.kill()
    server.start()
    assert client_calls(server, run_id) == [call]
    ok(give(server, run_id, call, result=1))
    assert server.finished(run_id)["content"] == "done"

    change_settings(server, approvalTimeoutSeconds=0.3)
    run_id = start(server)
    assert "no result in time" in tool_results(server, server.finished(run_id)["threadId"])[0]
    late = give(server, run_id, server.wait_for_event(run_id, "CLIENT_TOOL_REQUESTED"), result=1)
    assert "expired" in ok(late, 409)["error"]


def test_a_client_cannot_stand_in_for_the_agents_tool(embedded, start):
    run_id = start(embedded, clientTools=[{"name": "calculator"}])
    assert embedded.finished(run_id)["errorCode"] == "client_tool_conflict"


@pytest.mark.parametrize(
    ("tools", "path"),
    [
        ([DRAW, DRAW], "clientTools.0.name"),
        ([{"name": "a b"}], "clientTools.0.name"),
        ([{"name": "a", "inputSchema": {"type": "shape"}}], "clientTools.0.inputSchema"),
    ],
)
def test_a_bad_definition_is_named(embedded, tools, path):
    assert ok(embedded.post_run("Hi", clientTools=tools), 400)["details"][0]["path"] == path


def test_an_assistant_refuses_them(embedded):
    ok(embedded.post_run("Hi", agentId=new_assistant(embedded), clientTools=[DRAW]), 400)


def test_a_run_with_one_replays(embedded, start):
    run_id = start(embedded)
    ok(give(embedded, run_id, client_calls(embedded, run_id)[0], result="drawn"))
    assert replay(recording_of(embedded, {"runId": run_id})).run.content == "done"
