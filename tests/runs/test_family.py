"""A cancel reaches a run's descendants by a job, which a crash or a lost message can delay."""

import pytest

from chalicelib.automation.node_states import node_states
from chalicelib.automation.workflow import workflow_spec
from chalicelib.platform.table import Put
from chalicelib.providers.messages import ToolCall
from chalicelib.resources.usage import Usage
from chalicelib.resources.workflows import Graph
from chalicelib.runs.agent.tool_calls import run_calls
from chalicelib.runs.engine.children import Child, stage_child
from chalicelib.runs.engine.context import Failed, Finished, Waiting
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import OpenCall, RunInput, RunSpec
from chalicelib.tools.tool import Tool
from chalicelib.workers.queue import deliver
from tests.support.manual_queue import drain
from tests.support.starting import submit

SPEC = RunSpec(program="test", input=RunInput(message="go"))


@pytest.fixture
def cancel(runtime, scope):
    async def cancel(run_id):
        """Loses the message that would stop the children."""
        run = await cancel_run(runtime, scope, run_id)
        bodies = runtime.platform.queue.bodies
        bodies[:] = [body for body in bodies if "cancel-children" not in body]
        return run

    return cancel


@pytest.fixture
def family(runtime, scope):
    async def family(generations, youngest):
        """The ids of a line of runs, eldest first. All wait but the youngest, which is next on the queue."""
        ids = [(await submit(scope, SPEC)).run_id]

        async def program(context):
            if context.spec.depth == generations - 1:
                return await youngest(context)
            if not context.steps.get("child", Child):
                ids.append(stage_child(context, "child", SPEC).run_id)
            return Waiting()

        runtime.programs["test"] = program
        for _ in range(generations - 1):
            await deliver(runtime, runtime.platform.queue.take())
        return ids

    return family


def once_before(event, interruption):
    """Runs `interruption` just before the first transaction that holds `event`."""
    due = [interruption]

    async def wrapper(transact, *writes):
        if due and any(isinstance(write, Put) and event in write.value for write in writes):
            await due.pop()()
        await transact(*writes)

    return wrapper


@pytest.mark.parametrize("generations", [2, 3])
async def test_a_descendant_takes_no_step_after_the_cancel(runtime, scope, family, cancel, generations):
    steps = []

    async def step(context):
        await context.begin(seconds=1)
        steps.append("taken")
        return Finished("done")

    ids = await family(generations, step)
    await cancel(ids[0])
    await drain(runtime)
    assert ((await get_run(scope, ids[-1])).status, steps) == ("cancelled", [])


async def test_a_tool_does_not_start_after_a_cancel_that_beat_its_intent(runtime, scope, family, cancel, intercept):
    acted = []

    async def act(context, arguments):
        acted.append("acted")

    async def program(context):
        context.run.open_calls = [OpenCall(step="m/call/000", id="c1", name="act")]
        tool = Tool(name="act", description="", input_schema={}, run=act)
        await run_calls(context, "m", [ToolCall(id="c1", name="act", arguments="")], {"act": tool})
        return Finished("done")

    parent, child = await family(2, program)
    intercept("transact", once_before(b"TOOL_CALL_STARTED", lambda: cancel(parent)))
    await drain(runtime)
    assert ((await get_run(scope, child)).status, acted) == ("cancelled", [])


@pytest.mark.parametrize("ending", [Finished("done"), Failed("max_steps", "No answer.")])
async def test_a_child_whose_ending_comes_second_is_cancelled(runtime, scope, family, cancel, intercept, ending):
    async def end(context):
        return ending

    parent, child = await family(2, end)
    event = b"GENERATION_COMPLETE" if isinstance(ending, Finished) else b"GENERATION_ERROR"
    intercept("transact", once_before(event, lambda: cancel(parent)))
    await drain(runtime)
    assert (await get_run(scope, child)).status == "cancelled"


async def test_a_last_step_that_outlasts_the_cancel_keeps_its_usage(runtime, scope, family, cancel):
    async def answer(context):
        await cancel(parent)
        context.run.usage += Usage(output_tokens=7)
        return Finished("done")

    parent, child = await family(2, answer)
    await drain(runtime)
    run = await get_run(scope, child)
    assert (run.status, run.content, run.usage.output_tokens) == ("cancelled", None, 7)


async def test_a_workflow_whose_cancel_comes_second_shows_the_nodes_result(runtime, scope, cancel, intercept):
    async def answer(context):
        return Finished("done")

    runtime.programs["agent"] = answer
    accepted = await submit(scope, workflow_spec(Graph(nodes=[{"id": "a", "agentId": "general", "prompt": "go"}])))
    await deliver(runtime, runtime.platform.queue.take())
    node = runtime.platform.queue.take()
    intercept("transact", once_before(b"GENERATION_CANCELLED", lambda: deliver(runtime, node)))
    run = await cancel(accepted.run_id)
    assert (run.status, run.outputs) == ("cancelled", {"a": "done"})
    assert [(node.status, node.content) for node in await node_states(scope, run.run_id)] == [("completed", "done")]
