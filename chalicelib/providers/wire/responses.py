"""The Responses protocol, through OpenAI's SDK. The vendor keeps no state: each request carries the whole history."""

from collections.abc import AsyncGenerator
from typing import Any, cast

import httpx2
from openai import APIError, AsyncOpenAI, AsyncStream, Stream, omit
from openai.types import responses as types
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from openai.types.responses.response_input_param import FunctionCallOutput
from openai.types.shared_params import Reasoning
from pydantic_core import to_json

from chalicelib.providers.accounts import Target
from chalicelib.providers.history import PDF_TYPE, ModelTurn, Turn, UserTurn
from chalicelib.providers.messages import Delta, Media, ModelRequest, Phase, Text, Thinking
from chalicelib.providers.names import digest
from chalicelib.providers.schemas import closed_schema
from chalicelib.providers.transport.http import Http
from chalicelib.providers.transport.sdk import http_client_for, open_stream, unwrapped_failures
from chalicelib.providers.vendor import Vendor
from chalicelib.providers.wire.draft import Draft, Json, StreamError, count, data_url, without_none
from chalicelib.resources.usage import Usage

FEWEST_OUTPUT_TOKENS = 16
_SEARCH: types.WebSearchToolParam = {"type": "web_search"}


class _Params(ResponseCreateParamsStreaming, total=False):
    response_format: Json
    """Perplexity takes this in place of `text`."""


class _Call(types.ResponseFunctionToolCallParam, total=False):
    thought_signature: object
    """Perplexity needs this on a call and on its result, for the Gemini models behind it."""


class _CallOutput(FunctionCallOutput, total=False):
    thought_signature: object


class ResponsesClient:
    def __init__(self, http: Http) -> None:
        account = http.account
        self._sdk = sdk = AsyncOpenAI(
            api_key=account.key, base_url=account.api_url, http_client=http_client_for(http), max_retries=0
        )
        # No argument stops the SDK from filling these from OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and the like.
        sdk.organization = sdk.project = sdk.admin_api_key = None
        sdk._custom_headers = cast(Any, dict.fromkeys(sdk.platform_headers(), omit))
        self._embeddings = sdk.embeddings.with_raw_response
        _build_validators(sdk)

    async def stream(
        self, target: Target, request: ModelRequest, turns: list[Turn], draft: Draft
    ) -> AsyncGenerator[list[Delta], None]:
        params = _params(target, request, turns)
        reader = _Reader(draft, params.get("max_output_tokens"))
        # `responses.create` sends the same, after a slow walk of the whole history against its types.
        call = self._sdk.post(
            "/responses",
            content=to_json(params),
            cast_to=types.Response,
            stream=True,
            stream_cls=AsyncStream[types.ResponseStreamEvent],
        )
        try:
            async with open_stream(target.account, call) as events:
                async for event in events:
                    reader.read(event)
                    yield draft.take_deltas()
        except APIError as error:  # an error event: the transport has already raised for a bad status
            raise StreamError(error.body) from None

    async def embed(self, model_id: str, texts: list[str]) -> bytes:
        with unwrapped_failures():
            return (await self._embeddings.create(model=model_id, input=texts, encoding_format="float")).content


def _build_validators(sdk: AsyncOpenAI) -> None:
    """The SDK builds them at its first event, which would otherwise hold up the event loop for a tenth of a second."""
    event = b'data: {"type": "response.completed", "response": {}}\n\n'
    response = httpx2.Response(200, content=event, request=httpx2.Request("POST", "/"))
    list(Stream(cast_to=cast(Any, types.ResponseStreamEvent), response=response, client=cast(Any, sdk)))


