"""The Chat Completions protocol, with the liberties that OpenAI-compatible servers take in it."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import cast

from pydantic import JsonValue

from chalicelib.providers.accounts import Target
from chalicelib.providers.errors import not_a_stream
from chalicelib.providers.history import PDF_TYPE, ModelTurn, Turn, UserTurn
from chalicelib.providers.messages import Delta, Media, ModelRequest, Text, Thinking, ToolCall
from chalicelib.providers.schemas import closed_schema
from chalicelib.providers.transport.http import EVENT_STREAM, Http
from chalicelib.providers.vendor import Vendor
from chalicelib.providers.wire.draft import Block, Draft, Json, Stop, StreamError, count, data_url, without_none
from chalicelib.providers.wire.markup import Markup
from chalicelib.resources.usage import Usage

# Gemini 3 refuses an unsigned call. This is Google's stand-in for the signature of a call that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_STOPS: dict[str, Stop] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    **dict.fromkeys(("content_filter", "refusal"), "refusal"),
    **dict.fromkeys(("safety", "recitation", "prohibited_content", "blocklist", "spii"), "refusal"),  # Gemini's
}
# OpenRouter, vLLM, DeepSeek and Gemini each have a finish reason that means a failure.
_FAILURES = ("error", "abort", "insufficient_system_resource", "malformed_function_call")
_decode = json.JSONDecoder().decode


class ChatClient:
    """Uses no SDK. These servers bend OpenAI's types, and the built-in model should not wait for a large import."""

    def __init__(self, http: Http) -> None:
        self._http = http
        self._starts_thinking: dict[tuple[str, str | None], bool] = {}
        """What each model's replies have shown of its chat template, which may depend on the effort."""

    async def stream(
        self, target: Target, request: ModelRequest, turns: list[Turn], draft: Draft
    ) -> AsyncGenerator[list[Delta], None]:
        response = await self._http.call("/chat/completions", _body(target, request, turns))
        if response.content_type != EVENT_STREAM:
            raise not_a_stream(target.account, await self._http.read(response))
        template = target.model_id, request.reasoning
        known = self._starts_thinking.get(template, target.vendor.starts_thinking)
        starts_thinking = request.hides_thinking if known is None else known
        markup = Markup(draft, request, starts_thinking=starts_thinking, fences_calls=target.vendor.fences_calls)
        reader = _Reader(draft, markup)
        async with response, aclosing(self._http.events(response)) as events:
            async for event in events:
                chunk = _decode(event.data)
                if isinstance(chunk, list):  # Google wraps an error in an array
                    raise StreamError(chunk[0]["error"])
                reader.read(chunk)
                if markup.started_thinking is not None:
                    self._starts_thinking[template] = markup.started_thinking
                yield draft.take_deltas()

    async def embed(self, model_id: str, texts: list[str]) -> bytes:
        return await self._http.read(await self._http.call("/embeddings", {"model": model_id, "input": texts}))


def _body(target: Target, request: ModelRequest, turns: list[Turn]) -> Json:
    vendor = target.vendor
    messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    for turn in turns:
        if isinstance(turn, UserTurn):
            messages.append({"role": "user", "content": _user_content(turn)})
        else:
            messages.append(_assistant_message(turn, vendor))
            for result in turn.results:
                messages.append({"role": "tool", "tool_call_id": result.call_id, "content": result.content})
    if vendor.caching == "marks":
        _mark_for_cache(messages[-1])
        if request.system:
            _mark_for_cache(messages[0])

    tools = [
        {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
        for name, description, schema in request.tools
    ]
    effort = "none" if tools and not vendor.reasons_with_tools else request.reasoning
    return without_none(
        model=target.model_id,
        messages=messages,
        stream=True,
        stream_options={"include_usage": True},
        tools=tools or None,
        temperature=request.temperature if vendor.temperature else None,
        reasoning_effort=effort if vendor.reasoning == "effort" else None,
        reasoning={"effort": effort} if effort and vendor.reasoning == "object" else None,
        response_format=_response_format(request, vendor),
        **{vendor.max_tokens_field: vendor.output_limit(request)},
    )


def _user_content(turn: UserTurn) -> str | list[Json]:
    texts = [part.text for part in turn.parts if isinstance(part, Text)]
    return "\n\n".join(texts) if len(texts) == len(turn.parts) else [_user_part(part) for part in turn.parts]


def _user_part(part: Text | Media) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    if part.content_type == PDF_TYPE:
        return {"type": "file", "file": {"filename": part.file_name, "file_data": data_url(part)}}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}


def _assistant_message(turn: ModelTurn, vendor: Vendor) -> Json:
    message: Json = {"role": "assistant"}
    text, calls = "", []
    for part in turn.parts:
        if isinstance(part, Text):
            text += part.text
        elif isinstance(part, ToolCall):
            function = {"name": part.name, "arguments": part.arguments}
            signature = part.signature.data if part.signature else None
            calls.append(without_none(id=part.id, type="function", function=function, extra_content=signature))
        elif isinstance(part, Thinking) and part.signature:
            if isinstance(part.signature.data, list):
                message["reasoning_details"] = part.signature.data
            elif turn.results:
                message["reasoning_content"] = part.text
    message["content"] = text or None
    if calls:
        message["tool_calls"] = calls
        if vendor.signs_calls:
            calls[0].setdefault("extra_content", _UNSIGNED)
    return message


def _mark_for_cache(message: Json) -> None:
    """OpenRouter takes Anthropic's mark only on a text part."""
    if isinstance(message["content"], str):
        message["content"] = [{"type": "text", "text": message["content"]}]
    if texts := [part for part in message["content"] if part["type"] == "text"]:
        texts[-1]["cache_control"] = {"type": "ephemeral"}


