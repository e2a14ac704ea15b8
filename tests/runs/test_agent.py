"""The loop, through the real server."""

import threading

import pytest

from tests.support.plugin import lines
from tests.support.server import eventually, ok, text_of
from tests.support.vendors import Call, Say

SUM = Call("calculator", {"expression": "6*7"})
TWENTY = " ".join(f"w{n}" for n in range(20))


def results(client, thread_id):
    return [message["content"] for message in client.messages(thread_id) if message["role"] == "tool"]


def test_the_next_turn_sees_a_call_and_its_result(skerry, model, marker):
    model.script(f"sum {marker}", Say(calls=[SUM]), Say("42"))
    events = skerry.stream(f"sum {marker}")
    started, completed = (event for event in events if event["type"].startswith("TOOL_CALL"))
    assert (started["name"], started["input"], completed["result"]) == ("calculator", SUM.arguments, {"value": 42})
    skerry.ask(f"why {marker}", threadId=events[0]["threadId"])
    _, asked, result, *_ = model.requests(f"why {marker}")[0].messages
    assert asked.calls[0].id == result.call_id and result.text == '{"value": 42}'
    shown = skerry.messages(events[0]["threadId"])
    assert shown[1]["toolCalls"] == [{"id": shown[2]["toolCallId"], "name": "calculator", "input": SUM.arguments}]


def test_empty_arguments_run_and_broken_ones_do_not(skerry, model, marker):
    model.script(marker, Say(calls=[Call("slow", "")]), Say(calls=[Call("slow", '{"city":"Ro')]), Say("done"))
    answer = skerry.ask(marker, agentId=skerry.agent(enabledTools={"slow": True}))
    ran, refused = results(skerry, answer["threadId"])
    assert ran == '{"got": {}}' and "not valid JSON" in refused


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (Call("slow"), "No tool named 'slow' is enabled"),
        (Call("calculator", {"expression": 5}), "expression: 5 is not of type 'string'"),
        (Call("calculator", "[1]"), "must be a JSON object"),
        (Call("calculator", {"expression": "1/0"}), "divides by zero"),
        (Call("impatient", {"seconds": 60}), "limit of 0.1 s"),
        (Call("broken"), "failed with RuntimeError"),
    ],
)
def test_a_tools_failure_goes_back_to_the_model(embedded, model, marker, call, cause):
    model.script(marker, Say(calls=[call]), Say("sorry"))
    agent_id = embedded.agent(enabledTools={"calculator": True, "impatient": True, "broken": True, "slow": False})
    events = embedded.stream(marker, agentId=agent_id)
    [failed] = [event for event in events if event["type"] == "TOOL_CALL_FAILED"]
    assert cause in failed["error"] and cause in model.requests(marker)[-1].messages[-1].text
    assert events[-1]["content"] == "sorry"


def test_a_threads_overrides_choose_its_tools(skerry, model, marker):
    overrides = {"threadToolOverrides": {"calculator": False, "slow": True}}
    thread = ok(skerry.api.post("/threads", json=overrides), 201)["thread"]
    skerry.ask(marker, threadId=thread["id"], agentId=skerry.agent(enabledTools={"calculator": True}))
    assert model.requests(marker)[0].tools == ["slow"]


def test_parallel_calls_overlap(embedded, model, marker, tmp_path):
    call = Call("slow", {"ledger": str(tmp_path / "ledger"), "until": str(tmp_path / "go")})
    model.script(marker, Say(calls=[call] * 5), Say("done"))
    run = embedded.submit(marker, agentId=embedded.agent(enabledTools={"slow": True}))
    eventually(lambda: lines(tmp_path / "ledger") == ["started"] * 5)
    (tmp_path / "go").touch()
    assert embedded.finished(run["runId"])["content"] == "done"


@pytest.mark.parametrize("calls", [1, 120])
def test_a_cancel_stops_tools_and_closes_their_calls(skerry, model, marker, tmp_path, calls):
    ledger = tmp_path / "ledger"
    model.script(marker, Say(calls=[Call("slow", {"ledger": str(ledger), "seconds": 50})] * calls))
    run = skerry.submit(marker, agentId=skerry.agent(enabledTools={"slow": True}))
    eventually(lambda: lines(ledger))
    ok(skerry.api.post(f"/runs/{run['runId']}/cancel"))
    eventually(lambda: lines(ledger).count("stopped") == lines(ledger).count("started"))
    closed = results(skerry, run["threadId"])
    assert len(closed) == calls and all("cancelled" in result for result in closed)
    assert skerry.ask("next", threadId=run["threadId"])["content"] == "echo: next"


