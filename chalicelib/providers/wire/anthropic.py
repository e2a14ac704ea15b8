"""Anthropic's Messages protocol, through its SDK."""

import json
from collections.abc import AsyncGenerator
from typing import Any, cast

from anthropic import APIStatusError, AsyncAnthropic, AsyncAnthropicBedrock, omit, types
from anthropic.types.message_create_params import MessageCreateParamsStreaming

from chalicelib.providers.accounts import Target
from chalicelib.providers.errors import DISCARDED, CallFailed
from chalicelib.providers.history import PDF_TYPE, ModelTurn, Turn, UserTurn
from chalicelib.providers.messages import Delta, Media, ModelRequest, Text, Thinking, ToolCall, ToolResult
from chalicelib.providers.schemas import closed_schema
from chalicelib.providers.transport.http import Http
from chalicelib.providers.transport.sdk import http_client_for, open_stream
from chalicelib.providers.wire.draft import Draft, Json, Stop, StreamError, count, in_base64
from chalicelib.resources.usage import Usage

LEAST_BUDGET = 1024
_STOPS: dict[str, Stop] = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "refusal"}
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class MessagesClient:
    """What Anthropic's own API and Bedrock share."""

    def __init__(self, sdk: AsyncAnthropic | AsyncAnthropicBedrock, headers: dict[str, Any], extra_body: Json) -> None:
        # No argument stops the SDK from filling this from ANTHROPIC_CUSTOM_HEADERS.
        sdk._custom_headers = cast(Any, dict.fromkeys(sdk.platform_headers(), omit) | headers)
        self._messages, self._extra_body = sdk.messages, extra_body

    async def stream(
        self, target: Target, request: ModelRequest, turns: list[Turn], draft: Draft
    ) -> AsyncGenerator[list[Delta], None]:
        params, reader, extra_body = _params(target, request, turns), _Reader(draft), self._extra_body
        thinks = "thinking" in params and params["thinking"]["type"] != "disabled"
        if request.temperature is not None and target.vendor.temperature and not thinks:
            extra_body = extra_body | {"temperature": min(request.temperature, 1)}  # other vendors go up to 2
        try:
            async with open_stream(target.account, self._messages.create(**params, extra_body=extra_body)) as events:
                async for event in events:
                    reader.read(event)
                    yield draft.take_deltas()
        except APIStatusError as error:  # an error event: the transport has already raised for a bad status
            raise StreamError(cast(Json, error.body)["error"]) from None


class AnthropicClient(MessagesClient):
    def __init__(self, http: Http) -> None:
        sdk = AsyncAnthropic(
            api_key=http.account.key,
            base_url=http.account.base_url.removesuffix(http.account.vendor.api_path),
            http_client=http_client_for(http),
            max_retries=0,
            open_telemetry=False,
        )
        super().__init__(sdk, {**http.account.api_headers, "Authorization": omit}, {})


def _params(target: Target, request: ModelRequest, turns: list[Turn]) -> MessageCreateParamsStreaming:
    vendor = target.vendor
    messages = _messages(turns)
    system = [types.TextBlockParam(type="text", text=request.system)] if request.system else []
    if vendor.caching == "marks":
        # One mark for what all of an agent's threads share (the tools come before it), and one for this thread.
        for block in (*system, cast(list[Any], messages[-1]["content"])[-1]):
            block["cache_control"] = types.CacheControlEphemeralParam(type="ephemeral")

    answer_tokens = request.max_output_tokens or vendor.default_max_tokens
    max_tokens = (vendor.output_limit(request) if vendor.reasoning == "adaptive" else answer_tokens) or 0
    params = MessageCreateParamsStreaming(model=target.model_id, messages=messages, max_tokens=max_tokens, stream=True)
    if system:
        params["system"] = system
    if request.tools:
        params["tools"] = [
            types.ToolParam(name=name, description=description, input_schema=dict(schema))
            for name, description, schema in request.tools
        ]
    budget = vendor.thinking_room(request)
    if request.reasoning == "none":
        params["thinking"] = {"type": "disabled"}
    elif request.reasoning and vendor.reasoning == "adaptive":
        params["thinking"] = {"type": "adaptive", "display": "summarized"}
        params["output_config"] = {"effort": request.reasoning}
    elif budget >= LEAST_BUDGET and vendor.reasoning == "budget" and _may_think(turns):
        # The budget is spent out of max_tokens, and must be below it.
        params["thinking"] = {"type": "enabled", "budget_tokens": budget}
        params["max_tokens"] += budget
    if request.output_schema and (schema := closed_schema(request.output_schema, all_required=False)):
        params.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": dict(schema)}
    return params


