"""Tool calls that an open model wrote in its own markup, and that its server passed on as text."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from chalicelib.providers.errors import CallFailed
from chalicelib.providers.messages import ModelRequest, Text, ToolResult
from chalicelib.providers.wire.draft import Json

# Each mark that opens a call, and the one that closes it.
_READABLE = {
    "<tool_call>": "</tool_call>",  # Hermes, Qwen
    "[TOOL_REQUEST]": "[END_TOOL_REQUEST]",  # LM Studio, for a model with no format of its own
    "<|python_tag|>": "<|eom_id|>",  # Llama
    "<|python_start|>": "<|python_end|>",  # Llama 4
    "[TOOL_CALLS]": "</s>",  # Mistral
    "<|tool_call|>": "<|/tool_call|>",  # Granite, Phi
    "<|tool_call_start|>": "<|tool_call_end|>",  # LFM2
    "<tools>": "</tools>",  # Qwen2.5-Coder
}
CALL_MARKS = (
    *_READABLE,
    "<function=",  # Qwen3-Coder often leaves out the <tool_call> before this
    "<|tool_call>",  # Gemma
    "<|channel|>commentary to=",  # gpt-oss
    "<|channel|>analysis to=",
    "<|tool_calls_section_begin|>",  # Kimi
    "<\uff5ctool\u2581calls\u2581begin\uff5c>",  # DeepSeek
    "<minimax:tool_call>",
    "<seed:tool_call>",
    "<|START_ACTION|>",  # Cohere
)
BARE_CALLS = ('{"name"', '[{"name"', '{"type":"function"', "to=functions.", "commentaryto=")
"""How a call with no mark starts, spaces aside: Llama's, Qwen2.5-Coder's, and gpt-oss's without its special tokens."""
FENCED_CALLS = ('```json{"name"', '```{"name"')

_MARKS = re.compile(r"(?:\s|" + "|".join(map(re.escape, (*_READABLE, *_READABLE.values(), "<|call|>"))) + ")*")
_FENCE = re.compile(r"^```(json)?", re.MULTILINE)
_PYTHON_LIST = re.compile(r"\[\w+\(.*\)\s*\]", re.DOTALL)
_FUNCTION = re.compile(r"<function=([^<>\s]+)>(.*?)</function>", re.DOTALL)
_PARAMETER = re.compile(r"\s*<parameter=([^<>\s]+)>\n?(.*?)\n?</parameter>\s*", re.DOTALL)
_NAME_BEFORE_JSON = re.compile(
    r"(?<=\[TOOL_CALLS\])([\w-]+)(?:\[ARGS\])?"  # Mistral
    r"|(?:<\|channel\|>)?(?:commentary |analysis )?to=functions\.([\w-]+)[^{]{0,80}"  # gpt-oss
)
_EXPLAINED = re.compile(r"\S+ (?!to=)[^\s{[<]")
"""A mark that a sentence goes on from."""
_NAME_WITHIN = 200
_CONFIGURE = (
    "The model wrote a tool call as text, in a form that cannot be read, so nothing ran. Have its server parse calls: "
    "start vLLM with --enable-auto-tool-choice and the model's --tool-call-parser, or llama.cpp with --jinja; "
    "in Ollama or LM Studio, update the server and choose a model that is marked for tools."
)


class WrittenCall(NamedTuple):
    name: str
    arguments: str


def read_calls(text: str, request: ModelRequest, *, after_prose: bool) -> list[WrittenCall]:
    """The calls that end a reply, from their first mark on. There are none if the text only quotes or explains one.

    Raises `CallFailed` for a call in a form that cannot be read.
    """
    text, is_marked = text.strip(), text.startswith(CALL_MARKS)
    schemas = {tool.name: tool.input_schema for tool in request.tools}
    if _is_copied(text, request):
        return []
    try:
        calls = list(_calls(_FENCE.sub("", text) if text.startswith("```") else text, schemas))
    except (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError, MemoryError):
        names_a_tool = not schemas.keys().isdisjoint(re.findall(r"[\w-]+", text[:_NAME_WITHIN]))
        is_whole = text.endswith((">", "]", "}")) or not (after_prose or _EXPLAINED.match(text))
        if is_marked and names_a_tool and is_whole:
            raise CallFailed(_CONFIGURE, code="tools_unsupported") from None
        return []
    # A reply that is nothing but a marked call is one whatever it names, and the model is told of a wrong name.
    return calls if (is_marked and not after_prose) or all(call.name in schemas for call in calls) else []


def _is_copied(text: str, request: ModelRequest) -> bool:
    """A call that the model repeats from a user's words or a tool's result is theirs, and must not run."""
    in_json = json.dumps(text, ensure_ascii=False)[1:-1]
    parts = (part for message in request.messages if message.role != "assistant" for part in message.parts)
    given = (
        part.text if isinstance(part, Text) else part.content for part in parts if isinstance(part, Text | ToolResult)
    )
    return any(text in each or in_json in each for each in given)


def _calls(text: str, schemas: dict[str, Json]) -> Iterator[WrittenCall]:
    """Raises unless the whole text is calls and their marks."""
    decode, at = json.JSONDecoder(strict=False).raw_decode, 0
    while (marks := _MARKS.match(text, at)) and (at := marks.end()) < len(text):
        if function := _FUNCTION.match(text, at):
            name, at = function[1], function.end()
            yield _call(name, _parameters(function[2].strip(), schemas.get(name, {})))
        elif named := _NAME_BEFORE_JSON.match(text, at):
            arguments, at = decode(text, named.end())
            yield _call(named[1] or named[2], arguments)
        elif in_python := _PYTHON_LIST.match(text, at):
            at = in_python.end()
            yield from _python_calls(in_python[0])
        else:
            found, at = decode(text, at)
            for each in found if isinstance(found, list) else [found]:
                call = each.get("function", each)
                if "arguments" in call:
                    yield _call(call["name"], call["arguments"])
                elif "description" not in call:  # with one, it is the tool's definition
                    yield _call(call["name"], call["parameters"])


def _python_calls(source: str) -> Iterator[WrittenCall]:
    """Llama 3.2 and 4 write `[weather(city="Rome")]`. It is parsed and never evaluated."""
    calls: Any = ast.parse(source, mode="eval").body
    for call in calls.elts:
        if call.args or not all(keyword.arg for keyword in call.keywords):
            raise ValueError("an argument has no name")
        yield _call(call.func.id, {keyword.arg: _literal(keyword.value) for keyword in call.keywords})


def _literal(value: ast.expr) -> object:
    return json.loads(value.id) if isinstance(value, ast.Name) else ast.literal_eval(value)  # JSON's true is a name


def _call(name: str, arguments: object) -> WrittenCall:
    return WrittenCall(name.strip(), arguments if isinstance(arguments, str) else json.dumps(arguments))


def _parameters(body: str, schema: Json) -> object:
    """Qwen writes every value bare, so the tool's schema tells the text `42` from the number."""
    if body.startswith("{"):  # Llama puts JSON between the same tags
        return body
    arguments, at = {}, 0
    while at < len(body):
        if not (parameter := _PARAMETER.match(body, at)):
            raise ValueError("a parameter is not closed")
        name, value, at = parameter[1], parameter[2], parameter.end()
        arguments[name] = value
        wanted = schema.get("properties", {}).get(name, {})
        if not any("string" in option.get("type", ()) for option in (wanted, *wanted.get("anyOf", ()))):
            with suppress(ValueError):
                arguments[name] = json.loads(value.lower() if value in ("True", "False") else value)
    return arguments
