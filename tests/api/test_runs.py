import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import groupby

from tests.support.server import ok, text_of
from tests.support.vendors import Call, Fail, Say

WORDS = " ".join(f"w{n}" for n in range(20))


def test_an_async_run_is_polled_to_its_end(skerry, model, marker):
    model.script(marker, Say("two words", hold=(release := threading.Event())))
    accepted = skerry.submit(marker)
    assert accepted.keys() == {"runId", "threadId", "status"} and accepted["status"] == "running"
    skerry.wait_for_event(accepted["runId"], "STREAMING_CONTENT")
    assert skerry.run(accepted["runId"])["phase"] == "working"
    release.set()
    run = skerry.finished(accepted["runId"])
    assert (run["status"], run["content"], run["agentId"]) == ("completed", "two words", "general")
    assert run["usage"]["totalTokens"] == run["usage"]["inputTokens"] + 2 and run["finishedAt"] >= run["createdAt"]
    assert not run.keys() & {"phase", "epoch", "profileId", "error"}


def test_a_stream_counts_from_one_and_ends_once(skerry, model, marker):
    model.script(marker, Say(WORDS, thinking="Hmm."))
    events = skerry.stream(marker)
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    first, *deltas, last = events
    assert (first["type"], last["type"]) == ("GENERATION_STARTED", "GENERATION_COMPLETE")
    by_kind = groupby(deltas, lambda event: event["type"])  # how many events a text takes depends on timing
    joined = [(kind, "".join(event["delta"] for event in group)) for kind, group in by_kind]
    assert joined == [("THINKING", "Hmm."), ("STREAMING_CONTENT", WORDS)]
    assert last["content"] == WORDS


def test_a_finished_run_gives_a_snapshot(skerry):
    run_id = skerry.ask("hi")["runId"]
    with skerry.api.sse(f"/runs/{run_id}/events") as frames:
        snapshot, terminal = frames
    assert (snapshot.json()["type"], snapshot.json()["run"]) == ("RUN_SNAPSHOT", skerry.run(run_id))
    assert (terminal.event, terminal.data) == ("terminal", "{}")


def test_reconnecting_at_every_position_loses_and_repeats_nothing(skerry, model, marker):
    model.script(marker, Say(WORDS, delay=0.02))
    run_id, live = skerry.submit(marker)["runId"], []
    while not live or live[-1]["type"] != "GENERATION_COMPLETE":
        live.append(next(skerry.follow(run_id, len(live))))
    assert text_of(live) == WORDS
    for position in range(len(live) + 2):
        with skerry.api.sse(f"/runs/{run_id}/events?after=0", headers={"Last-Event-ID": str(position)}) as frames:
            assert [frame.json() for frame in frames] == [*live[position:], {}]
    ok(skerry.api.get(f"/runs/{run_id}/events", headers={"Last-Event-ID": "-1"}), 400)


def test_a_client_that_disconnects_does_not_affect_its_run(skerry, model, marker):
    model.script(marker, Say(WORDS, hold=(release := threading.Event())))
    body = {"agentId": "general", "mode": "stream", "input": {"message": marker}}
    with skerry.api.sse("/runs", method="POST", json=body) as frames:
        run_id = next(frame.json()["runId"] for frame in frames if "STREAMING_CONTENT" in frame.data)
    release.set()
    assert skerry.finished(run_id)["content"] == WORDS and len(model.requests(marker)) == 1


def test_variables_are_filled_once_in_order_of_precedence(skerry, model, marker):
    prompt = "{{a}} {{ b }} {{c}} {{unset}}"
    agent_id = skerry.agent(systemPrompt=prompt, variables={"a": 1, "b": "agent", "c": "agent"})
    thread = ok(skerry.api.post("/threads", json={"threadVariables": {"b": "thread", "c": "thread"}}), 201)["thread"]
    skerry.ask(marker + " {{a}}", agentId=agent_id, threadId=thread["id"], input={"variables": {"c": r"{{a}}\1"}})
    [seen] = model.requests(marker)
    assert (seen.system, seen.messages[-1].text) == (r"1 thread {{a}}\1 {{unset}}", marker + " {{a}}")


def test_tab_context_reaches_the_model_and_is_not_the_users_message(skerry, model, marker):
    answer = skerry.ask(marker, input={"tabContext": "Kettle, 30 euros"})
    assert "Kettle, 30 euros" in model.requests(marker)[0].messages[-1].text
    assert skerry.messages(answer["threadId"])[0]["content"] == marker


def test_retries_of_a_request_are_one_run_whatever_their_mode(skerry, model, marker):
    model.script(marker, Say("once only", hold=(release := threading.Event())))
    with ThreadPoolExecutor(6) as pool:
        [run_id] = set(pool.map(lambda _: skerry.submit(marker, input={"messageId": "m1"})["runId"], range(6)))
    release.set()
    assert skerry.ask(marker, input={"messageId": "m1"})["runId"] == run_id
    body = {"agentId": "general", "input": {"message": marker}}
    assert ok(skerry.api.post("/runs", json=body, headers={"Idempotency-Key": "m1"}), 202)["runId"] == run_id
    assert ok(skerry.post_run("other", input={"messageId": "m1"}), 409)["code"] == "idempotency_conflict"
    assert len(model.requests(marker)) == len(ok(skerry.api.get("/threads"))["threads"]) == 1


