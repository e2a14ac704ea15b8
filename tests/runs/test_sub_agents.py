"""Sub-agents, through the real server."""

from tests.support.asking import answer, pending, tool_results
from tests.support.plugin import lines
from tests.support.server import eventually, ok, unique
from tests.support.vendors import Call, Fail, Say


def delegate(agent_id, message):
    return Call("sub_agent", {"agentId": agent_id, "message": message})


def boss(client):
    return client.agent(enabledTools={"sub_agent": True})


def histories(client, thread_id):
    return ok(client.api.get(f"/threads/{thread_id}"))["thread"]["subAgentHistories"]


def test_a_sub_agent_answers_reports_and_is_counted(skerry, model, marker):
    task = unique()
    model.script(marker, Say(calls=[delegate("general", task)]), Say("it is 42"))
    model.script(task, Say(calls=[Call("calculator", {"expression": "6*7"})]), Say("forty two"))
    events = skerry.stream(marker, agentId=boss(skerry))
    reports = [(e["type"], e["agentId"], e.get("activity")) for e in events if e["type"].startswith("SUB_AGENT")]
    assert reports == [
        ("SUB_AGENT_STARTED", "general", None),
        ("SUB_AGENT_PROGRESS", "general", "TOOL_CALL_STARTED"),
        ("SUB_AGENT_PROGRESS", "general", "TOOL_CALL_COMPLETED"),
        ("SUB_AGENT_COMPLETED", "general", None),
    ]
    first, last = model.requests(marker)
    assert "- shopping:" in first.system and "forty two" in last.messages[-1].text
    assert events[-1]["usage"]["inputTokens"] == sum(r.input_tokens for r in [first, last, *model.requests(task)])
    [history] = histories(skerry, events[0]["threadId"])
    assert history["status"] == "completed" and skerry.messages(history["threadId"])[-1]["content"] == "forty two"

    steps = ok(skerry.api.get(f"/runs/{events[0]['runId']}/steps"))["steps"]
    assert [(step["kind"], step["status"]) for step in steps] == [(k, "completed") for k in ("model", "tool", "model")]
    assert steps[1]["childRunId"] == history["runId"] and all(step["durationMs"] >= 0 for step in steps)
    assert sum(step["usage"]["totalTokens"] for step in steps) == events[-1]["usage"]["totalTokens"]

    ok(skerry.api.delete(f"/threads/{events[0]['threadId']}"), 204)
    ok(skerry.api.post("/threads/trash/empty"))
    ok(skerry.api.get(f"/runs/{history['runId']}"), 404)


def test_a_failed_or_unknown_sub_agent_is_a_result(embedded, model, marker):
    task = unique()
    model.script(marker, Say(calls=[delegate("nobody", "x"), delegate("general", task)]), Say("sorry"))
    model.script(task, Fail(400, "no such luck"))
    done = embedded.ask(marker, agentId=boss(embedded))
    unknown, failed = tool_results(embedded, done["threadId"])
    assert "The agents are: general" in unknown and "no such luck" in failed and done["content"] == "sorry"


def test_an_agent_that_always_delegates_stops_at_the_depth_limit(embedded, model, marker):
    agent_id = boss(embedded)
    model.script(
        marker,
        lambda seen: Say(seen.messages[-1].text) if len(seen.messages) > 1 else Say(calls=[delegate(agent_id, marker)]),
    )
    assert "nested 3 deep" in embedded.ask(marker, agentId=agent_id)["content"]
    assert len(ok(embedded.api.get("/runs"))["runs"]) == 4


def test_a_run_starts_only_so_many(embedded, model, marker):
    model.script(marker, Say(calls=[delegate("general", "hello")] * 22), Say("done"))
    thread_id = embedded.ask(marker, agentId=boss(embedded))["threadId"]
    assert sum("the limit" in result for result in tool_results(embedded, thread_id)) == 2
    assert [history["status"] for history in histories(embedded, thread_id)] == ["completed"] * 20


def test_a_cancel_reaches_a_sub_agents_tool(embedded, model, marker, tmp_path):
    task, ledger = unique(), tmp_path / "ledger"
    model.script(marker, Say(calls=[delegate(embedded.agent(enabledTools={"slow": True}), task)]))
    model.script(task, Say(calls=[Call("slow", {"ledger": str(ledger), "seconds": 55})]))
    run = embedded.submit(marker, agentId=boss(embedded))
    assert embedded.wait_for_event(run["runId"], "SUB_AGENT_PROGRESS")["name"] == "slow"
    eventually(lambda: lines(ledger))
    assert ok(embedded.api.post(f"/runs/{run['runId']}/cancel"))["run"]["usage"]["outputTokens"] == 2
    eventually(lambda: lines(ledger) == ["started", "stopped"])
    eventually(lambda: histories(embedded, run["threadId"])[0]["status"] == "cancelled")


def test_after_a_kill_the_same_sub_agent_goes_on(own_server, model, marker, tmp_path):
    server, task = own_server(), unique()
    model.script(marker, Say(calls=[delegate(server.agent(enabledTools={"slow_but_safe": True}), task)]), Say("done"))
    model.script(task, Say(calls=[Call("slow_but_safe", {"until": str(tmp_path / "go")})]), Say("found it"))
    run = server.submit(marker, agentId=boss(server))
    server.wait_for_event(run["runId"], "SUB_AGENT_PROGRESS")
    server.kill()
    (tmp_path / "go").touch()
    server.start()
    usage = server.finished(run["runId"])["usage"]
    assert "found it" in tool_results(server, run["threadId"])[0] and len(histories(server, run["threadId"])) == 1
    assert usage["inputTokens"] == sum(seen.input_tokens for seen in model.requests(marker) + model.requests(task))


def test_a_grandchilds_request_is_answered_on_the_top_run(embedded, model, marker, tmp_path):
    middle, bottom, ledger = unique(), unique(), tmp_path / "ledger"
    agent_id, worker = boss(embedded), embedded.agent(enabledTools={"risky": True})

    def script():
        model.script(marker, Say(calls=[delegate(agent_id, middle)]), Say("all done"))
        model.script(middle, Say(calls=[delegate(worker, bottom)]), Say("done"))
        model.script(bottom, Say(calls=[Call("risky", {"ledger": str(ledger)})]), Say("done"))

    script()
    run = embedded.submit(marker, agentId=agent_id)
    [request] = pending(embedded, run["runId"])
    assert embedded.wait_for_event(run["runId"], "TOOL_APPROVAL_REQUIRED")["toolCallId"] == request["toolCallId"]
    ok(answer(embedded, embedded.ask("unrelated")["runId"], request, "allow"), 409)
    assert lines(ledger) == []
    assert "pendingApprovals" not in ok(answer(embedded, run["runId"], request, "allow_thread"))["run"]
    assert embedded.finished(run["runId"])["content"] == "all done"
    script()
    embedded.ask(marker, agentId=agent_id, threadId=run["threadId"])
    assert lines(ledger) == ["started", "done"] * 2
