"""Chat Completions: the request."""

from chalicelib.providers.accounts import Target
from chalicelib.providers.history import PDF_TYPE, ModelTurn, Turn, UserTurn
from chalicelib.providers.messages import Media, ModelRequest, Text, Thinking, ToolCall
from chalicelib.providers.schemas import closed_schema
from chalicelib.providers.vendor import Vendor
from chalicelib.providers.wire.chat_stream import ChatReader
from chalicelib.providers.wire.protocol import Json, Wire, data_url, present

# Gemini 3 refuses an unsigned call. This is Google's stand-in for the signature of a call that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def body(target: Target, request: ModelRequest, turns: list[Turn]) -> Json:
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
    return present(
        model=target.model_id,
        messages=messages,
        stream=True,
        stream_options={"include_usage": True},
        tools=tools or None,
        temperature=request.temperature if vendor.temperature else None,
        reasoning_effort=effort if vendor.reasoning == "effort" else None,
        reasoning={"effort": effort} if effort and vendor.reasoning == "object" else None,
        response_format=_response_format(request, vendor),
        **{vendor.max_tokens_field: request.max_output_tokens or vendor.default_max_tokens},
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
            calls.append(present(id=part.id, type="function", function=function, extra_content=signature))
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


WIRE = Wire("/chat/completions", body, lambda draft: ChatReader(draft).read)
