"""A run's stored steps as a timeline."""

from typing import Literal

from pydantic import Field, JsonValue

from chalicelib.platform.table import Table, walk
from chalicelib.providers.messages import Thinking, ToolCall
from chalicelib.resources.base import CamelModel, Time
from chalicelib.resources.usage import Usage
from chalicelib.runs.agent.model_calls import ModelStep, call_step
from chalicelib.runs.agent.sub_agents import Followed
from chalicelib.runs.engine.children import Child
from chalicelib.runs.engine.journal import STEP_PREFIX
from chalicelib.runs.engine.messages import shown_input
from chalicelib.runs.engine.records import StoredRun, run_partition
from chalicelib.runs.engine.tool_results import Intent, ToolStep


class Step(CamelModel):
    id: str
    kind: Literal["model", "tool"]
    status: Literal["queued", "awaiting_approval", "running", "completed", "error"]
    started_at: Time | None = None
    finished_at: Time | None = None
    duration_ms: int | None = None
    usage: Usage | None = Field(None, description="Of a model call, or of a sub-agent.")
    model: str | None = None
    content: str | None = None
    thinking: str | None = None
    tool_call_id: str | None = None
    name: str | None = None
    input: JsonValue = None
    result: JsonValue = None
    error: str | None = None
    child_run_id: str | None = None


class _Kind(CamelModel):
    """Programs store steps of their own too. A model call is one that has a reply."""

    reply: object = None


async def steps_of(table: Table, run: StoredRun) -> list[Step]:
    """Each finished model call, followed by the tool calls that it asked for."""
    items = walk(table, run_partition(run.run_id), prefix=STEP_PREFIX)
    stored = {item.key.sort.removeprefix(STEP_PREFIX): item.value async for item in items}
    asked = {
        name: ModelStep.model_validate_json(value)
        for name, value in stored.items()
        if isinstance(_Kind.model_validate_json(value).reply, dict)
    }
    steps = []
    for name, step in sorted(asked.items(), key=lambda named: named[1].started_at):
        steps.append(_model_step(name, step))
        calls = enumerate(step.reply.message.tool_calls)
        steps += [_tool_step(call_step(name, index), call, stored) for index, call in calls]
    for shown in steps:
        if shown.started_at and shown.finished_at:
            shown.duration_ms = round((shown.finished_at - shown.started_at).total_seconds() * 1000)
    return steps


def _model_step(name: str, step: ModelStep) -> Step:
    message = step.reply.message
    return Step(
        id=name,
        kind="model",
        status="completed",
        started_at=step.started_at,
        finished_at=step.finished_at,
        model=step.reply.model,
        usage=step.reply.usage,
        content=message.text or None,
        thinking="".join(part.text for part in message.parts if isinstance(part, Thinking)) or None,
    )


def _tool_step(name: str, call: ToolCall, stored: dict[str, bytes]) -> Step:
    step = Step(
        id=name, kind="tool", status="queued", tool_call_id=call.id, name=call.name, input=shown_input(call.arguments)
    )
    if f"{name}/approval" in stored:
        step.status = "awaiting_approval"
    if intent := stored.get(f"{name}/intent"):
        step.status, step.started_at = "running", Intent.model_validate_json(intent).started_at
    if child := stored.get(f"{name}/child"):
        step.child_run_id = Child.model_validate_json(child).run_id
    if followed := stored.get(f"{name}/followed"):
        step.usage = Followed.model_validate_json(followed).usage
    if name in stored:
        done = ToolStep.model_validate_json(stored[name])
        step.status = "completed" if done.error is None else "error"
        step.finished_at, step.result, step.error = done.finished_at, done.result, done.error
    return step