def _response_format(request: ModelRequest, vendor: Vendor) -> Json | None:
    schema = request.output_schema
    if schema is None or vendor.output_schemas is None or (vendor.output_schemas == "grammar" and request.tools):
        return None
    if vendor.output_schemas == "grammar":
        return {"type": "json_schema", "json_schema": {"name": "output", "schema": schema}}
    if closed := closed_schema(schema, all_required=True):
        return {"type": "json_schema", "json_schema": {"name": "output", "schema": closed, "strict": True}}
    return None


def _is_another(call: Json, call_id: str, current: Block) -> bool:
    """Whether a piece that has a name starts the next call. Some servers repeat the name on every piece."""
    if call_id:
        return call_id != current.id
    if call.get("index") is None or not call["function"]["name"].startswith(current.name):
        return True
    return _is_whole(call["function"].get("arguments")) and len(current.pieces) == 1 and _is_whole(current.pieces[0])


def _is_whole(arguments: object) -> bool:
    try:
        return isinstance(_decode(arguments) if isinstance(arguments, str) else arguments, dict)
    except ValueError:
        return False


class _Reader:
    def __init__(self, draft: Draft, markup: Markup) -> None:
        self._draft, self._markup = draft, markup
        self._call_at: dict[int | None, int] = {}
        self._calls = 0
        self._details: list[Json] = []
        self._refused = False

    def read(self, chunk: Json) -> None:
        if chunk.get("error"):
            raise StreamError(chunk["error"])
        if choices := chunk.get("choices"):
            if delta := choices[0].get("delta"):
                self._read_delta(delta)
            if reason := choices[0].get("finish_reason"):
                self._finish(reason.lower(), choices[0].get("error"))
        if usage := chunk.get("usage"):
            prompt, details = count(usage, "prompt_tokens"), usage.get("prompt_tokens_details")
            self._draft.usage = Usage(
                input_tokens=prompt,
                # Gemini counts thinking in the total alone.
                output_tokens=max(count(usage, "completion_tokens"), count(usage, "total_tokens") - prompt),
                cache_read_tokens=count(details, "cached_tokens"),
                cache_write_tokens=count(details, "cache_write_tokens"),
            )

    def _read_delta(self, delta: Json) -> None:
        draft = self._draft
        # Some servers send the same thinking under two names.
        if thinking := delta.get("reasoning_content") or delta.get("reasoning") or delta.get("reasoning_text"):
            draft.write("thinking", "thinking", thinking)
            if delta.get("reasoning_content") and not self._details:
                # DeepSeek and Kimi want this field back beside their tool calls.
                draft.blocks["thinking"].signature = "reasoning_content"
        for detail in delta.get("reasoning_details") or ():
            draft.charge(0 if thinking else len(detail.get("text") or detail.get("summary") or ""))
            self._read_detail(detail)
        if content := delta.get("content"):
            if isinstance(content, list):
                self._read_parts(content)
            else:
                self._markup.write(content)
        if refusal := delta.get("refusal"):
            draft.write("text", "text", refusal)
            self._refused = True
        for call in delta.get("tool_calls") or ():
            self._read_call(call)

    def _read_parts(self, parts: list[Json]) -> None:
        """Mistral's reasoning models send content as parts, and a thinking part holds parts of its own."""
        for part in parts:
            if part["type"] == "text":
                self._markup.write(part["text"])
            elif part["type"] == "thinking":
                thought = part["thinking"]
                text = thought if isinstance(thought, str) else "".join(inner.get("text", "") for inner in thought)
                self._draft.write("thinking", "thinking", text)

    def _read_detail(self, detail: Json) -> None:
        """OpenRouter streams an entry in pieces, and the signature is for the whole."""
        last = self._details[-1] if self._details else {}
        self._draft.charge(len(detail.get("data") or ""))
        name = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail["type"])
        if name and not last.get("signature") and all(last.get(key) == detail.get(key) for key in ("type", "index")):
            text = (last.get(name) or "") + (detail.get(name) or "")
            last |= {key: value for key, value in detail.items() if value} | {name: text}
        else:
            self._details.append(detail)
        self._draft.block("thinking", "thinking").signature = cast(JsonValue, self._details)

    def _read_call(self, call: Json) -> None:
        """Gemini gives no index, and some servers give 0 to every call: there a new name and id start the next."""
        function, index = call.get("function") or {}, call.get("index")
        # vLLM leaves gpt-oss's next token on a name, as in weather<|channel|>commentary.
        name, call_id = (function.get("name") or "").partition("<|")[0], str(call.get("id") or "")
        number = self._calls if index is None else self._call_at.get(index)
        current = self._draft.blocks.get(number)
        if current is None or (name and current.name and _is_another(call, call_id, current)):
            self._calls = self._call_at[index] = number = self._calls + 1
        block = self._draft.block(number, "call")
        block.id, block.name = block.id or call_id, block.name or name
        if arguments := function.get("arguments"):
            self._draft.write(number, "call", arguments if isinstance(arguments, str) else json.dumps(arguments))
        block.signature = call.get("extra_content") or block.signature

    def _finish(self, reason: str, error: object) -> None:
        if error or any(failure in reason for failure in _FAILURES):
            raise StreamError(error or f"The reply ended with the reason {reason}.")
        if self._draft.stop in (None, "end"):  # a proxy may add a finish of its own, which mends no cut
            self._draft.stop = "refusal" if self._refused else _STOPS.get(reason.partition(":")[0], "end")
        self._markup.finish()
