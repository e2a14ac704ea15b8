"""Chat Completions: the stream, with the liberties that servers take in it."""

import json

from chalicelib.providers.wire.draft import Draft, Stop
from chalicelib.providers.wire.protocol import Json, StreamError, count
from chalicelib.resources.usage import Usage

_STOPS: dict[str, Stop] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    **dict.fromkeys(("content_filter", "refusal", "safety", "recitation", "prohibited_content"), "refusal"),
}
# OpenRouter, vLLM, DeepSeek and Gemini each have a finish reason that means a failure.
_FAILURES = ("error", "abort", "insufficient_system_resource", "malformed_function_call")


class ChatReader:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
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
            self._read_detail(detail)
        if text := delta.get("content"):
            draft.write("text", "text", text)
        if refusal := delta.get("refusal"):
            draft.write("text", "text", refusal)
            self._refused = True
        for call in delta.get("tool_calls") or ():
            self._read_call(call)

    def _read_detail(self, detail: Json) -> None:
        """OpenRouter streams an entry in pieces, and the signature is for the whole."""
        last = self._details[-1] if self._details else {}
        name = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail["type"])
        if name and not last.get("signature") and all(last.get(key) == detail.get(key) for key in ("type", "index")):
            text = (last.get(name) or "") + (detail.get(name) or "")
            last |= {key: value for key, value in detail.items() if value} | {name: text}
        else:
            self._details.append(detail)
        self._draft.block("thinking", "thinking").signature = list(self._details)

    def _read_call(self, call: Json) -> None:
        """Gemini gives no index, and some servers give 0 to every call: there a new name and id start the next."""
        function, index = call.get("function") or {}, call.get("index")
        name, call_id = function.get("name") or "", str(call.get("id") or "")
        number = self._calls if index is None else self._call_at.get(index)
        current = self._draft.blocks.get(number)
        if current is None or (name and current.name and (call_id != current.id if call_id else index is None)):
            self._calls = self._call_at[index] = number = self._calls + 1
        block = self._draft.block(number, "call")
        block.id, block.name = block.id or call_id, block.name or name
        if arguments := function.get("arguments"):
            self._draft.write(number, "call", arguments if isinstance(arguments, str) else json.dumps(arguments))
        block.signature = call.get("extra_content") or block.signature

    def _finish(self, reason: str, error: object) -> None:
        if error or any(failure in reason for failure in _FAILURES):
            raise StreamError(error or f"The reply ended with the reason {reason}.")
        self._draft.stop = "refusal" if self._refused else _STOPS.get(reason.partition(":")[0], "end")
