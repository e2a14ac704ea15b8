"""A reply's tool calls as durable steps."""

import asyncio
from collections.abc import Mapping, Sequence

from pydantic import Field

from chalicelib.platform.errors import SkerryError
from chalicelib.providers.messages import Message, ToolCall
from chalicelib.resources.shape import Shape, Time, now
from chalicelib.runs.model_step import call_step
from chalicelib.runs.records import OpenCall
from chalicelib.runs.tool_results import ToolStep, close_call
from chalicelib.runs.transcript import shown_input
from chalicelib.runs.work import Work
from chalicelib.tools import lifecycle
from chalicelib.tools.tool import Tool

AT_ONCE = 16
"""Also keeps what parallel calls stage within one transaction."""

OUTCOME_UNKNOWN = (
    "The server was interrupted while this tool ran, so its outcome is unknown: it may or may not have taken effect. "
    "It was not run again. Check before you repeat it."
)


class Intent(Shape):
    started_at: Time = Field(default_factory=now)


async def run_calls(work: Work, model_step: str, calls: Sequence[ToolCall], tools: Mapping[str, Tool]) -> list[Message]:
    """Runs the calls that have no result yet, in parallel, and returns the results of all."""
    room = asyncio.Semaphore(AT_ONCE)

    async def result_of(step: str, call: ToolCall) -> Message:
        if (done := work.recall(step, ToolStep)) is None:
            async with room:
                done = await _attempt(work, step, call, tools)
                close_call(work.journal, OpenCall(step=step, id=call.id, name=call.name), done)
                await work.journal.flush()
        return done.message(call.id)

    steps = {call_step(model_step, index): call for index, call in enumerate(calls)}
    if unfinished := [call for step, call in steps.items() if step not in work.steps]:
        await work.begin(max(tools[call.name].timeout_seconds if call.name in tools else 0 for call in unfinished))
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(result_of(step, call)) for step, call in steps.items()]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]


async def _attempt(work: Work, step: str, call: ToolCall, tools: Mapping[str, Tool]) -> ToolStep:
    intent = f"{step}/intent"
    if intent not in work.steps:
        work.journal.record(intent, Intent())
        work.journal.emit("TOOL_CALL_STARTED", toolCallId=call.id, name=call.name, input=shown_input(call.arguments))
        await work.journal.flush()
    elif not (call.name in tools and tools[call.name].repeatable):
        return ToolStep(error=OUTCOME_UNKNOWN)
    try:
        arguments = lifecycle.read_arguments(call.arguments)
        tool = lifecycle.admit(tools, call.name, arguments)
        return ToolStep(result=await lifecycle.execute(tool, work.tool_context, arguments))
    except SkerryError as error:
        return ToolStep(error=str(error))
