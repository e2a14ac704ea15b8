"""What only a run's spec, or a tool made for the purpose, can bring about."""

import json
import math
from dataclasses import replace

import pytest

from chalicelib.platform.table import walk
from chalicelib.providers.messages import ToolCall
from chalicelib.resources.principal import API_KEY, Principal
from chalicelib.resources.server_settings import change_settings
from chalicelib.resources.threads import thread_partition
from chalicelib.runs.agent.tool_calls import run_calls, specs_for
from chalicelib.runs.engine.context import Finished, Waiting
from chalicelib.runs.engine.erasure import erase_thread
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import OpenCall, RunInput, RunSpec, run_key
from chalicelib.tools import lifecycle
from chalicelib.tools.long_results import READ_RESULT
from chalicelib.tools.tool import Tool, ToolContext, ToolError
from chalicelib.tools.windows import window
from tests.support.manual_queue import drain
from tests.support.starting import submit


def giving(result, **options):
    async def run(context, arguments):
        if isinstance(result, Exception):
            raise result
        return result

    return Tool(name="probe", description="", input_schema={}, run=run, **options)


@pytest.fixture
def call(runtime, scope):
    """Gives the run. Its content is what the model would read, and its output the tools offered next."""

    async def call(tool, principal=API_KEY, **spec):
        async def program(context):
            context.run.open_calls = [OpenCall(step="m/call/000", id="c1", name="probe")]
            results = await run_calls(context, "m", [ToolCall(id="c1", name="probe", arguments="")], {"probe": tool})
            if isinstance(results, Waiting):
                return results
            context.run.output = [spec.name for spec in specs_for({}, results)]
            return Finished(results[0].parts[0].content)

        runtime.programs["test"] = program
        run = await submit(scope.acting_as(principal), RunSpec(program="test", input=RunInput(message="go"), **spec))
        await drain(runtime)
        return await get_run(scope, run.run_id)

    return call


async def test_a_run_that_awaits_approval_holds_no_lease(call, scope):
    run = await call(giving("sent", requires_approval=True))
    assert run.phase == "awaiting_approval" and await scope.table.get(run_key(run.run_id, "lease")) is None


@pytest.mark.parametrize("approved", ["probe", "kit"])
async def test_a_specs_approved_tools_do_not_ask(call, approved):
    run = await call(giving("sent", requires_approval=True, toolkit="kit"), approved_tools=[approved])
    assert run.content == "sent"


async def test_a_visitors_run_never_asks_nor_uses_the_owners_grants(call, scope):
    granted = {"always_allowed_tools": {"default": ["probe"]}}
    await change_settings(scope.table, lambda settings: settings.model_copy(update=granted))
    assert (await call(giving("sent", requires_approval=True))).content == "sent"
    assert (
        "a visitor cannot give"
        in (await call(giving("sent", requires_approval=True), principal=Principal(kind="visitor", id="v"))).content
    )


async def test_a_long_result_is_read_in_windows_and_goes_with_its_thread(call, runtime, scope):
    result = {"rows": [f"é{n}" for n in range(20_000)]}
    run = await call(giving(result))
    first = json.loads(run.content)
    assert (first["length"], run.output) == (8000, ["read_result"])
    context, text = ToolContext(scope, runtime.models, run.thread_id), first["content"]
    while len(text) < first["totalLength"]:
        reading = {"resultId": first["resultId"], "offset": len(text), "length": 10**9}
        text += (await lifecycle.invoke(READ_RESULT, context, reading))["content"]
    assert json.loads(text) == result
    with pytest.raises(ToolError, match="no long result"):
        await lifecycle.invoke(READ_RESULT, replace(context, thread_id="thr_other"), reading)
    await erase_thread(runtime, scope, run.thread_id)
    assert [item async for item in walk(scope.table, thread_partition(run.thread_id))] == []


async def test_a_long_error_is_windowed_and_a_tools_own_window_is_not(call):
    assert json.loads((await call(giving(ToolError("x" * 30_000)))).content)["totalLength"] == 30_000
    own = window("x" * 90_000, 0, 40_000)
    run = await call(giving(own))
    assert json.loads(run.content) == own and run.output == []


async def test_a_result_that_json_cannot_hold_does_not_end_the_run(call):
    assert (await call(giving(["a\ud800", math.nan]))).content == '["a?", "NaN"]'
