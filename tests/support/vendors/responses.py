"""The Responses protocol, as OpenAI, Azure and Perplexity speak it. `stream` yields events, and None after a word."""

import re

from tests.support.vendors.request import SeenCall, SeenMessage, halves, media_type, require
from tests.support.vendors.rules import check_strict


def functions_of(body):
    return [tool for tool in body.get("tools", ()) if tool["type"] == "function"]


def parse(request):
    body, messages = request.body, request.messages
    request.system = body.get("instructions", "")
    request.schemas = {tool["name"]: tool["parameters"] for tool in functions_of(body)}
    request.asks_for_caching = "prompt_cache_key" in body
    for item in body["input"]:
        if item["type"] == "function_call_output":
            messages.append(SeenMessage("tool", item["output"], call_id=item["call_id"]))
        elif item.get("role") == "user":
            text = "\n\n".join(part["text"] for part in item["content"] if part["type"] == "input_text")
            files = [part.get("image_url") or part["file_data"] for part in item["content"] if "text" not in part]
            messages.append(SeenMessage("user", text, media=[media_type(url) for url in files]))
        else:
            if not messages or messages[-1].role != "assistant":
                messages.append(SeenMessage("assistant"))
            if item["type"] == "function_call":
                messages[-1].calls.append(SeenCall(item["call_id"], item["name"], item["arguments"]))
            elif item["type"] == "message":
                messages[-1].text += item["content"]
            if signature := item.get("encrypted_content") or item.get("thought_signature"):
                messages[-1].signatures.append(signature)


def check(request):
    body, openai = request.body, request.provider in ("openai", "azure")
    require(all("strict" in tool for tool in functions_of(body)), "a tool is strict by default, and this is open")
    require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens is below the minimum of 16")
    require(not (re.match(r"o\d|gpt-[5-9]", request.model) and "temperature" in body), "temperature is refused")
    require(not (request.model.startswith("gpt-4") and {"reasoning", "include"} & set(body)), "it does not reason")
    require(not ({"response_format"} if openai else {"text", "include", "prompt_cache_key"}) & set(body), "extra input")
    if schema := body.get("text", {}).get("format") or body.get("response_format", {}).get("json_schema"):
        check_strict(schema["schema"], all_required=True)
    require(openai or not any("application/pdf" in seen.media for seen in request.messages), "there is no input_file")
    for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
        if item["type"] == "reasoning":
            require(openai and "encrypted_content" in item, f"Item {item.get('id')} not found: store is false.")
            expected = request.sign("".join(part["text"] for part in item["summary"]))
            require(item["encrypted_content"] == expected, "The encrypted content could not be verified.")
            follows = following.get("type") in ("function_call", "reasoning") or following.get("role") == "assistant"
            require(follows, "An item was provided without its required following item.")
        elif "thought_signature" in item:
            require(not openai and item["thought_signature"] == request.sign(item["name"]), "Corrupted signature.")


def signs(request, say):
    return say.thinking is not None and (request.provider == "perplexity" or "include" in request.body)


def error(request, status, message, code):
    return {"error": {"message": message, "type": "api_error", "param": None, "code": code}}


def stream(request, say, tokens):
    output = []

    def event(kind, **fields):
        return {"type": f"response.{kind}", "output_index": len(output), **fields}

    def done(item):
        yield event("output_item.done", item=item)
        output.append(item)

    yield event("created", response={"status": "in_progress", "output": []})
    if say.thinking is not None:
        item = {"type": "reasoning", "id": "rs_1", "summary": []}
        yield event("output_item.added", item=item | {"encrypted_content": "sig-partial"})
        for piece in halves(say.thinking):
            yield event("reasoning_summary_text.delta", summary_index=0, delta=piece)
        sealed = {"encrypted_content": request.sign(say.thinking)} if "include" in request.body else {}
        yield from done(item | {"summary": [{"type": "summary_text", "text": say.thinking}], **sealed})
    if say.text:
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        yield event("output_item.added", item=item)
        for word in say.words:
            yield event("output_text.delta", item_id="msg_1", content_index=0, delta=word)
            yield None
        yield from done(item | {"content": [{"type": "output_text", "text": say.text}]})
    for call in say.calls:
        item = {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id, "name": call.name, "arguments": ""}
        yield event("output_item.added", item=item)
        for piece in halves(call.written):
            yield event("function_call_arguments.delta", delta=piece)
        signed = request.provider == "perplexity" and signs(request, say)
        signature = {"thought_signature": request.sign(call.name)} if signed else {}
        yield from done(item | {"arguments": call.written, **signature})

    reason = {"end": None, "length": "max_output_tokens", "refusal": "content_filter"}[say.stop]
    status = "incomplete" if reason else "completed"
    details = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
    usage = {"input_tokens": tokens.input, "output_tokens": tokens.output, "input_tokens_details": details}
    ending = {"status": status, "error": None, "incomplete_details": reason and {"reason": reason}}
    yield event(status, response={**ending, "output": output, "usage": usage})
