"""Approvals, through the real server."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from tests.support.asking import answer, change_settings, pending, tool_results
from tests.support.plugin import lines
from tests.support.server import eventually, ok
from tests.support.vendors import Call, Say


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger"


@pytest.fixture
def start(model, marker, ledger):
    def start(client, calls=1, also=(), **fields):
        model.script(marker, Say(calls=[*[Call("risky", {"ledger": str(ledger)})] * calls, *also]), Say("done"))
        run = client.submit(marker, agentId=client.agent(enabledTools={"risky": True, "calculator": True}), **fields)
        return run["runId"], run["threadId"]

    return start


def test_a_call_waits_for_approval_while_its_siblings_run(skerry, start, ledger):
    run_id, thread_id = start(skerry, also=[Call("calculator", {"expression": "6*7"})])
    [request] = pending(skerry, run_id)
    assert (request["name"], request["input"], request["riskTier"]) == ("risky", {"ledger": str(ledger)}, "high")
    assert eventually(lambda: tool_results(skerry, thread_id)) == ['{"value": 42}']
    assert lines(ledger) == []
    assert "pendingApprovals" not in ok(answer(skerry, run_id, request, "allow"))["run"]
    assert skerry.finished(run_id)["content"] == "done" and lines(ledger) == ["started", "done"]
    kinds = [event["type"] for event in skerry.events(run_id) if event.get("name") == "risky"]
    assert kinds == ["TOOL_APPROVAL_REQUIRED", "TOOL_CALL_STARTED", "TOOL_CALL_COMPLETED"]
    assert pending(skerry, start(skerry, threadId=thread_id)[0])


def test_a_denial_goes_to_the_model_and_cannot_be_changed(embedded, start, ledger, model, marker):
    run_id, _ = start(embedded)
    [request] = pending(embedded, run_id)
    ok(answer(embedded, run_id, request, "maybe"), 400)
    ok(answer(embedded, run_id, {"toolCallId": "other"}, "allow"), 404)
    ok(answer(embedded, run_id, request, "deny"))
    assert embedded.finished(run_id)["content"] == "done"
    ok(answer(embedded, run_id, request, "deny"))
    assert ok(answer(embedded, run_id, request, "allow"), 409)["code"] == "approval_settled"
    assert "denied" in model.requests(marker)[-1].messages[-1].text and lines(ledger) == []


def test_allow_thread_covers_the_thread_and_no_other(embedded, start, ledger):
    run_id, thread_id = start(embedded, calls=3)
    denied, allowed, _ = pending(embedded, run_id, 3)
    ok(answer(embedded, run_id, denied, "deny"))
    ok(answer(embedded, run_id, allowed, "allow_thread"))
    embedded.finished(run_id)
    assert lines(ledger).count("done") == 2
    assert ok(embedded.api.get(f"/threads/{thread_id}"))["thread"]["threadToolApprovals"] == ["risky"]
    assert embedded.finished(start(embedded, threadId=thread_id)[0])["content"] == "done"
    assert pending(embedded, start(embedded)[0])


def test_allow_always_covers_the_profile_until_it_is_revoked(embedded, start):
    run_id, _ = start(embedded)
    ok(answer(embedded, run_id, pending(embedded, run_id)[0], "allow_always"))
    embedded.finished(run_id)
    assert embedded.finished(start(embedded)[0])["content"] == "done"
    other = embedded.new_profile()
    assert pending(other, start(other)[0])
    other.disconnect()
    change_settings(embedded, alwaysAllowedTools={embedded.api.headers["X-Profile-Id"]: None})
    assert pending(embedded, start(embedded)[0])


@pytest.mark.parametrize("call_id", ["functions.risky:0", "a/b c%41"])
def test_a_call_is_answered_whatever_id_its_model_gave_it(embedded, model, marker, call_id):
    model.script(marker, Say(calls=[Call("risky", id=call_id)]), Say("done"))
    run_id = embedded.submit(marker, agentId=embedded.agent(enabledTools={"risky": True}))["runId"]
    [request] = pending(embedded, run_id)
    ok(answer(embedded, run_id, {"toolCallId": quote(request["toolCallId"], safe="")}, "allow"))
    assert embedded.finished(run_id)["content"] == "done"


def test_of_racing_answers_exactly_one_counts(embedded, start, ledger):
    run_id, _ = start(embedded)
    [request] = pending(embedded, run_id)
    choices = ["allow", "deny"] * 4
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda choice: answer(embedded, run_id, request, choice).status_code, choices))
    assert statuses in ([200, 409] * 4, [409, 200] * 4)
    embedded.finished(run_id)
    assert lines(ledger) == (["started", "done"] if statuses[0] == 200 else [])


def test_a_cancel_closes_the_requests_and_a_late_answer_grants_nothing(embedded, start, ledger):
    run_id, thread_id = start(embedded, calls=60)
    request, *_ = pending(embedded, run_id, 60)
    assert "pendingApprovals" not in ok(embedded.api.post(f"/runs/{run_id}/cancel"))["run"]
    assert ok(answer(embedded, run_id, request, "allow_thread"), 409)["code"] == "run_ended"
    assert "threadToolApprovals" not in ok(embedded.api.get(f"/threads/{thread_id}"))["thread"]
    assert ["never started" in result for result in tool_results(embedded, thread_id)] == [True] * 60
    assert lines(ledger) == []


def test_an_answer_given_while_a_sibling_still_runs_is_not_lost(embedded, model, marker, tmp_path):
    model.script(marker, Say(calls=[Call("risky"), Call("slow", {"until": str(tmp_path / "go")})]), Say("done"))
    run_id = embedded.submit(marker, agentId=embedded.agent(enabledTools={"risky": True, "slow": True}))["runId"]
    ok(answer(embedded, run_id, embedded.wait_for_event(run_id, "TOOL_APPROVAL_REQUIRED"), "allow"))
    (tmp_path / "go").touch()
    assert embedded.finished(run_id)["content"] == "done"


def test_a_request_survives_a_kill_and_expires_in_its_time(own_server, start, ledger, model, marker):
    server = own_server()
    run_id, _ = start(server)
    [request] = pending(server, run_id)
    server.kill()
    server.start()
    assert pending(server, run_id) == [request]
    ok(answer(server, run_id, request, "allow"))
    assert server.finished(run_id)["content"] == "done"
    assert lines(ledger) == ["started", "done"] and len(model.requests(marker)) == 2

    change_settings(server, approvalTimeoutSeconds=0.3)
    run_id, thread_id = start(server)
    assert server.finished(run_id)["content"] == "done" and "expired" in tool_results(server, thread_id)[0]
    late = answer(server, run_id, server.wait_for_event(run_id, "TOOL_APPROVAL_REQUIRED"), "allow")
    assert "expired" in ok(late, 409)["error"] and lines(ledger) == ["started", "done"]
