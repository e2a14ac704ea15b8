"""Runs whose model breaks off, writes an impossible number, or asks for very many calls at once."""

import pytest

from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import RunInput, RunSpec
from tests.support.manual_queue import drain
from tests.support.scripted import scripted_runtime
from tests.support.server import eventually, ok
from tests.support.starting import submit
from tests.support.vendors import Call, Say

SUM = Call("calculator", {"expression": "6*7"})


@pytest.mark.parametrize("number", ["1e999", "-1e999", "NaN"])
def test_an_impossible_number_is_a_tool_error_and_its_thread_is_readable(embedded, model, marker, number):
    written = f'{{"expression": [{number}]}}'
    model.script(marker, Say(calls=[Call("calculator", written)]), Say("Sorry."))

    run = embedded.ask(marker, model="anthropic/scripted")

    _, asked, result, _ = embedded.messages(run["threadId"])
    assert asked["toolCalls"][0]["input"] == written
    assert "not valid JSON" in result["content"]
    assert ok(embedded.api.get(f"/runs/{run['runId']}/steps"))["steps"][1]["input"] == written


@pytest.mark.parametrize(("stop", "code"), [("length", "max_output_tokens"), ("refusal", "model_refusal")])
def test_the_calls_of_a_reply_that_broke_off_do_not_run(embedded, model, marker, stop, code):
    model.script(marker, Say(calls=[SUM], stop=stop))

    events = embedded.stream(marker)

    assert events[-1]["code"] == code
    assert [event for event in events if event["type"].startswith("TOOL_CALL")] == []


async def test_the_runs_record_does_not_grow_with_a_replys_calls(platform, model, marker, monkeypatch):
    """It is written again for every call, so its growth would make the cost quadratic."""
    transact, sizes = platform.table.transact, []

    async def measured(*writes):
        sizes.extend(len(write.value) for write in writes if write.key.sort == "run" and hasattr(write, "value"))
        await transact(*writes)

    monkeypatch.setattr(platform.table, "transact", measured)
    model.script(marker, Say(calls=[Call("missing")] * 100), Say("Done."))
    async with scripted_runtime(platform, model) as runtime:
        scope = Scope(runtime.platform, "default")
        run = await submit(scope, RunSpec(input=RunInput(message=marker)))
        await drain(runtime)

        assert (await get_run(scope, run.run_id)).content == "Done."
    assert max(sizes) < 1500


def test_a_cancel_closes_each_of_many_calls_once(skerry, model, marker, tmp_path):
    model.script(marker, Say(calls=[SUM] * 25 + [Call("risky", {"ledger": str(tmp_path / "ledger")})] + [SUM] * 4))
    run_id = skerry.submit(marker, agentId=skerry.agent(enabledTools={"risky": True, "calculator": True}))["runId"]
    eventually(lambda: skerry.run(run_id).get("phase") == "awaiting_approval")

    run = ok(skerry.api.post(f"/runs/{run_id}/cancel"))["run"]

    _, asked, *rest = skerry.messages(run["threadId"])
    answered = [message["toolCallId"] for message in rest if message["role"] == "tool"]
    assert sorted(answered) == sorted(call["id"] for call in asked["toolCalls"])