def test_a_second_message_waits_and_sees_the_first_answer(skerry, model, marker):
    model.script(f"first {marker}", Say("first answer", hold=(release := threading.Event())))
    agent_id = skerry.agent()
    first = skerry.submit(f"first {marker}")
    dropped = skerry.submit("never mind", threadId=first["threadId"])
    second = skerry.submit(f"second {marker}", threadId=first["threadId"], agentId=agent_id)
    ok(skerry.api.post(f"/runs/{dropped['runId']}/cancel"))
    ok(skerry.api.delete(f"/agents/{agent_id}"), 204)
    assert skerry.run(second["runId"])["phase"] == "queued"
    assert "queuedAtProvider" not in skerry.run(second["runId"])
    release.set()
    assert skerry.finished(second["runId"])["status"] == "completed"
    sent = [message.text for message in model.requests(f"second {marker}")[0].messages]
    assert sent == [f"first {marker}", "first answer", f"second {marker}"]


def test_cancel_ends_a_run_once_and_leaves_a_finished_one_alone(skerry, model, marker):
    model.script(marker, Say("on and on " * 500, delay=0.01, hold=threading.Event(), hold_after=1500))
    run_id = skerry.submit(marker)["runId"]
    skerry.wait_for_event(run_id, "STREAMING_CONTENT")
    cancelled = ok(skerry.api.post(f"/runs/{run_id}/cancel"))["run"]
    assert cancelled["status"] == "cancelled" and model.requests(marker)[0].abandoned.wait(30)
    assert ok(skerry.api.post(f"/runs/{run_id}/cancel"))["run"] == cancelled
    assert skerry.events(run_id)[-1]["type"] == "GENERATION_CANCELLED"
    done = skerry.ask("hi")["runId"]
    assert ok(skerry.api.post(f"/runs/{done}/cancel"))["run"]["status"] == "completed"


def test_runs_are_listed_newest_first_and_filtered(skerry, model, marker):
    model.script(marker, Fail(400, "no"))
    old = skerry.ask("one")
    between = datetime.now(UTC).isoformat()
    failed = ok(skerry.post_run(marker, mode="sync", agentId="shopping"), 500)
    new = skerry.ask("two", threadId=old["threadId"])

    def listed(query):
        return [run["runId"] for run in ok(skerry.api.get(f"/runs?{query}"))["runs"]]

    assert listed("") == [new["runId"], failed["runId"], old["runId"]]
    assert listed("status=error") == listed("agentId=shopping") == [failed["runId"]]
    assert listed(f"threadId={old['threadId']}") == [new["runId"], old["runId"]]
    assert listed(f"since={between}&status=completed") == [new["runId"]]
    assert listed(f"until={between}") == [old["runId"]]
    assert listed("triggerId=none") == listed("since=2999-01-01") == []


def test_usage_is_summed_over_steps_and_priced_where_a_price_is_set(skerry, model, marker):
    model.script(marker, Say(calls=[Call("calculator", {"expression": "1"})]), Say("three more words"))
    priced = skerry.ask(marker, model=f"poe/{marker}")["usage"]
    unpriced = skerry.ask("hi", agentId="shopping")
    assert priced["outputTokens"] == 4
    ok(skerry.app.patch("/app/settings", json={"prices": {f"poe/{marker}": {"input": 1e6, "output": 2e6}}}))
    ok(skerry.api.delete(f"/threads/{unpriced['threadId']}"), 204)
    ok(skerry.api.post("/threads/trash/empty"))

    report = ok(skerry.api.get("/usage?groupBy=agent"))
    assert report["usage"] == [
        priced | {"key": "general", "cost": priced["inputTokens"] + 8},
        unpriced["usage"] | {"key": "shopping", "cost": None},
    ]
    assert report["total"]["totalTokens"] == priced["totalTokens"] + unpriced["usage"]["totalTokens"]
    assert ok(skerry.api.get("/usage?until=2020-01-01"))["usage"] == []


def test_partial_costs_leave_out_the_models_with_no_price(skerry, model, marker):
    model.script(marker, Say("three more words"))
    skerry.ask(marker, model=f"poe/{marker}")
    skerry.ask("hi", agentId="shopping")
    ok(skerry.app.patch("/app/settings", json={"prices": {f"poe/{marker}": {"input": 0, "output": 2e6}}}))
    report = ok(skerry.api.get("/usage?groupBy=agent&partialCosts=true"))
    assert [each["cost"] for each in (*report["usage"], report["total"])] == [6, None, 6]
