"""A reply's tool calls as durable steps."""

import asyncio
from collections.abc import Mapping, Sequence

from chalicelib.platform.errors import SkerryError, StorageUnavailable
from chalicelib.providers.messages import Message, ToolCall, ToolSpec
from chalicelib.runs import approvals, sub_agents
from chalicelib.runs.ancestors import require_wanted
from chalicelib.runs.model_step import call_step
from chalicelib.runs.outcomes import Waiting
from chalicelib.runs.records import OpenCall, StoredRun
from chalicelib.runs.tool_results import Intent, ToolStep, close_call
from chalicelib.runs.transcript import shown_input
from chalicelib.runs.work import Work
from chalicelib.runs.worker import wake
from chalicelib.tools import lifecycle
from chalicelib.tools.long_results import READ_RESULT, any_shortened, as_text, shortened
from chalicelib.tools.policy import Policy
from chalicelib.tools.tool import Delegation, Tool

AT_ONCE = 12
"""Also keeps what parallel calls stage within one transaction."""

OUTCOME_UNKNOWN = (
    "The server was interrupted while this tool ran, so its outcome is unknown: it may or may not have taken effect. "
    "It was not run again. Check before you repeat it."
)

Progress = ToolStep | StoredRun | None
"""A call has its result, or waits for a child run, or waits for approval."""


def specs_for(tools: Mapping[str, Tool], messages: Sequence[Message]) -> list[ToolSpec]:
    """`read_result` is offered only once there is something to read."""
    specs = [tool.spec for tool in tools.values()]
    return [*specs, READ_RESULT.spec] if READ_RESULT.name not in tools and any_shortened(messages) else specs


async def run_calls(
    work: Work, model_step: str, calls: Sequence[ToolCall], tools: Mapping[str, Tool]
) -> list[Message] | Waiting:
    """Takes the calls that have no result yet as far as they go, in parallel. Gives the results once all have one."""
    steps = {call_step(model_step, index): call for index, call in enumerate(calls)}
    progress: dict[str, Progress] = {step: work.recall(step, ToolStep) for step in steps}
    if unfinished := {step: call for step, call in steps.items() if progress[step] is None}:
        progress |= await _advance_all(work, unfinished, {**tools, READ_RESULT.name: READ_RESULT})
        waiting = await approvals.relay(work, [each for each in progress.values() if isinstance(each, StoredRun)])
        if not all(isinstance(each, ToolStep) for each in progress.values()):
            return waiting
    return [done.message(call.id) for step, call in steps.items() if isinstance(done := progress[step], ToolStep)]


async def _advance_all(work: Work, calls: Mapping[str, ToolCall], tools: Mapping[str, Tool]) -> dict[str, Progress]:
    await work.begin(max(tools[call.name].timeout_seconds if call.name in tools else 0 for call in calls.values()))
    room, policy = asyncio.Semaphore(AT_ONCE), await Policy.of(work.scope)

    async def advance(step: str, asked: ToolCall) -> Progress:
        call = OpenCall(step=step, id=asked.id, name=asked.name)
        async with room:
            try:
                progress = await _attempt(work, policy, tools, call, asked.arguments)
            except StorageUnavailable:  # no fault of the call's: the next worker takes it up
                raise
            except SkerryError as error:
                progress = ToolStep(error=str(error).encode(errors="replace").decode())
            return await _finish(work, call, progress) if isinstance(progress, ToolStep) else progress

    try:
        with work.journal.insisting():
            async with asyncio.TaskGroup() as group:
                tasks = {step: group.create_task(advance(step, call)) for step, call in calls.items()}
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return {step: task.result() for step, task in tasks.items()}


async def _attempt(work: Work, policy: Policy, tools: Mapping[str, Tool], call: OpenCall, written: str) -> Progress:
    if child := sub_agents.child_of(work, call):
        return await sub_agents.follow(work, call, child)
    started = f"{call.step}/intent" in work.steps
    if started and not (call.name in tools and tools[call.name].repeatable):
        return ToolStep(error=OUTCOME_UNKNOWN)
    try:
        tool, arguments = lifecycle.find_enabled(tools, call.name), lifecycle.read_arguments(written)
        await lifecycle.admit(policy, tool, arguments)
    except SkerryError:
        if not started:
            _announce(work, call, written)
        raise
    if not started:
        if not await approvals.approved(work, policy, call, tool, arguments):
            return None
        _announce(work, call, written)
        await work.journal.flush()
    await require_wanted(work.scope, work.run)  # the waits for room and for the store may have been long
    result = await lifecycle.execute(tool, work.tool_context, arguments)
    if isinstance(result, Delegation):
        return await sub_agents.follow(work, call, await sub_agents.start(work, call, result))
    return ToolStep(result=result)


def _announce(work: Work, call: OpenCall, written: str) -> None:
    work.journal.record(f"{call.step}/intent", Intent())
    work.journal.emit("TOOL_CALL_STARTED", toolCallId=call.id, name=call.name, input=shown_input(written))
    if work.brief.reports_progress and work.run.parent_run_id:
        wake(work.journal.staged, work.run.parent_run_id)


async def _finish(work: Work, call: OpenCall, whole: ToolStep) -> ToolStep:
    shown, kept = shortened(work.run.thread_id, call.id, whole.result if whole.error is None else whole.error)
    done = ToolStep(result=shown) if whole.error is None else ToolStep(error=as_text(shown))
    work.journal.staged.add(*kept)
    approvals.withdraw(work, call)
    close_call(work.journal, call, done)
    await work.journal.flush()
    return done
