"""What was said in a run, as the attributes that the GenAI conventions give to those who ask for it."""

from pydantic import JsonValue
from pydantic_core import to_json

from chalicelib.platform.tracing import Attributes, span_id
from chalicelib.providers.messages import Media, Message, Part, Text, Thinking, ToolCall, ToolResult
from chalicelib.resources.base import JsonObject
from chalicelib.runs.agent.model_calls import ModelStep
from chalicelib.runs.agent.sent_requests import Retelling, as_sent, model_calls, rebuilt_request
from chalicelib.runs.agent.timeline import ToolCallStep, timeline_in
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.messages import shown_input
from chalicelib.runs.traces.spans import finish_reason

SYSTEM, INPUT, OUTPUT = "gen_ai.system_instructions", "gen_ai.input.messages", "gen_ai.output.messages"


async def content_of(context: RunContext, retell: Retelling | None) -> dict[str, Attributes]:
    """Gives the attributes by the id of their span."""
    run, calls = context.run, model_calls(context.steps)
    by_step: dict[str, JsonObject] = {"": {INPUT: [{"role": "user", "parts": [_text(context.spec.input.message)]}]}}
    if run.content:
        reason = "stop" if run.status == "completed" else "error"
        by_step[""][OUTPUT] = [{"role": "assistant", "parts": [_text(run.content)], "finish_reason": reason}]
    for step, call in calls.items():
        said = by_step[step] = {}
        if request := await rebuilt_request(context, step, calls, retell):
            request = await as_sent(context, request)
            said |= {SYSTEM: [_text(request.system)], INPUT: [_message(each) for each in request.messages]}
        if isinstance(call, ModelStep):
            said[OUTPUT] = [_message(call.reply.message) | {"finish_reason": finish_reason(call)}]
    for shown in timeline_in(context.steps):
        if isinstance(shown, ToolCallStep):
            result = shown.error or shown.result
            by_step[shown.id] = {"gen_ai.tool.call.arguments": shown.input, "gen_ai.tool.call.result": result}
    return {
        span_id(run.run_id, step): {name: to_json(value).decode() for name, value in said.items()}
        for step, said in by_step.items()
    }


def _message(message: Message) -> JsonObject:
    return {"role": message.role, "parts": [_part(part) for part in message.parts]}


def _part(part: Part) -> JsonValue:
    """A model's own words are given as it wrote them, with the anonymiser's placeholders."""
    match part:
        case Text():
            return _text(part.written or part.text)
        case Thinking():
            return {"type": "reasoning", "content": part.written or part.text}
        case Media():
            return _text(f"[the file {part.file_name}]")
        case ToolCall():
            arguments = shown_input(part.written or part.arguments)
            return {"type": "tool_call", "id": part.id, "name": part.name, "arguments": arguments}
        case ToolResult():
            return {"type": "tool_call_response", "id": part.call_id, "response": part.content}


def _text(text: str) -> JsonValue:
    return {"type": "text", "content": text}
