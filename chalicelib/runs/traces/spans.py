"""The spans of a run that has ended, by the GenAI conventions. They name things and count them, and quote nothing."""

from collections.abc import Iterator
from datetime import datetime

from chalicelib.platform.tracing import Attributes, Span, TraceContext, span_id
from chalicelib.resources.usage import Usage
from chalicelib.runs.agent.approvals import approval_of
from chalicelib.runs.agent.model_calls import FailedCall, ModelStep
from chalicelib.runs.agent.sent_requests import model_calls
from chalicelib.runs.agent.timeline import ToolCallStep, timeline_in
from chalicelib.runs.engine.context import RunContext

PROVIDER_NAMES = {"google": "gcp.gemini", "bedrock": "aws.bedrock", "azure": "azure.ai.openai"}
"""Where the conventions' name is not Skerry's."""


def spans_of(context: RunContext, trace: TraceContext) -> list[Span]:
    run, own = context.run, _run_span(context, trace)
    below, spans = trace.under(own.id), [own]
    for step, call in model_calls(context.steps).items():
        spans.append(_model_span(span_id(run.run_id, step), below, call, own.finished_at))
    for shown in timeline_in(context.steps):
        if isinstance(shown, ToolCallStep):
            spans += _tool_spans(run.run_id, below, shown, own.finished_at)
    for span in spans:
        span.attributes |= {"gen_ai.conversation.id": run.thread_id, "skerry.run.id": run.run_id}
    return spans


def finish_reason(call: ModelStep) -> str:
    ended = "tool_call" if call.reply.message.tool_calls else "stop"
    return {"length": "length", "refusal": "content_filter"}.get(call.reply.stop, ended)


def _run_span(context: RunContext, trace: TraceContext) -> Span:
    """It begins when the run was accepted, so it covers the time in the queue and every wait."""
    run, operation = context.run, "invoke_workflow" if context.spec.graph else "invoke_agent"
    attributes: Attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.agent.id": run.agent_id,
        "gen_ai.agent.name": run.agent_id,
        **(_model(run.model) if run.model else {}),
        **_usage(run.usage),
        "skerry.run.status": run.status,
        "skerry.profile.id": run.profile_id,
        "skerry.trigger.id": run.trigger_id,
    }
    name = f"{operation} {run.agent_id}" if run.agent_id else operation
    finished_at = run.finished_at or run.created_at
    return Span(span_id(run.run_id), trace, name, run.created_at, finished_at, attributes, run.error_code)


def _model_span(own_id: str, trace: TraceContext, call: ModelStep | FailedCall, run_ended_at: datetime) -> Span:
    """It names the model that answered, which may be a fallback."""
    options = call.asked.options if call.asked else {}
    attributes: Attributes = {"gen_ai.operation.name": "chat"}
    for name, option in {"temperature": "temperature", "max_tokens": "max_output_tokens"}.items():
        if isinstance(value := options.get(option), int | float):
            attributes[f"gen_ai.request.{name}"] = value
    if isinstance(call, ModelStep):
        attributes |= _model(call.reply.model) | _usage(call.reply.usage)
        attributes["gen_ai.response.finish_reasons"] = [finish_reason(call)]
    elif call.asked.models:
        attributes |= _model(call.asked.models[0])
    name = f"chat {attributes.get('gen_ai.request.model', '')}".strip()
    started_at, finished_at = call.started_at or run_ended_at, call.finished_at or run_ended_at
    error = call.code if isinstance(call, FailedCall) else None
    return Span(own_id, trace, name, started_at, finished_at, attributes, error, is_client=True)


def _tool_spans(run_id: str, trace: TraceContext, call: ToolCallStep, run_ended_at: datetime) -> Iterator[Span]:
    """A call that never started, such as a denied one, takes no time."""
    finished_at = call.finished_at or run_ended_at
    started_at = call.started_at or finished_at
    named: Attributes = {"gen_ai.tool.name": call.name, "gen_ai.tool.call.id": call.tool_call_id}
    if asked_at := call.approval_asked_at:
        yield Span(span_id(run_id, approval_of(call.id)), trace, f"approval {call.name}", asked_at, started_at, named)
    attributes = named | {"gen_ai.operation.name": "execute_tool"}
    error = None if call.state == "done" else call.state or "stopped"
    yield Span(span_id(run_id, call.id), trace, f"execute_tool {call.name}", started_at, finished_at, attributes, error)


def _model(name: str) -> Attributes:
    provider, _, model = name.partition("/")
    return {"gen_ai.provider.name": PROVIDER_NAMES.get(provider, provider), "gen_ai.request.model": model}


def _usage(usage: Usage) -> Attributes:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens or None,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens or None,
    }