def test_more_calls_than_fit_one_transaction_all_get_results(embedded, model, marker):
    model.script(marker, Say(calls=[SUM] * 150), Say("done"))
    assert results(embedded, embedded.ask(marker)["threadId"]) == ['{"value": 42}'] * 150


@pytest.mark.parametrize(
    ("settings", "code", "named", "calls"),
    [
        ({}, "max_steps", "25 model calls", 25),
        ({"maxSteps": 2}, "max_steps", "maxSteps", 2),
        ({"maxTotalTokens": 1}, "max_total_tokens", "maxTotalTokens", 1),
    ],
)
def test_a_model_that_always_calls_a_tool_stops_at_a_named_limit(embedded, model, marker, settings, code, named, calls):
    model.script(marker, Say(calls=[SUM]))
    agent_id = embedded.agent(enabledTools={"calculator": True}, **settings)
    failed = ok(embedded.post_run(marker, agentId=agent_id, mode="sync"), 500)
    assert failed["code"] == code and named in failed["error"]
    assert len(model.requests(marker)) == len(results(embedded, failed["threadId"])) == calls
    assert embedded.ask("next", threadId=failed["threadId"])["content"] == "echo: next"


@pytest.mark.parametrize(("stop", "code"), [("length", "max_output_tokens"), ("refusal", "model_refusal")])
def test_an_unfinished_answer_is_not_reported_complete(skerry, model, marker, stop, code):
    model.script(marker, Say("half an", stop=stop))
    run = skerry.finished(skerry.submit(marker)["runId"])
    assert (run["status"], run["errorCode"], run["content"]) == ("error", code, "half an")


@pytest.mark.parametrize("provider", ["openai-compatible", "openai", "anthropic"])
def test_a_cut_stream_is_retried_and_its_deltas_are_withdrawn(skerry, model, marker, provider):
    model.script(marker, Say(TWENTY, cut_after=5, hold=(cut := threading.Event())), Say(TWENTY))
    events = []
    for event in skerry.follow(skerry.submit(marker, model=f"{provider}/any")["runId"]):
        events.append(event)
        if event["type"] == "STREAMING_CONTENT":  # only a delta that was stored needs withdrawing
            cut.set()
    assert text_of(events) == events[-1]["content"] == TWENTY
    assert [event["discardFromSeq"] for event in events if event["type"] == "STEP_RESTARTED"] == [2]


def test_a_stream_that_is_always_cut_is_an_error(embedded, model, marker):
    model.script(marker, Say(TWENTY, cut_after=5))
    run = embedded.finished(embedded.submit(marker)["runId"])
    assert run["status"] == "error" and "content" not in run
    assert [message["role"] for message in embedded.messages(run["threadId"])] == ["user"]


def test_old_turns_leave_a_request_that_is_too_long_and_stay_in_the_thread(skerry, model, marker):
    thread_id, agent_id = None, skerry.agent(enabledTools={"calculator": True}, model="ollama/context-150")
    for turn in range(6):
        model.script(f"{marker}-{turn}", Say(calls=[SUM]), Say("42"))
        thread_id = skerry.ask(f"{marker}-{turn} {TWENTY} {TWENTY}", agentId=agent_id, threadId=thread_id)["threadId"]
    last = model.requests(marker)[-1]
    assert last.messages[0].role == "user" and len(last.messages) < 20 and last.rejection is None
    assert len(skerry.messages(thread_id)) == 24


def test_a_message_and_an_answer_larger_than_a_table_item_are_kept_whole(skerry, model, marker):
    message, answer = marker + "é" * 400_000, "ü" * 500_000
    model.script(marker, Say(answer))
    events = skerry.stream(message)
    assert text_of(events) == skerry.run(events[0]["runId"])["content"] == answer
    assert [entry["content"] for entry in skerry.messages(events[0]["threadId"])] == [message, answer]
