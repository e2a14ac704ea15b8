"""Anthropic's Messages protocol."""

import json

from chalicelib.providers.accounts import Target
from chalicelib.providers.history import PDF_TYPE, ModelTurn, Turn, UserTurn
from chalicelib.providers.messages import Media, ModelRequest, Text, Thinking, ToolCall, ToolResult
from chalicelib.providers.schemas import closed_schema
from chalicelib.providers.wire.draft import Draft, Json, Stop, StreamError, Wire, count, in_base64, without_none
from chalicelib.resources.usage import Usage

BUDGETS = {"low": 2048, "medium": 8192, "high": 16_384}
_CACHED = {"cache_control": {"type": "ephemeral"}}
_STOPS: dict[str, Stop] = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "refusal"}


def body(target: Target, request: ModelRequest, turns: list[Turn]) -> Json:
    vendor = target.vendor
    messages = _messages(turns)
    system: list[Json] = [{"type": "text", "text": request.system}] if request.system else []
    if vendor.caching == "marks":
        # One mark for what all of an agent's threads share (the tools come before it), and one for this thread.
        for block in (*system, messages[-1]["content"][-1]):
            block |= _CACHED

    max_tokens = request.max_output_tokens or vendor.default_max_tokens or 0
    thinking: Json | None = None
    effort = None
    if request.reasoning == "none":
        thinking = {"type": "disabled"}
    elif request.reasoning and vendor.reasoning == "adaptive":
        thinking, effort = {"type": "adaptive", "display": "summarized"}, request.reasoning
    elif request.reasoning and vendor.reasoning == "budget" and _may_think(turns):
        # The budget is spent out of max_tokens, and must be below it.
        thinking = {"type": "enabled", "budget_tokens": BUDGETS[request.reasoning]}
        max_tokens += BUDGETS[request.reasoning]
    thinks = thinking is not None and request.reasoning != "none"

    schema = request.output_schema and closed_schema(request.output_schema, all_required=False)
    return without_none(
        model=target.model_id,
        system=system or None,
        messages=messages,
        stream=True,
        max_tokens=max_tokens,
        tools=[tool._asdict() for tool in request.tools] or None,
        # Other vendors go up to 2.
        temperature=request.temperature and min(request.temperature, 1) if vendor.temperature and not thinks else None,
        thinking=thinking,
        output_config=without_none(effort=effort, format={"type": "json_schema", "schema": schema} if schema else None)
        or None,
    )


def _messages(turns: list[Turn]) -> list[Json]:
    messages: list[Json] = []
    for turn in turns:
        blocks = [_block(part) for part in turn.parts]
        if isinstance(turn, ModelTurn):
            messages.append({"role": "assistant", "content": blocks})
            if turn.results:
                messages.append({"role": "user", "content": [_block(result) for result in turn.results]})
        elif messages and messages[-1]["role"] == "user":
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": "user", "content": blocks})
    return messages


def _block(part: Text | Media | Thinking | ToolCall | ToolResult) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    if isinstance(part, ToolCall):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": json.loads(part.arguments)}
    if isinstance(part, ToolResult):
        return {"type": "tool_result", "tool_use_id": part.call_id, "content": part.content, "is_error": part.is_error}
    if isinstance(part, Media):
        source = {"type": "base64", "media_type": part.content_type, "data": in_base64(part)}
        return {"type": "document" if part.content_type == PDF_TYPE else "image", "source": source}
    signature = part.signature.data if part.signature else None
    if isinstance(signature, dict):
        return signature
    return {"type": "thinking", "thinking": part.text, "signature": signature}


def _may_think(turns: list[Turn]) -> bool:
    """With a budget, a turn that began without thinking, as one begun by another model did, must end without it."""
    start = max(index for index, turn in enumerate(turns) if isinstance(turn, UserTurn)) + 1
    return start == len(turns) or isinstance(turns[start].parts[0], Thinking)


class MessagesReader:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._usage: Json = {}

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._read_delta(event["index"], event["delta"])
            case "content_block_start":
                self._start_block(event["index"], event["content_block"])
            case "message_start":
                self._usage = event["message"].get("usage") or {}
            case "message_delta":
                self._finish(event["delta"].get("stop_reason"), event.get("usage") or {})
            case "error":
                raise StreamError(event["error"])

    def _start_block(self, index: int, block: Json) -> None:
        match block["type"]:
            case "text":
                self._draft.write(index, "text", block.get("text") or "")
            case "thinking":
                self._draft.write(index, "thinking", block.get("thinking") or "")
                self._draft.blocks[index].signature = block.get("signature") or None
            case "redacted_thinking":
                self._draft.block(index, "thinking").signature = block
            case "tool_use":
                self._draft.write(index, "call", json.dumps(block["input"]) if block.get("input") else "")
                call = self._draft.blocks[index]
                call.id, call.name = block.get("id") or "", block["name"]

    def _read_delta(self, index: int, delta: Json) -> None:
        match delta["type"]:
            case "text_delta":
                self._draft.write(index, "text", delta["text"])
            case "thinking_delta":
                self._draft.write(index, "thinking", delta["thinking"])
            case "signature_delta":
                self._draft.block(index, "thinking").signature = delta["signature"] or None
            case "input_json_delta" if index in self._draft.blocks:
                self._draft.write(index, "call", delta["partial_json"])

    def _finish(self, reason: str | None, usage: Json) -> None:
        self._usage |= without_none(**usage)
        read, written = count(self._usage, "cache_read_input_tokens"), count(self._usage, "cache_creation_input_tokens")
        self._draft.usage = Usage(
            input_tokens=count(self._usage, "input_tokens") + read + written,
            output_tokens=count(self._usage, "output_tokens"),
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
        if reason and reason != "pause_turn":  # a paused turn is not a finished one
            self._draft.stop = _STOPS.get(reason, "end")


WIRE = Wire("/v1/messages", body, lambda draft: MessagesReader(draft).read)
