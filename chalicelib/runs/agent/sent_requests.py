"""What a model call sent, put together again from the thread and the run's steps, so that no step stores a history."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from pydantic import Field

from chalicelib.platform.errors import NotFound
from chalicelib.providers.messages import Media, Message, ModelRequest, ToolResult, ToolSpec
from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.resources.scope import Scope
from chalicelib.runs.agent.client_tools import is_clients, with_client_tools
from chalicelib.runs.agent.model_calls import (
    Addition,
    FailedCall,
    ModelStep,
    RequestDigest,
    addition_of,
    call_step,
    checksum,
)
from chalicelib.runs.agent.prompt import PromptStep, history_for, paragraphs
from chalicelib.runs.agent.retrieval import RetrievalStep
from chalicelib.runs.engine.context import RunContext, read_only_context
from chalicelib.runs.engine.messages import ShownCall, shown_calls
from chalicelib.runs.engine.steps import Steps, ToolStep
from chalicelib.runs.runtime import Runtime
from chalicelib.tools.long_results import READ_RESULT
from chalicelib.tools.tool_search import with_tool_search

Retelling = Callable[[RunContext, Sequence[Message]], Sequence[Message]]
"""What a program makes of the thread's history before it gives it to the loop."""


class SentMessage(CamelModel):
    """It has no signatures, and a file is only named."""

    role: str
    content: str
    files: list[str] | None = None
    tool_calls: list[ShownCall] | None = None
    tool_call_id: str | None = None

    @classmethod
    def of(cls, message: Message) -> "SentMessage":
        result = next((part for part in message.parts if isinstance(part, ToolResult)), None)
        return cls(
            role=message.role,
            content=result.content if result else message.text,
            files=[part.file_name for part in message.parts if isinstance(part, Media)] or None,
            tool_calls=shown_calls(message),
            tool_call_id=result.call_id if result else None,
        )


class SentTool(CamelModel):
    name: str
    description: str | None = Field(None, description="Absent, with the schema, if the tool has changed or gone since.")
    input_schema: JsonObject | None = None


class SentRequest(CamelModel):
    step: str
    models: list[str] = Field(description="The model, then its fallbacks.")
    system: str
    messages: list[SentMessage]
    tools: list[SentTool]
    temperature: float | None = None
    reasoning: str | None = None
    max_output_tokens: int | None = None
    left_out: int | None = Field(None, description="How many of the older messages did not fit, and were not sent.")
    exact: bool = Field(description="False if the prompt or a message has changed since, as when a file was deleted.")
    anonymized: bool | None = Field(None, description="Set if the model got placeholders, which are shown here.")
    error: str | None = Field(None, description="Why the call failed.")


async def sent_request(
    runtime: Runtime, scope: Scope, run_id: str, step: str | None, retellings: Mapping[str, Retelling]
) -> SentRequest:
    """`retellings` are by program. With no `step`, it is the call that failed, or else the last."""
    context = await read_only_context(runtime, scope, run_id)
    calls = model_calls(context.steps)
    if (call := calls.get(step := step or next(reversed(calls), ""))) is None:
        raise NotFound(f"The run has no model step {step[:200]!r}." if step else "No model call of the run has ended.")
    request = await rebuilt_request(context, step, calls, retellings.get(context.spec.program))
    if request is None or call.asked is None:
        raise NotFound("This run was stored without what it asked the model.", code="request_not_kept")
    then, now = call.asked, RequestDigest.of(request)
    tools = await _unchanged_tools(context, then.tools)
    request = await as_sent(context, replace(request, tools=tools))
    described = {tool.name: SentTool(**tool._asdict()) for tool in request.tools}
    return SentRequest(
        step=step,
        models=then.models,
        system=request.system,
        messages=[SentMessage.of(message) for message in request.messages],
        tools=[described.get(name) or SentTool(name=name) for name in then.tools],
        anonymized=bool(context.spec.anonymization) or None,
        left_out=call.reply.left_out if isinstance(call, ModelStep) else None,
        exact=(then.system, then.messages) == (now.system, now.messages),
        error=call.error if isinstance(call, FailedCall) else None,
        **then.options,
    )


async def as_sent(context: RunContext, request: ModelRequest) -> ModelRequest:
    """The request as it left the gate. A value keeps its placeholder, so masking it again gives the same."""
    if not (setting := context.spec.anonymization):
        return request
    from chalicelib.providers.anonymiser.background import in_background
    from chalicelib.providers.anonymiser.masking import masker_for

    masker = await masker_for(context.scope, context.run.thread_id, setting)
    return await in_background(lambda: masker.request(request))


def model_calls(steps: Steps) -> dict[str, ModelStep | FailedCall]:
    """In their order, with those that never got a reply at the end."""
    done = dict(sorted(steps.of_type(ModelStep).items(), key=lambda named: named[1].started_at))
    failed = {name.removesuffix("/failed"): call for name, call in steps.of_type(FailedCall).items()}
    return {**done, **{name: call for name, call in failed.items() if name not in done}}


async def rebuilt_request(
    context: RunContext, step: str, calls: Mapping[str, ModelStep | FailedCall], retell: Retelling | None
) -> ModelRequest | None:
    steps, (loop, in_loop, _) = context.steps, step.rpartition("model/")
    addition = steps.get(addition_of(step), Addition)
    if not (prompt := steps.get(f"{loop}prompt", PromptStep) if in_loop else None):  # a call made in private
        return ModelRequest(system=addition.system, messages=addition.messages) if addition else None
    history = await history_for(context, prompt.models[0])
    told = retell(context, history) if retell else history
    if found := steps.get(f"{loop}retrieval", RetrievalStep):
        told = found.added_to(told)
    rounds = {name: call for name, call in calls.items() if name.rpartition("model/")[:2] == (loop, in_loop)}
    return ModelRequest(
        system=paragraphs(prompt.system, addition.system if addition else None),
        messages=[*told, *_added_until(step, rounds, steps)],
    )


def _added_until(last: str, rounds: Mapping[str, ModelStep | FailedCall], steps: Steps) -> Iterator[Message]:
    """The corrections, replies and results that the loop had added to the history when it came to this step."""
    for name, call in rounds.items():
        if addition := steps.get(addition_of(name), Addition):
            yield from addition.messages
        if name == last or isinstance(call, FailedCall):
            return
        yield call.reply.message
        for index, asked in enumerate(call.reply.message.tool_calls):
            if result := steps.get(call_step(name, index), ToolStep):
                yield result.message(asked.id)


async def _unchanged_tools(context: RunContext, checksums: Mapping[str, int]) -> list[ToolSpec]:
    switches = context.tool_switches | {name: not is_clients(context, name) for name in checksums}
    today = await context.runtime.tools.enabled(context.tool_context, switches)
    offered = with_tool_search(with_client_tools(context, today))
    unchanged = {checksum(tool.spec): tool.spec for tool in (*offered.values(), READ_RESULT)}
    return [unchanged[then] for then in checksums.values() if then in unchanged]
