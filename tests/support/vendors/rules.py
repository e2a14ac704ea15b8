"""What vendors demand of a request, whatever its protocol."""

import json
import re

from tests.support.vendors.request import Rejected, require

NOT_FOR_GEMINI = {"$ref", "$defs", "$schema", "oneOf", "allOf", "const", "additionalProperties", "exclusiveMinimum"}
NOT_WHEN_STRICT = {"minLength", "maxLength", "patternProperties", "uniqueItems", "oneOf", "minimum", "maximum"}
TOO_LONG = {
    "anthropic": "prompt is too long: {size} tokens > {limit} maximum",
    "responses": "Your input exceeds the context window of this model. Please adjust your input and try again.",
    "chat": "This model's maximum context length is {limit} tokens. However, your messages resulted in {size} tokens.",
}


def check(request, thoughtful_calls):
    """`thoughtful_calls` has the calls that came with signed thinking, which must come back with it."""
    if request.model.startswith("missing"):
        raise Rejected(f"The model `{request.model}` does not exist.", 404, "model_not_found")
    require(request.body.get("stream") is True, "this server only streams")
    require(request.messages and request.messages[0].role == "user", "the first message must be the user's")
    require(request.messages[-1].role != "assistant", "the conversation must not end with the assistant")
    _check_calls(request)
    for name, schema in request.schemas.items():
        _check_name(name)
        require(schema.get("type") == "object", f"{name}: the schema must be of type object")
        require(not {"anyOf", "oneOf", "allOf", "enum", "not"} & set(schema), f"{name}: no union at the top level")
        for node in nodes(schema):
            _check_schema(node, gemini=request.provider == "google" or "gemini" in request.model)
    for message in request.messages:
        for call in message.calls:
            lost = call_key(request, call.id) in thoughtful_calls and not message.signatures
            require(not lost, f"call {call.id} is missing the signed block that came before it")
    if (limit := re.fullmatch(r"context-(\d+)", request.model)) and request.input_tokens > int(limit[1]):
        raise Rejected(TOO_LONG[request.protocol].format(size=request.input_tokens, limit=limit[1]))


def call_key(request, call_id):
    return request.provider, request.model, request.prompt, call_id


def check_strict(schema, *, all_required):
    require(schema.get("type") == "object", "the output's root must be an object")
    for node in nodes(schema):
        require(not NOT_WHEN_STRICT & set(node), "a keyword in the output's schema cannot be enforced")
        require("type" in node or "anyOf" in node, "every part of the output's schema needs a type")
        if node.get("type") == "object":
            require(node.get("additionalProperties") is False, "additionalProperties must be false")
            require(not all_required or set(node["required"]) == set(node["properties"]), "all must be required")


def nodes(schema):
    require(isinstance(schema, dict), "a schema must be an object")
    yield schema
    items = [schema["items"]] if "items" in schema else []
    for child in [*schema.get("properties", {}).values(), *items, *schema.get("anyOf", ())]:
        yield from nodes(child)


def _check_name(name):
    require(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name), f"the tool name {name!r} does not match the pattern")


def _check_calls(request):
    waiting, used = set(), set()
    id_pattern = r".{1,40}" if request.protocol == "chat" else r"[A-Za-z0-9_-]{1,64}"
    for message in request.messages:
        if message.role == "tool":
            require(message.call_id in waiting, f"the result for {message.call_id} follows no such call")
            waiting.remove(message.call_id)
            continue
        require(not waiting, f"tool calls must be followed by their results: {sorted(waiting)}")
        require(message.text.strip() or message.calls or message.media, f"a message of the {message.role} is empty")
        for call in message.calls:
            _check_name(call.name)
            require(re.fullmatch(id_pattern, call.id), f"the call id {call.id!r} does not match the pattern")
            require(call.id not in used, f"the call id {call.id} is repeated")
            require(isinstance(json.loads(call.arguments), dict), "a call's arguments must be a JSON object")
            waiting.add(call.id)
            used.add(call.id)
    require(not waiting, f"tool calls must be followed by their results: {sorted(waiting)}")


def _check_schema(node, *, gemini):
    kind = node.get("type")
    require("items" in node or "array" not in (kind if isinstance(kind, list) else [kind]), "array is missing items")
    require("$ref" not in node, "references are not resolved here")
    if gemini:
        require(not NOT_FOR_GEMINI & set(node), f"cannot find the field {NOT_FOR_GEMINI & set(node)}")
        require(list(node) == ["anyOf"] or (isinstance(kind, str) and kind != "null"), "a schema needs one type")
        require(all(isinstance(value, str) and value for value in node.get("enum", ())), "enums must be strings")
        require(set(node.get("required", ())) <= set(node.get("properties", ())), "a required property is undefined")