def _params(target: Target, request: ModelRequest, turns: list[Turn]) -> _Params:
    vendor = target.vendor
    items: types.ResponseInputParam = []
    for turn in turns:
        if isinstance(turn, UserTurn):
            content = [_user_part(part) for part in turn.parts]
            items.append(types.EasyInputMessageParam(type="message", role="user", content=content))
        else:
            items += _model_items(turn, vendor)

    params = _Params(model=target.model_id, input=items, stream=True, store=False)
    if request.system:
        params["instructions"] = request.system
    if request.tools:
        # Unless told otherwise, OpenAI makes a tool strict, and then every parameter is required.
        params["tools"] = [
            types.FunctionToolParam(type="function", name=name, description=about, parameters={**schema}, strict=False)
            for name, about, schema in request.tools
        ]
    if vendor.searches and all(tool.name != _SEARCH["type"] for tool in request.tools):
        params["tools"] = [*params.get("tools", ()), _SEARCH]
    if request.temperature is not None and vendor.temperature:
        params["temperature"] = request.temperature
    if limit := vendor.output_limit(request):
        params["max_output_tokens"] = max(limit, FEWEST_OUTPUT_TOKENS)
    if reasoning := _reasoning(request, vendor):
        params["reasoning"] = reasoning
    if vendor.signs_thinking:
        params["include"] = ["reasoning.encrypted_content"]
    if vendor.caching == "key":
        params["prompt_cache_key"] = _cache_key(request, turns)
    if request.output_schema and (closed := closed_schema(request.output_schema, all_required=True)):
        if vendor.output_schemas == "response_format":
            schema = {"name": "output", "schema": closed, "strict": True}
            params["response_format"] = {"type": "json_schema", "json_schema": schema}
        else:
            params["text"] = {"format": {"type": "json_schema", "name": "output", "schema": {**closed}, "strict": True}}
    return params


def _user_part(part: Text | Media) -> types.ResponseInputContentParam:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    if part.content_type == PDF_TYPE:
        return {"type": "input_file", "filename": part.file_name, "file_data": data_url(part)}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}


def _model_items(turn: ModelTurn, vendor: Vendor) -> types.ResponseInputParam:
    items: types.ResponseInputParam = []
    outputs: types.ResponseInputParam = []
    for part in turn.parts:
        if isinstance(part, Text):
            items.append(_assistant_item(part.text, part.phase if vendor.signs_thinking else None))
        elif isinstance(part, Thinking):
            if part.signature and isinstance(part.signature.data, dict):
                items.append(cast(types.ResponseReasoningItemParam, part.signature.data))
        else:
            call = _Call(type="function_call", call_id=part.id, name=part.name, arguments=part.arguments)
            output = _CallOutput(
                type="function_call_output", call_id=part.id, output=turn.results[len(outputs)].content
            )
            if part.signature:
                call["thought_signature"] = output["thought_signature"] = part.signature.data
            if vendor.signs_calls:
                output["name"] = part.name
            items.append(call)
            outputs.append(output)
    while items[-1]["type"] == "reasoning":  # OpenAI refuses reasoning that nothing follows
        items.pop()
    return items + outputs


def _assistant_item(text: str, phase: Phase | None) -> types.EasyInputMessageParam:
    item = types.EasyInputMessageParam(type="message", role="assistant", content=text)
    if phase:
        item["phase"] = phase
    return item


def _reasoning(request: ModelRequest, vendor: Vendor) -> Reasoning | None:
    if not request.reasoning or not vendor.reasoning:
        return None
    if not vendor.signs_thinking:  # Perplexity has no summaries, and no effort below minimal
        return {"effort": "minimal" if request.reasoning == "none" else request.reasoning}
    return {"effort": "none"} if request.reasoning == "none" else {"effort": request.reasoning, "summary": "auto"}


def _cache_key(request: ModelRequest, turns: list[Turn]) -> str:
    """The same for every call of a conversation, which steers them to the machine that holds its cache."""
    opening = next((part.text for part in turns[0].parts if isinstance(part, Text)), "")
    return digest(request.system[:4000] + opening[:1000], 32)


