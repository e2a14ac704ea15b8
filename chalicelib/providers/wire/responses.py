"""The Responses protocol, used with no state on the vendor's side: each request carries the whole history."""

from chalicelib.providers.accounts import Target
from chalicelib.providers.history import PDF_TYPE, ModelTurn, Turn, UserTurn
from chalicelib.providers.messages import Media, ModelRequest, Text, Thinking
from chalicelib.providers.names import digest
from chalicelib.providers.schemas import closed_schema
from chalicelib.providers.vendor import Vendor
from chalicelib.providers.wire.draft import Draft, Json, StreamError, Wire, count, data_url, without_none
from chalicelib.resources.usage import Usage

FEWEST_OUTPUT_TOKENS = 16


def body(target: Target, request: ModelRequest, turns: list[Turn]) -> Json:
    vendor = target.vendor
    items: list[Json] = []
    for turn in turns:
        if isinstance(turn, UserTurn):
            items.append({"type": "message", "role": "user", "content": [_user_part(part) for part in turn.parts]})
        else:
            items += _model_items(turn, vendor)
    # Unless told otherwise, OpenAI makes a tool strict, and then every parameter is required.
    tools = [
        {"type": "function", "name": name, "description": description, "parameters": schema, "strict": False}
        for name, description, schema in request.tools
    ]
    limit = request.max_output_tokens or vendor.default_max_tokens
    return without_none(
        model=target.model_id,
        instructions=request.system or None,
        input=items,
        stream=True,
        store=False,
        tools=tools or None,
        temperature=request.temperature if vendor.temperature else None,
        max_output_tokens=limit and max(limit, FEWEST_OUTPUT_TOKENS),
        reasoning=_reasoning(request, vendor),
        include=["reasoning.encrypted_content"] if vendor.signs_thinking else None,
        prompt_cache_key=_cache_key(request, turns) if vendor.caching == "key" else None,
        **_output_format(request, vendor),
    )


def _user_part(part: Text | Media) -> Json:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    if part.content_type == PDF_TYPE:
        return {"type": "input_file", "filename": part.file_name, "file_data": data_url(part)}
    return {"type": "input_image", "image_url": data_url(part)}


def _model_items(turn: ModelTurn, vendor: Vendor) -> list[Json]:
    items: list[Json] = []
    outputs: list[Json] = []
    for part in turn.parts:
        if isinstance(part, Text):
            items.append({"type": "message", "role": "assistant", "content": part.text})
        elif isinstance(part, Thinking):
            if part.signature and isinstance(part.signature.data, dict):
                items.append(part.signature.data)
        else:
            call = without_none(call_id=part.id, thought_signature=part.signature and part.signature.data)
            items.append({"type": "function_call", "name": part.name, "arguments": part.arguments, **call})
            # Perplexity needs the name and the signature on the result too, for the Gemini models behind it.
            named = {"name": part.name} if vendor.signs_calls else {}
            output = turn.results[len(outputs)].content
            outputs.append({"type": "function_call_output", "output": output, **call, **named})
    while items[-1]["type"] == "reasoning":  # OpenAI refuses reasoning that nothing follows
        items.pop()
    return items + outputs


def _reasoning(request: ModelRequest, vendor: Vendor) -> Json | None:
    if not request.reasoning or not vendor.reasoning:
        return None
    if not vendor.signs_thinking:  # Perplexity has no summaries, and no effort below minimal
        return {"effort": "minimal" if request.reasoning == "none" else request.reasoning}
    return without_none(effort=request.reasoning, summary=None if request.reasoning == "none" else "auto")


def _cache_key(request: ModelRequest, turns: list[Turn]) -> str:
    """The same for every call of a conversation, which steers them to the machine that holds its cache."""
    opening = next((part.text for part in turns[0].parts if isinstance(part, Text)), "")
    return digest(request.system[:4000] + opening[:1000], 32)


def _output_format(request: ModelRequest, vendor: Vendor) -> Json:
    closed = request.output_schema and closed_schema(request.output_schema, all_required=True)
    if not closed:
        return {}
    schema = {"name": "output", "schema": closed, "strict": True}
    if vendor.output_schemas == "response_format":
        return {"response_format": {"type": "json_schema", "json_schema": schema}}
    return {"text": {"format": {"type": "json_schema", **schema}}}


class ResponsesReader:
    """Items stream one after another, so the number of finished items tells which one a delta belongs to."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._finished = 0
        self._refused = False

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._draft.write(("text", self._finished), "text", event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._draft.write(("thinking", self._finished), "thinking", event["delta"])
            case "response.reasoning_summary_part.added" if event.get("summary_index"):
                self._draft.write(("thinking", self._finished), "thinking", "\n\n")
            case "response.output_item.done":
                self._read_item(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed" as kind:
                self._finish({"status": kind.removeprefix("response.")} | (event.get("response") or {}))
            case kind if kind == "error" or event.get("error"):
                raise StreamError(event.get("error") or event)

    def _read_item(self, item: Json) -> None:
        draft, number = self._draft, self._finished
        if item["type"] == "function_call":
            draft.write(number, "call", item.get("arguments") or "")
            call = draft.blocks[number]
            call.id, call.name, call.signature = item.get("call_id") or "", item["name"], item.get("thought_signature")
        elif item["type"] == "reasoning" and item.get("encrypted_content"):
            echo = without_none(type="reasoning", id=item.get("id"), encrypted_content=item["encrypted_content"])
            draft.block(("thinking", number), "thinking").signature = echo | {"summary": item.get("summary") or []}
        elif item["type"] == "message":
            content = item.get("content") or ()
            self._refused |= any(part["type"] == "refusal" for part in content)
            if not any(block.kind == "text" for block in draft.blocks.values()):
                text = "".join(part.get("text") or part.get("refusal") or "" for part in content)
                draft.write(("text", number), "text", text)
        self._finished += 1

    def _finish(self, response: Json) -> None:
        if response.get("error") or response["status"] not in ("completed", "incomplete", "requires_action"):
            raise StreamError(response.get("error") or f"The reply ended with the status {response['status']}.")
        if not self._finished:
            for item in response.get("output") or ():
                self._read_item(item)
        usage = response.get("usage") or {}
        self._draft.usage = Usage(
            input_tokens=count(usage, "input_tokens"),
            output_tokens=count(usage, "output_tokens"),
            cache_read_tokens=count(usage.get("input_tokens_details"), "cached_tokens"),
            cache_write_tokens=count(usage.get("input_tokens_details"), "cache_write_tokens"),
        )
        if self._refused or (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            self._draft.stop = "refusal"
        else:
            self._draft.stop = "length" if response["status"] == "incomplete" else "end"


WIRE = Wire("/responses", body, lambda draft: ResponsesReader(draft).read)
