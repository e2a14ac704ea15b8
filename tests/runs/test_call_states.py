"""How a tool call ended, as its event, its message and its step all tell it."""

import pytest

from chalicelib.runs.agent.approvals import REFUSALS
from chalicelib.runs.agent.tool_calls import OUTCOME_UNKNOWN
from chalicelib.runs.engine.steps import ToolStep
from tests.support.asking import answer, client_calls, give, pending
from tests.support.server import ok
from tests.support.vendors import Call, Say


@pytest.fixture
def start(embedded, model, marker):
    def start(name, **arguments):
        model.script(marker, Say(calls=[Call(name, arguments)]), Say("done"))
        given = {"clientTools": [{"name": name}]} if name == "draw" else {}
        agent = embedded.agent(enabledTools={} if given else {name: True})
        return embedded.submit(marker, agentId=agent, **given)["runId"]

    return start


def state_of(client, run_id):
    run = client.finished(run_id)
    [event] = [each for each in client.events(run_id) if each["type"] in ("TOOL_CALL_COMPLETED", "TOOL_CALL_FAILED")]
    [message] = [each for each in client.messages(run["threadId"]) if each["role"] == "tool"]
    [step] = [each for each in ok(client.api.get(f"/runs/{run_id}/steps"))["steps"] if "toolCallId" in each]
    assert message["state"] == step["state"] == event.get("state", "done")
    return step["state"]


@pytest.mark.parametrize(
    ("tool", "arguments", "state"),
    [("slow", {}, "done"), ("broken", {}, "failed"), ("impatient", {"seconds": 60}, "may_have_happened")],
)
def test_a_call_that_ends_by_itself(embedded, start, tool, arguments, state):
    assert state_of(embedded, start(tool, **arguments)) == state


def test_a_denied_call_did_not_fail(embedded, start):
    run_id = start("risky")
    ok(answer(embedded, run_id, pending(embedded, run_id)[0], "deny"))
    assert state_of(embedded, run_id) == "denied"


def test_a_call_cancelled_before_its_approval_was_stopped(embedded, start):
    run_id = start("risky")
    pending(embedded, run_id)
    ok(embedded.api.post(f"/runs/{run_id}/cancel"))
    assert state_of(embedded, run_id) == "stopped"


@pytest.mark.parametrize(
    ("tool", "state"), [("slow", "may_have_happened"), ("slow_but_safe", "stopped"), ("draw", "may_have_happened")]
)
def test_a_call_cancelled_under_way_may_have_happened_if_it_has_effects(embedded, start, tool, state):
    run_id = start(tool, seconds=60)
    embedded.wait_for_event(run_id, "TOOL_CALL_STARTED")
    ok(embedded.api.post(f"/runs/{run_id}/cancel"))
    assert state_of(embedded, run_id) == state


def test_a_clients_error_is_a_failure_whatever_its_words(embedded, start):
    run_id = start("draw")
    ok(give(embedded, run_id, client_calls(embedded, run_id)[0], error="The user denied this call."))
    assert state_of(embedded, run_id) == "failed"


@pytest.mark.parametrize(
    ("error", "state"),
    [
        *[(refusal, "denied") for refusal in REFUSALS.values()],
        (OUTCOME_UNKNOWN, "may_have_happened"),
        ("The run was cancelled while this call awaited approval, so it never started.", "stopped"),
        ("Division by zero.", "failed"),
    ],
)
def test_a_call_stored_with_no_state_gets_one_from_its_error(error, state):
    assert ToolStep(error=error).state == state