class _Reader:
    """Items stream one after another, so the number of finished items tells which one a delta belongs to.

    Commentary is no part of the answer, so it is kept as thinking, with the item to send back as its signature.

    The SDK does not insist on its types: a field that a server left out is None, whatever its annotation.
    """

    def __init__(self, draft: Draft, max_output_tokens: int | None) -> None:
        self._draft, self._max_output_tokens = draft, max_output_tokens
        self._finished = 0
        self._refused = self._has_streamed = False
        self._commentary: set[int] = set()

    def read(self, event: types.ResponseStreamEvent) -> None:
        match event.type:
            case "response.output_item.added" if getattr(event.item, "phase", None) == "commentary":
                self._commentary.add(self._finished)
            case "response.output_text.delta" | "response.refusal.delta":
                self._has_streamed = True
                self._write_words(event.delta)
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._draft.write(("thinking", self._finished), "thinking", event.delta)
            case "response.reasoning_summary_part.added" if event.summary_index:
                self._draft.write(("thinking", self._finished), "thinking", "\n\n")
            case "response.output_item.done":
                self._read_item(event.item)
            case "response.completed" | "response.incomplete" | "response.failed":
                self._finish(event.response or types.Response.construct(), event.type.removeprefix("response."))
            case "error":
                raise StreamError(event.to_dict(warnings=False))

    def _read_item(self, item: types.ResponseOutputItem) -> None:
        draft, number = self._draft, self._finished
        if item.type == "function_call":
            draft.write(number, "call", item.arguments or "")
            call = draft.blocks[number]
            call.id, call.name, call.signature = item.call_id or "", item.name, getattr(item, "thought_signature", None)
        elif item.type == "reasoning" and item.encrypted_content:
            summary = [{"type": part.type, "text": part.text} for part in item.summary or ()]
            echo = without_none(type=item.type, id=item.id, encrypted_content=item.encrypted_content, summary=summary)
            draft.block(("thinking", number), "thinking").signature = echo
        elif item.type == "message":
            self._read_message(item)
        self._finished += 1

    def _write_words(self, text: str) -> None:
        self._draft.write(("text", self._finished), "thinking" if self._finished in self._commentary else "text", text)

    def _read_message(self, item: types.ResponseOutputMessage) -> None:
        draft, key, content = self._draft, ("text", self._finished), item.content or ()
        self._refused |= any(part.type == "refusal" for part in content)
        if item.phase == "commentary" and self._finished not in self._commentary:
            self._commentary.add(self._finished)
            if key in draft.blocks:
                self._write_words(draft.take_back(key))
        if not self._has_streamed:
            texts = (part.refusal if part.type == "refusal" else part.text for part in content)
            self._write_words("".join(filter(None, texts)))
        if (block := draft.blocks.get(key)) and block.kind == "thinking":
            block.signature = cast(Json, _assistant_item(draft.text_of(key), "commentary"))
        elif block and item.phase == "final_answer":
            block.phase = item.phase

    def _answer_with_commentary(self) -> None:
        """A reply that has nothing else ends its turn with its last commentary, which is then the answer."""
        draft = self._draft
        if self._commentary and all(block.kind == "thinking" for block in draft.blocks.values()):
            key = ("text", max(self._commentary))
            draft.write(key, "text", draft.take_back(key))
            draft.blocks[key].phase = "commentary"

    def _finish(self, response: types.Response, status_of_event: str) -> None:
        status = response.status or status_of_event
        if response.error:
            raise StreamError(response.to_dict(warnings=False)["error"])
        if status not in ("completed", "incomplete", "requires_action"):
            raise StreamError(f"The reply ended with the status {status}.")
        if not self._finished:
            for item in response.output or ():
                self._read_item(item)
        self._answer_with_commentary()
        details = response.usage and response.usage.input_tokens_details
        self._draft.usage = usage = Usage(
            input_tokens=count(response.usage, "input_tokens"),
            output_tokens=count(response.usage, "output_tokens"),
            cache_read_tokens=count(details, "cached_tokens"),
            cache_write_tokens=count(details, "cache_write_tokens"),
        )
        if self._refused or (response.incomplete_details and response.incomplete_details.reason == "content_filter"):
            self._draft.stop = "refusal"
        else:
            # llama.cpp calls a reply completed that it cut off at the limit.
            at_limit = status == "incomplete" or usage.output_tokens == self._max_output_tokens
            self._draft.stop = "length" if at_limit else "end"