def _messages(turns: list[Turn]) -> list[types.MessageParam]:
    messages: list[types.MessageParam] = []
    # The results of a turn's calls and what the user says next are one message.
    waiting: list[types.TextBlockParam | types.ImageBlockParam | types.DocumentBlockParam | types.ToolResultBlockParam]
    waiting = []
    for turn in turns:
        if isinstance(turn, ModelTurn):
            messages.append({"role": "user", "content": waiting})
            messages.append({"role": "assistant", "content": [_model_block(part) for part in turn.parts]})
            waiting = [_result_block(result) for result in turn.results]
        else:
            waiting += [_user_block(part) for part in turn.parts]
    messages.append({"role": "user", "content": waiting})
    return messages


def _user_block(part: Text | Media) -> types.TextBlockParam | types.ImageBlockParam | types.DocumentBlockParam:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    data = in_base64(part)
    if part.content_type == PDF_TYPE:
        return {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}}
    return {"type": "image", "source": {"type": "base64", "media_type": cast(Any, part.content_type), "data": data}}


def _result_block(result: ToolResult) -> types.ToolResultBlockParam:
    return {
        "type": "tool_result",
        "tool_use_id": result.call_id,
        "content": result.content,
        "is_error": result.is_error,
    }


def _model_block(
    part: Text | Thinking | ToolCall,
) -> types.TextBlockParam | types.ToolUseBlockParam | types.ThinkingBlockParam | types.RedactedThinkingBlockParam:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    if isinstance(part, ToolCall):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": json.loads(part.arguments)}
    signature = part.signature.data if part.signature else None
    if isinstance(signature, dict):
        return cast(types.RedactedThinkingBlockParam, signature)
    return {"type": "thinking", "thinking": part.text, "signature": str(signature)}


def _may_think(turns: list[Turn]) -> bool:
    """With a budget, a turn that began without thinking, as one begun by another model did, must end without it."""
    start = max(index for index, turn in enumerate(turns) if isinstance(turn, UserTurn)) + 1
    return start == len(turns) or isinstance(turns[start].parts[0], Thinking)


class _Reader:
    """The SDK does not insist on its types: a field that a server left out is None, whatever its annotation."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._usage: Json = {}

    def read(self, event: types.RawMessageStreamEvent) -> None:
        match event.type:
            case "content_block_delta":
                self._read_delta(event.index, event.delta)
            case "content_block_start":
                self._start_block(event.index, event.content_block)
            case "message_start":
                self._count(event.message.usage)
            case "message_delta":
                self._count(event.usage)
                self._finish(event.delta.stop_reason)
            case _ if getattr(event, "error", None):  # the SDK raises only for an event that is named `error`
                raise StreamError(event.to_dict(warnings=False)["error"])

    def _start_block(self, index: int, block: types.ContentBlock) -> None:
        match block.type:
            case "text":
                self._draft.write(index, "text", block.text or "")
            case "thinking":
                self._draft.write(index, "thinking", block.thinking or "")
                self._draft.blocks[index].signature = block.signature or None
            case "redacted_thinking":
                self._draft.block(index, "thinking").signature = {"type": block.type, "data": block.data}
            case "tool_use":
                self._draft.write(index, "call", json.dumps(block.input) if block.input else "")
                call = self._draft.blocks[index]
                call.id, call.name = block.id or "", block.name

    def _read_delta(self, index: int, delta: types.RawContentBlockDelta) -> None:
        match delta.type:
            case "text_delta":
                self._draft.write(index, "text", delta.text)
            case "thinking_delta":
                self._draft.write(index, "thinking", delta.thinking)
            case "signature_delta":
                self._draft.block(index, "thinking").signature = delta.signature or None
            case "input_json_delta" if index in self._draft.blocks:
                self._draft.write(index, "call", delta.partial_json)

    def _count(self, usage: types.Usage | types.MessageDeltaUsage) -> None:
        self._usage |= {name: tokens for name in _COUNTS if (tokens := getattr(usage, name, None)) is not None}

    def _finish(self, reason: types.StopReason | None) -> None:
        if reason == "schema_enforcement_failed":
            raise CallFailed("Claude's reply did not fit its schema, so it was discarded. Try again.", code=DISCARDED)
        uncached, output, read, written = (count(self._usage, name) for name in _COUNTS)
        self._draft.usage = Usage(
            input_tokens=uncached + read + written,
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
        if reason and reason != "pause_turn":  # a paused turn is not a finished one
            self._draft.stop = _STOPS.get(reason, "end")
