"""A run's model and tool calls as clients see them."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue
from typing_extensions import TypeAliasType

from chalicelib.platform.table import Table
from chalicelib.providers.messages import Thinking, ToolCall
from chalicelib.resources.base import CamelModel, Time
from chalicelib.resources.usage import Usage
from chalicelib.runs.agent.approvals import approval_of
from chalicelib.runs.agent.model_calls import ModelStep, call_step
from chalicelib.runs.agent.sub_agents import ChildProgress, child_of, progress_of
from chalicelib.runs.engine.children import Child
from chalicelib.runs.engine.messages import shown_input
from chalicelib.runs.engine.records import CallState, StoredRun
from chalicelib.runs.engine.steps import Intent, Steps, ToolStep, intent_of
from chalicelib.tools.tool_search import unwrapped


class TimelineStep(CamelModel):
    id: str
    status: Literal["queued", "awaiting_approval", "running", "completed", "error"]
    started_at: Time | None = None
    finished_at: Time | None = None
    duration_ms: int | None = None
    usage: Usage | None = Field(None, description="Of a model call, or of a sub-agent.")


class ModelCallStep(TimelineStep):
    kind: Literal["model"]
    model: str
    content: str | None = None
    thinking: str | None = None


class ToolCallStep(TimelineStep):
    kind: Literal["tool"]
    tool_call_id: str
    name: str
    input: JsonValue = None
    result: JsonValue = None
    error: str | None = None
    state: CallState | None = Field(None, description="How it ended, once it has.")
    child_run_id: str | None = None
    approval_asked_at: Time | None = Field(None, description="When the model asked for a call that needed approval.")


RunStep = TypeAliasType("RunStep", Annotated[ModelCallStep | ToolCallStep, Field(discriminator="kind")])


async def timeline_of(table: Table, run: StoredRun) -> list[RunStep]:
    return timeline_in(await Steps.read(table, run.run_id))


def timeline_in(stored: Steps) -> list[RunStep]:
    """Each finished model call, followed by the tool calls that it asked for."""
    timeline = list[RunStep]()
    for name, step in sorted(stored.of_type(ModelStep).items(), key=lambda named: named[1].started_at):
        timeline.append(_model_call(name, step))
        calls = enumerate(unwrapped(call, {}) for call in step.reply.message.tool_calls)
        timeline += [_tool_call(call_step(name, index), call, step.finished_at, stored) for index, call in calls]
    for shown in timeline:
        if shown.started_at and shown.finished_at:
            shown.duration_ms = round((shown.finished_at - shown.started_at).total_seconds() * 1000)
    return timeline


def _model_call(name: str, step: ModelStep) -> ModelCallStep:
    message = step.reply.message
    return ModelCallStep(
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


def _tool_call(name: str, call: ToolCall, asked_at: Time, stored: Steps) -> ToolCallStep:
    step = ToolCallStep(
        id=name, kind="tool", status="queued", tool_call_id=call.id, name=call.name, input=shown_input(call.arguments)
    )
    if approval_of(name) in stored:
        step.status, step.approval_asked_at = "awaiting_approval", asked_at
    if intent := stored.get(intent_of(name), Intent):
        step.status, step.started_at = "running", intent.started_at
    if child := stored.get(child_of(name), Child):
        step.child_run_id = child.run_id
    if progress := stored.get(progress_of(name), ChildProgress):
        step.usage = progress.usage
    if done := stored.get(name, ToolStep):
        step.status = "completed" if done.error is None else "error"
        step.finished_at, step.result, step.error, step.state = done.finished_at, done.result, done.error, done.state
    return step
