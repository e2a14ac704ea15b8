"""Chat Completions: a request as a segment of a run, and that segment as a completion, whole or in chunks."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from chalice.app import Response
from pydantic_core import to_json

from chalicelib.api.call import Call
from chalicelib.api.openai.requests import OpenAiRequest, file_of, open_segment
from chalicelib.api.openai.retries import Attempts, never_retried
from chalicelib.api.openai.segments import Options, Segment, final_text
from chalicelib.api.openai.shapes import (
    AssistantMessage,
    CalledFunction,
    ChatCompletion,
    ChatMessage,
    ChatRequest,
    ChatToolCall,
    Choice,
    FinishReason,
    InlineFile,
    OpenAiError,
    TokenCounts,
)
from chalicelib.api.openai.tools import client_tools
from chalicelib.api.protocols import updates
from chalicelib.api.protocols.requests import ClientFile, ClientMessage
from chalicelib.api.replies import Stream, event_stream, frame, json_reply
from chalicelib.api.run_replies import why_no_answer
from chalicelib.platform.errors import Invalid, SkerryError
from chalicelib.providers.messages import ToolCall
from chalicelib.resources.base import JsonObject
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.tools.long_results import as_text
from chalicelib.tools.schemas import check_schema

FINISH_REASONS: dict[str | None, FinishReason] = {
    "max_output_tokens": "length",
    "model_refusal": "content_filter",
}


async def complete(call: Call, body: ChatRequest) -> Response:
    attempts = Attempts.of(call)
    segment = await open_segment(call, _request(body), attempts)
    call.reply_headers["x-should-retry"] = "false"
    if not body.stream:
        return await _whole_reply(call, segment, attempts)
    counted = bool(body.stream_options and body.stream_options.include_usage)
    return _chunked_reply(call, segment, attempts, counted=counted)


def _request(body: ChatRequest) -> OpenAiRequest:
    return OpenAiRequest(
        agent_id=body.model,
        messages=[
            _message(said, f"messages.{place}")
            for place, said in enumerate(body.messages)
            if said.role not in ("system", "developer")
        ],
        path="messages",
        instructions="\n\n".join(said.text for said in body.messages if said.role in ("system", "developer")),
        tools=client_tools(body.tools, body.tool_choice),
        temperature=body.temperature,
        output_schema=_output_schema(body),
        options=Options(parallel_tool_calls=body.parallel_tool_calls is not False),
        fingerprint=body.model_dump(exclude={"stream", "stream_options"}),
    )


def _message(said: ChatMessage, path: str) -> ClientMessage:
    files: list[ClientFile] = []
    for part in said.content if isinstance(said.content, list) else ():
        if part.image_url:
            files.append(ClientFile(part.image_url.url))
        elif part.type == "file":
            files.append(file_of(part.file or InlineFile(), path))
    if said.role == "user":
        return ClientMessage("user", said.text, files=files)
    if said.role == "tool":
        if files or not said.tool_call_id:
            raise Invalid.field(path, "a tool's message needs a tool_call_id, and can hold only text")
        return ClientMessage("tool", said.text, call_id=said.tool_call_id)
    calls = [ToolCall(id=each.id, **dict(each.function)) for each in said.tool_calls or ()]
    return ClientMessage("assistant", said.text, calls[0].id if calls else None, files, calls)


def _output_schema(body: ChatRequest) -> JsonObject | None:
    wanted = body.response_format
    if wanted is None or wanted.type == "text":
        return None
    schema: JsonObject = wanted.json_schema.json_schema if wanted.json_schema else {"type": "object"}
    check_schema(schema, "response_format.json_schema.schema")
    return schema


def _finish_reason(segment: Segment) -> FinishReason:
    """Raises the cause if the segment has no answer."""
    run = segment.run
    reason = "stop" if run.status == "completed" else FINISH_REASONS.get(run.error_code)
    if not (segment.pause or reason):
        raise why_no_answer(run)
    return reason if reason and not segment.pause else "tool_calls"


def _calls(segment: Segment, *, chunk: bool = False) -> list[ChatToolCall] | None:
    return [
        ChatToolCall(
            id=call_id,
            function=CalledFunction(name=call.name, arguments=as_text(call.input)),
            index=place if chunk else None,
        )
        for place, (call_id, call) in enumerate(segment.pause.calls.items() if segment.pause else ())
    ] or None


def _completion(segment: Segment, *choices: Choice, chunk: bool = False, counted: bool = False) -> ChatCompletion:
    run, used = segment.run, segment.usage
    counts = TokenCounts(
        prompt_tokens=used.input_tokens, completion_tokens=used.output_tokens, total_tokens=used.total_tokens
    )
    return ChatCompletion(
        id=run.run_id,
        object="chat.completion.chunk" if chunk else "chat.completion",
        created=int(run.created_at.timestamp()),
        model=run.agent_id or "",
        choices=list(choices),
        usage=counts if counted else None,
    )


async def _whole_reply(call: Call, segment: Segment, attempts: Attempts) -> Response:
    async with attempts.answering(segment.id.run_id):
        await segment.wait(call)
        text = await _text_before_calls(segment) if segment.pause else final_text(segment.run)
    try:
        reason = _finish_reason(segment)
    except SkerryError as error:
        raise never_retried(error) from error
    said = AssistantMessage(role="assistant", content=text, tool_calls=_calls(segment))
    return json_reply(_completion(segment, Choice(message=said, finish_reason=reason), counted=True))


async def _text_before_calls(segment: Segment) -> str | None:
    pieces: list[str] = []
    for update in [update async for look in segment.follow() for update in look] if segment.is_live else ():
        if isinstance(update, updates.StepStarted | updates.Retracted):
            pieces.clear()
        elif isinstance(update, updates.Piece) and update.block.kind == "text":
            pieces.append(update.text)
    return "".join(pieces) or None


def _chunked_reply(call: Call, segment: Segment, attempts: Attempts, *, counted: bool) -> Stream:
    def chunk(said: AssistantMessage, reason: FinishReason | None = None) -> bytes:
        choice = Choice(delta=said, finish_reason=reason)
        return frame(to_json(_completion(segment, choice, chunk=True), exclude_none=True))

    def ending(*, text_was_sent: bool) -> bytes:
        reason, calls = _finish_reason(segment), _calls(segment, chunk=True)
        text = None if text_was_sent or calls else final_text(segment.run)
        usage = frame(to_json(_completion(segment, chunk=True, counted=True), exclude_none=True)) if counted else b""
        return chunk(AssistantMessage(content=text, tool_calls=calls), reason) + usage + frame(b"[DONE]")

    async def frames() -> AsyncGenerator[bytes, None]:
        sent, gap, over = False, "", False
        try:
            yield chunk(AssistantMessage(role="assistant", content=""))
            async with aclosing(segment.follow()) as looks:
                async for look in looks:
                    yield b""
                    for update in look if segment.is_live else ():
                        if isinstance(update, updates.Piece) and update.block.kind == "text":
                            yield chunk(AssistantMessage(content=gap + update.text))
                            sent, gap = True, ""
                        elif isinstance(update, updates.StepStarted) and sent:
                            gap = "\n\n"
                        elif isinstance(update, updates.Retracted) and any(b.kind == "text" for b in update.blocks):
                            await cancel_run(call.runtime, call.scope, segment.id.run_id)  # text cannot be taken back
                            raise SkerryError("The model's answer broke off. Ask again.", code="stream_interrupted")
            over = True
            yield ending(text_was_sent=sent)
        except SkerryError as error:
            yield _error_frame(error)
        finally:
            await attempts.note_outcome(segment.id.run_id, answered=sent or over)  # no client retries once it has text

    return event_stream(frames(), _error_frame)


def _error_frame(error: SkerryError) -> bytes:
    return frame(OpenAiError.of(never_retried(error)).encode())
