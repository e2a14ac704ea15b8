"""A reply's tool calls as durable steps."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial

from chalicelib.platform.errors import SkerryError, StorageUnavailable
from chalicelib.providers.messages import Message, ToolCall, ToolSpec
from chalicelib.runs.agent import approvals, client_tools, sub_agents
from chalicelib.runs.agent.model_calls import call_step
from chalicelib.runs.agent.stand_ins import stand_in
from chalicelib.runs.agent.worker_size import require_large_worker
from chalicelib.runs.engine.children import Child
from chalicelib.runs.engine.context import OutcomeUnknown, RunContext, Waiting
from chalicelib.runs.engine.events import ToolCallStarted
from chalicelib.runs.engine.messages import shown_input
from chalicelib.runs.engine.records import CallState, OpenCall
from chalicelib.runs.engine.steps import Intent, ToolStep, intent_of
from chalicelib.runs.engine.waits import wake
from chalicelib.tools import lifecycle
from chalicelib.tools.long_results import READ_RESULT, any_shortened, as_text, shortened
from chalicelib.tools.policy import Policy
from chalicelib.tools.tool import Delegation, Tool

AT_ONCE = 12
"""This also keeps what parallel calls stage within one transaction."""
OUTCOME_UNKNOWN = (
    "The server was interrupted while this tool ran, so its outcome is unknown: it may or may not have taken effect. "
    "It was not run again. Check before you repeat it."
)


def specs_for(tools: Mapping[str, Tool], messages: Sequence[Message]) -> list[ToolSpec]:
    """`read_result` is offered only once there is something to read."""
    specs = [tool.spec for tool in tools.values() if not tool.deferred]
    return [*specs, READ_RESULT.spec] if READ_RESULT.name not in tools and any_shortened(messages) else specs


async def run_calls(
    context: RunContext, model_step: str, calls: Sequence[ToolCall], tools: Mapping[str, Tool]
) -> list[Message] | Waiting:
    """Takes the calls that have no result yet as far as they go, in parallel. Gives the results once all have one."""
    steps = {call_step(model_step, index): call for index, call in enumerate(calls)}
    results = {step: done for step in steps if (done := context.steps.get(step, ToolStep))}
    if unfinished := {step: call for step, call in steps.items() if step not in results}:
        progress = await _advance_all(context, unfinished, {**tools, READ_RESULT.name: READ_RESULT})
        results |= {step: done for step, done in progress.items() if isinstance(done, ToolStep)}
        for_children = await approvals.relay(context)
        if waits := [each for each in progress.values() if isinstance(each, Waiting)]:
            return Waiting.for_any([*waits, for_children])
    return [results[step].message(call.id) for step, call in steps.items()]


async def _advance_all(
    context: RunContext, calls: Mapping[str, ToolCall], tools: Mapping[str, Tool]
) -> dict[str, ToolStep | Waiting]:
    await require_large_worker(context)
    await context.begin(max(tools[call.name].timeout_seconds if call.name in tools else 0 for call in calls.values()))
    room, policy = asyncio.Semaphore(AT_ONCE), await Policy.of(context.scope)

    async def advance(step: str, asked: ToolCall) -> ToolStep | Waiting:
        call = OpenCall(step=step, id=asked.id, name=asked.name)
        async with room:
            try:
                progress = await _attempt(context, policy, tools, call, asked.arguments)
            except StorageUnavailable:  # no fault of the call's: the next worker takes it up
                raise
            except OutcomeUnknown:
                progress = ToolStep(error=OUTCOME_UNKNOWN, failure="may_have_happened")
            except SkerryError as error:
                progress = ToolStep(error=str(error).encode(errors="replace").decode(), failure=_state_after(error))
            return await _finish(context, call, progress) if isinstance(progress, ToolStep) else progress

    try:
        with context.journal.insisting():
            async with asyncio.TaskGroup() as group:
                tasks = {step: group.create_task(advance(step, call)) for step, call in calls.items()}
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return {step: task.result() for step, task in tasks.items()}


def _state_after(error: SkerryError) -> CallState:
    if isinstance(error, approvals.Denied):
        return "denied"
    return "may_have_happened" if error.in_doubt else "failed"


async def _attempt(
    context: RunContext, policy: Policy, tools: Mapping[str, Tool], call: OpenCall, written: str
) -> ToolStep | Waiting:
    if child := context.steps.get(sub_agents.child_of(call.step), Child):
        return await sub_agents.follow(context, call, child)
    if request := context.steps.get(client_tools.request_of(call.step), client_tools.ClientCall):
        return await client_tools.follow(context, request)
    announce = partial(_announce, context, call, written)
    started = context.was_started(call.step, repeatable=call.name in tools and tools[call.name].repeatable)
    try:
        tool, arguments = lifecycle.find_enabled(tools, call.name), lifecycle.read_arguments(written)
        tool = stand_in(tool, trial) if (trial := context.spec.trial) else tool
        tool = await lifecycle.admit(policy, tool, context.tool_context, arguments)
    except SkerryError:
        if not started:  # a call that cannot run still has a start, in its events and its timeline
            context.journal.record(intent_of(call.step), Intent())
            announce()
        raise
    if client_tools.is_clients(context, call.name):
        return await client_tools.follow(context, await client_tools.ask(context, policy, call, arguments))
    if not (started or trial) and (waiting := await approvals.require_approval(context, policy, call, tool, arguments)):
        return waiting
    execute = partial(lifecycle.execute, tool, context.tool_context, arguments)
    result = await context.act(call.step, execute, repeatable=tool.repeatable, on_start=announce)
    if isinstance(result, Delegation):
        return await sub_agents.follow(context, call, await sub_agents.start(context, call, result))
    return ToolStep(result=result)


def _announce(context: RunContext, call: OpenCall, written: str) -> None:
    context.journal.emit(ToolCallStarted(tool_call_id=call.id, name=call.name, input=shown_input(written)))
    if context.spec.reports_progress and context.run.parent_run_id:
        wake(context.journal.staged, context.run.parent_run_id)


async def _finish(context: RunContext, call: OpenCall, whole: ToolStep) -> ToolStep:
    given = whole.result if whole.error is None else whole.error
    shown, kept = shortened(context.run.thread_id, call.id, given, context.spec.anonymization)
    done = ToolStep(result=shown) if whole.error is None else ToolStep(error=as_text(shown), failure=whole.failure)
    context.journal.staged.add(*kept)
    approvals.withdraw(context, call)
    context.journal.close_call(call, done)
    await context.journal.flush()
    return done
