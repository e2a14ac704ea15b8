"""Chat Completions, in each vendor's dialect. `stream` yields events, and None after each word."""

import re

from tests.support.vendors.request import SeenCall, SeenMessage, halves, media_type, require
from tests.support.vendors.rules import check_strict

THINKING_FIELDS = {"openrouter": "reasoning", "ollama": "reasoning", "mlx": "reasoning"}
UNSIGNED = "skip_thought_signature_validator"


def parse(request):
    for message in request.body["messages"]:
        content = message.get("content") or ""
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        seen = SeenMessage(message["role"], "\n\n".join(part["text"] for part in parts if part["type"] == "text"))
        seen.media = [
            media_type(part["image_url"]["url"] if part["type"] == "image_url" else part["file"]["file_data"])
            for part in parts
            if part["type"] != "text"
        ]
        seen.call_id = message.get("tool_call_id")
        seen.calls = [SeenCall(call["id"], **call["function"]) for call in message.get("tool_calls", ())]
        request.asks_for_caching |= any("cache_control" in part for part in parts)
        if seen.role == "system":
            request.system = seen.text
        else:
            request.messages.append(seen)
    request.schemas = {
        tool["function"]["name"]: tool["function"]["parameters"] for tool in request.body.get("tools", ())
    }


def check(request):
    body, provider = request.body, request.provider
    require(not {"store", "tool_choice"} & set(body), "extra inputs are forbidden")
    require(body.get("tools") != [], "[] is too short - 'tools'")
    require("max_completion_tokens" not in body or provider not in ("ollama", "openrouter"), "send max_tokens")
    if re.search(r"gpt-5\.[4-9]", request.model) and provider != "openrouter":
        require("max_tokens" not in body, "send max_completion_tokens")
        require("tools" not in body or body.get("reasoning_effort") == "none", "function tools rule out an effort")
    if (schema := body.get("response_format", {}).get("json_schema", {})).get("strict"):
        check_strict(schema["schema"], all_required=True)
    require(provider == "openrouter" or not request.asks_for_caching, "cache_control is an extra input")

    messages = [message for message in body["messages"] if message["role"] != "system"]
    for before, message, seen in zip([None, *messages], messages, request.messages, strict=False):
        require(seen.role in ("user", "assistant", "tool"), f"there is no role {seen.role}")
        require(seen.role == "tool" or not before or before["role"] != seen.role, "roles must alternate")
        require(seen.role != "assistant" or not isinstance(message["content"], list), "content must be a string")
        require(not seen.media or provider not in ("mlx", "builtin"), "text is the one kind of part here")
        require("application/pdf" not in seen.media or provider == "openrouter", "there is no part of type file")
        for detail in message.get("reasoning_details", ()):
            require(provider == "openrouter", "reasoning_details is an extra input")
            require(detail.get("signature") == request.sign(detail["text"]), "Invalid `signature` in `thinking` block")
            seen.signatures.append(detail["signature"])
        for number, call in enumerate(message.get("tool_calls", ())):
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            if not _is_gemini(request):
                require("extra_content" not in call, "extra_content is an extra input")
            elif number == 0:
                require(signature, "Function call is missing a thought_signature.")
                require(signature in (UNSIGNED, request.sign(call["function"]["name"])), "Corrupted thought signature.")
                seen.signatures += [signature] if signature != UNSIGNED else []


def signs(request, say):
    return _is_gemini(request) or (request.provider == "openrouter" and say.thinking is not None)


def error(request, status, message, code):
    body = {"error": {"message": message, "type": "api_error", "code": code or status}}
    return [body] if request.provider == "google" else body


def stream(request, say, tokens):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": request.model, "choices": [choice]}

    if request.provider in ("openrouter", "mlx"):
        yield ": processing\n\n"
    yield chunk({"role": "assistant", "content": ""})
    for piece in halves(say.thinking or ""):
        details = [{"type": "reasoning.text", "index": 0, "text": piece}]
        extra = {"reasoning_details": details} if request.provider == "openrouter" else {}
        yield chunk({THINKING_FIELDS.get(request.provider, "reasoning_content"): piece, **extra})
    if say.thinking is not None and request.provider == "openrouter":
        detail = {"type": "reasoning.text", "index": 0, "text": "", "signature": request.sign(say.thinking)}
        yield chunk({"reasoning_details": [detail]})
    for word in say.words:
        yield chunk({"content": word})
        yield None
    for index, call in enumerate(say.calls):
        opening = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": ""}}
        where = {} if _is_gemini(request) else {"index": index}
        yield chunk({"tool_calls": [opening | where]})
        for piece in halves(call.written):
            yield chunk({"tool_calls": [{"function": {"arguments": piece}, **where}]})
        if _is_gemini(request) and index == 0:
            yield chunk({"tool_calls": [{"extra_content": {"google": {"thought_signature": request.sign(call.name)}}}]})

    ending = "tool_calls" if say.calls and not _is_gemini(request) else "stop"
    yield chunk({}, {"end": ending, "length": "length", "refusal": "content_filter"}[say.stop])
    if request.body.get("stream_options", {}).get("include_usage"):
        details = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
        usage = {"prompt_tokens": tokens.input, "completion_tokens": tokens.output, "prompt_tokens_details": details}
        yield {"choices": [], "usage": usage | {"total_tokens": tokens.input + tokens.output}}
    yield "data: [DONE]\n\n"


def _is_gemini(request):
    return request.provider == "google" or (request.provider == "cloudflare" and "gemini" in request.model)
