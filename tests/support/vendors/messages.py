"""Anthropic's Messages protocol. `stream` yields events, and None after each word."""

import json
import re

from tests.support.vendors.request import SeenCall, SeenMessage, halves, require
from tests.support.vendors.rules import check_strict

ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}
BLOCKS = {"text", "image", "document", "tool_use", "tool_result", "thinking", "redacted_thinking"}


def parse(request):
    body = request.body
    request.system = "".join(block["text"] for block in body.get("system", ()))
    request.schemas = {tool["name"]: tool["input_schema"] for tool in body.get("tools", ())}
    request.asks_for_caching = _marks(body) > 0
    for message in body["messages"]:
        blocks = message["content"]
        rest = [block for block in blocks if block["type"] != "tool_result"]
        request.messages += [
            SeenMessage("tool", block["content"], call_id=block["tool_use_id"]) for block in blocks if block not in rest
        ]
        if rest or not blocks:
            joint = "\n\n" if message["role"] == "user" else ""
            seen = SeenMessage(message["role"], joint.join(block["text"] for block in rest if block["type"] == "text"))
            for block in rest:
                if block["type"] == "tool_use":
                    seen.calls.append(SeenCall(block["id"], block["name"], json.dumps(block["input"])))
                elif "source" in block:
                    seen.media.append(block["source"]["media_type"])
                elif "thinking" in block["type"]:
                    seen.signatures.append(block.get("signature") or block.get("data"))
            request.messages.append(seen)


def check(request):
    body = request.body
    version = (
        body.get("anthropic_version") if request.provider == "bedrock" else request.headers.get("anthropic-version")
    )
    require(version, "anthropic-version: header is required")
    require("temperature" not in body or version != "2026-10-21", "temperature: Extra inputs are not permitted")
    require(body.get("max_tokens", 0) > 0, "max_tokens: field required")
    require(_marks(body) <= 4, "at most 4 blocks may have cache_control")
    require(0 <= body.get("temperature", 0) <= 1, "temperature: range is 0..1")
    if schema := body.get("output_config", {}).get("format"):
        check_strict(schema["schema"], all_required=False)

    thinking = body.get("thinking", {"type": "disabled"})
    modern = re.search(r"claude-[a-z]+-(4-[7-9]|5)", request.model)
    require("temperature" not in body or (thinking["type"] == "disabled" and not modern), "temperature is refused")
    require(thinking["type"] != "adaptive" or modern or "4-6" in request.model, "this model needs a budget")
    if thinking["type"] == "enabled":
        require(not modern, "this model takes no budget")
        require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "the budget must be 1024 to max_tokens")
        start = max(index for index, seen in enumerate(request.messages) if seen.role == "user") + 1
        require(all(seen.signatures for seen in request.messages[start : start + 1]), "a turn must start signed")

    for number, message in enumerate(body["messages"]):
        require(message["role"] == ("user", "assistant")[number % 2], "roles must alternate")
        kinds = [block["type"] for block in message["content"]]
        require(set(kinds) <= BLOCKS, f"there is no block of type {set(kinds) - BLOCKS}")
        require(kinds == sorted(kinds, key=lambda kind: kind != "tool_result"), "tool results must come first")
        for block in message["content"]:
            require(block["type"] != "text" or block["text"].strip(), "text blocks must not be blank")
            require(block["type"] != "tool_result" or block["content"] or not block["is_error"], "an empty error")
            if block["type"] == "thinking":
                genuine = block["signature"] == request.sign(block["thinking"])
                require(genuine, "Invalid `signature` in `thinking` block")


def signs(request, say):
    return say.thinking is not None


def error(request, status, message, code):
    return {"type": "error", "error": {"type": code or ERROR_TYPES.get(status, "api_error"), "message": message}}


def stream(request, say, tokens):
    blocks = []
    if say.thinking is not None:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in halves(say.thinking)]
        signature = {"type": "signature_delta", "signature": request.sign(say.thinking)}
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signature]))
    if say.text:
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": word} for word in say.words]))
    for call in say.calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *halves(call.written)]]
        blocks.append(({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas))

    usage = {
        "input_tokens": tokens.input - tokens.cache_read - tokens.cache_write,
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation_input_tokens": tokens.cache_write,
        "output_tokens": 1,
    }
    yield {"type": "message_start", "message": {"id": "msg_1", "role": "assistant", "content": [], "usage": usage}}
    yield {"type": "ping"}
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            if delta["type"] == "text_delta":
                yield None
        yield {"type": "content_block_stop", "index": index}
    reason = {"end": "tool_use" if say.calls else "end_turn", "length": "max_tokens", "refusal": "refusal"}[say.stop]
    usage = {"input_tokens": None, "output_tokens": tokens.output}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _marks(body):
    blocks = [*body.get("system", ()), *(block for message in body["messages"] for block in message["content"])]
    return sum("cache_control" in block for block in blocks)
