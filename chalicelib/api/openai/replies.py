"""A run as a chat completion, whole or in chunks."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing

from chalice.app import Response
from pydantic_core import to_json

from chalicelib.api.call import Call
from chalicelib.api.openai.retries import Attempts, never_retried
from chalicelib.api.openai.shapes import (
    AssistantMessage,
    ChatCompletion,
    Choice,
    FinishReason,
    OpenAiError,
    TokenCounts,
)
from chalicelib.api.replies import Stream, event_stream, frame, json_reply
from chalicelib.api.run_replies import why_no_answer
from chalicelib.platform.errors import SkerryError
from chalicelib.runs.engine.ending import cancel_run, wait_for_ending
from chalicelib.runs.engine.events import StepRestarted, StreamingContent, ToolCallStarted, drain, follow_events
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import StoredRun

FINISH_REASONS: dict[str | None, FinishReason] = {
    "max_output_tokens": "length",
    "model_refusal": "content_filter",
}


def _finish_reason(run: StoredRun) -> FinishReason | None:
    return "stop" if run.status == "completed" else FINISH_REASONS.get(run.error_code)


def _completion(run: StoredRun, *choices: Choice, chunk: bool = False, counted: bool = False) -> ChatCompletion:
    used = run.usage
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


def _final_text(run: StoredRun) -> str:
    return run.content or "" if run.output is None else json.dumps(run.output, ensure_ascii=False)


async def _wait_while_client_does(call: Call, run_id: str) -> StoredRun:
    waiting = asyncio.create_task(wait_for_ending(call.scope, run_id, call.platform.pace.sync_seconds))
    tasks = [waiting, *([asyncio.create_task(call.exchange.disconnected())] if call.exchange else [])]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    if done != {waiting}:
        raise SkerryError("The client left before the answer.")
    return waiting.result()


async def whole_reply(call: Call, run_id: str, attempts: Attempts) -> Response:
    answered = False
    try:
        run = await _wait_while_client_does(call, run_id)
        answered = run.status != "running"
        if not (reason := _finish_reason(run)):
            raise why_no_answer(run)
    except SkerryError as error:
        raise never_retried(error) from error
    finally:
        if not answered:
            await attempts.note_unanswered(run_id)
    said = AssistantMessage(role="assistant", content=_final_text(run))
    return json_reply(_completion(run, Choice(message=said, finish_reason=reason), counted=True))


def chunked_reply(call: Call, run: StoredRun, attempts: Attempts, *, live: bool, counted: bool) -> Stream:
    """An answer that is not `live` comes in one piece at the end, because a repair may replace its first draft."""

    def chunk(said: AssistantMessage, reason: FinishReason | None = None) -> bytes:
        return frame(to_json(_completion(run, Choice(delta=said, finish_reason=reason), chunk=True), exclude_none=True))

    def ending(ended: StoredRun, *, text_was_sent: bool) -> bytes:
        if not (reason := _finish_reason(ended)):
            return _error(why_no_answer(ended))
        last = chunk(AssistantMessage(content=None if text_was_sent else _final_text(ended)), reason)
        usage = frame(to_json(_completion(ended, chunk=True, counted=True), exclude_none=True)) if counted else b""
        return last + usage + frame(b"[DONE]")

    async def frames() -> AsyncGenerator[bytes, None]:
        last_sent, gap, over = 0, "", False
        try:
            yield chunk(AssistantMessage(role="assistant", content=""))
            async with aclosing(follow_events(call.platform, run.run_id, 0)) as looks:
                async for events in looks:
                    yield b""
                    for event in (stored.parse() for stored in drain(events) if live):
                        if isinstance(event, StreamingContent):
                            yield chunk(AssistantMessage(content=gap + event.delta))
                            last_sent, gap = event.seq, ""
                        elif isinstance(event, ToolCallStarted) and last_sent:
                            gap = "\n\n"
                        elif isinstance(event, StepRestarted) and last_sent >= event.discard_from_seq:
                            await cancel_run(call.runtime, call.scope, run.run_id)  # this format cannot take text back
                            raise SkerryError("The model's answer broke off. Ask again.", code="stream_interrupted")
            over = True
            yield ending(await get_run(call.scope, run.run_id), text_was_sent=bool(last_sent))
        except SkerryError as error:
            yield _error(error)
        finally:
            if not (last_sent or over):  # no client retries once it has text
                await attempts.note_unanswered(run.run_id)

    return event_stream(frames())


def _error(error: SkerryError) -> bytes:
    return frame(OpenAiError.of(never_retried(error)).encode())
