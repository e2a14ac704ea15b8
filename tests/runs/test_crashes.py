"""kill -9, restarts and second servers, with real processes."""

import threading

from tests.support.plugin import lines
from tests.support.server import eventually, ok, text_of
from tests.support.vendors import Call, Say

TOOLS = {"calculator": True, "slow": True, "slow_but_safe": True, "blocking": True}
WORDS = " ".join(f"w{n}" for n in range(20))


def test_a_killed_run_resumes_with_no_finished_step_repeated_and_nothing_lost(own_server, model, marker, tmp_path):
    server, ledger = own_server(), tmp_path / "ledger"
    call = Call("slow", {"ledger": str(ledger)})
    model.script(marker, Say(calls=[call]), Say(WORDS, hold=threading.Event(), hold_after=5), Say(WORDS))
    request = {"agentId": server.agent(enabledTools=TOOLS), "input": {"messageId": "m1"}}
    run = server.submit(marker, **request)
    heard = server.wait_for_event(run["runId"], "STREAMING_CONTENT")
    queued = server.submit("queued", threadId=run["threadId"])
    just_accepted = server.submit("just accepted")
    server.kill()
    server.start()

    assert server.submit(marker, **request)["runId"] == run["runId"]
    events = server.events(run["runId"])
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1)) and heard in events
    assert text_of(events) == events[-1]["content"] == WORDS
    assert server.events(run["runId"], heard["seq"]) == events[heard["seq"] :]
    assert lines(ledger) == ["started", "done"] and len(model.requests(marker)) == 3
    assert server.finished(queued["runId"])["content"] == "echo: queued"
    assert server.finished(just_accepted["runId"])["content"] == "echo: just accepted"
    roles = [message["role"] for message in server.messages(run["threadId"])]
    assert roles == ["user", "assistant", "tool", "assistant", "user", "assistant"]


def test_after_a_kill_only_a_tool_that_is_safe_to_repeat_runs_again(own_server, model, marker, tmp_path):
    server, go = own_server(), tmp_path / "go"
    calls = [Call(name, {"ledger": str(tmp_path / name), "until": str(go)}) for name in ("slow", "slow_but_safe")]
    model.script(marker, Say(calls=calls), Say("done"))
    run = server.submit(marker, agentId=server.agent(enabledTools=TOOLS))
    eventually(lambda: lines(tmp_path / "slow") and lines(tmp_path / "slow_but_safe"))
    server.kill()
    go.touch()
    server.start()

    assert server.finished(run["runId"])["content"] == "done"
    assert (lines(tmp_path / "slow"), lines(tmp_path / "slow_but_safe")) == (
        ["started"],
        ["started", "started", "done"],
    )
    assert "outcome is unknown" in model.requests(marker)[-1].messages[-2].text


def test_a_run_that_lost_its_worker_can_be_cancelled_and_its_thread_goes_on(own_server, model, marker, tmp_path):
    server = own_server()
    model.script(marker, Say(calls=[Call("slow_but_safe", {"ledger": str(tmp_path / "ledger"), "seconds": 50})]))
    run = server.submit(marker, agentId=server.agent(enabledTools=TOOLS))
    eventually(lambda: lines(tmp_path / "ledger"))
    server.kill()
    server.start()
    assert ok(server.api.post(f"/runs/{run['runId']}/cancel"))["run"]["status"] == "cancelled"
    assert server.ask("next", threadId=run["threadId"])["content"] == "echo: next"
    assert "cancelled" in server.messages(run["threadId"])[2]["content"]


def test_a_signature_outlives_a_restart_and_reaches_no_other_provider(own_server, model, marker, tmp_path):
    server, go = own_server(), tmp_path / "go"
    call = Call("slow_but_safe", {"ledger": str(tmp_path / "ledger"), "until": str(go)})
    model.script(marker, Say(thinking="Let me see.", calls=[call]), Say("done"))
    run = server.submit(marker, agentId=server.agent(enabledTools=TOOLS), model="google/gemini-3-pro")
    eventually(lambda: lines(tmp_path / "ledger"))
    server.kill()
    go.touch()
    server.start()

    assert server.finished(run["runId"])["content"] == "done"
    [echoed] = [call for sent in model.requests(marker)[-1].body["messages"] for call in sent.get("tool_calls", [])]
    signature = echoed["extra_content"]["google"]["thought_signature"]
    assert signature != "skip_thought_signature_validator"
    server.ask(f"again {marker}", threadId=run["threadId"], model="anthropic/any")
    assert signature not in str(model.requests(f"again {marker}")[0].body)


def test_a_tool_that_blocks_the_loop_for_three_leases_runs_once_beside_a_second_server(
    own_server, model, marker, tmp_path
):
    first = own_server()
    model.script(
        marker, Say(calls=[Call("blocking", {"ledger": str(tmp_path / "ledger"), "seconds": 18})]), Say("done")
    )
    second = own_server(data_dir=first.data_dir)
    run = first.submit(marker, agentId=first.agent(enabledTools=TOOLS))
    events = second.events(run["runId"])
    assert [event["result"] for event in events if event["type"] == "TOOL_CALL_COMPLETED"] == ["done"]
    assert events[-1]["content"] == "done" and lines(tmp_path / "ledger") == ["started"]


def test_a_cancel_through_another_server_stops_the_tool(own_server, model, marker, tmp_path):
    first, ledger = own_server(), tmp_path / "ledger"
    second = own_server(data_dir=first.data_dir)
    model.script(marker, Say(calls=[Call("slow", {"ledger": str(ledger), "seconds": 50})]))
    run = first.submit(marker, agentId=first.agent(enabledTools=TOOLS))
    eventually(lambda: lines(ledger))
    ok(second.api.post(f"/runs/{run['runId']}/cancel"))
    eventually(lambda: lines(ledger) == ["started", "stopped"])
    assert first.events(run["runId"])[-1]["type"] == "GENERATION_CANCELLED"
