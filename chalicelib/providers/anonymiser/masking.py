"""A request with placeholders in the place of its values, and without the files that cannot be masked."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from pydantic import JsonValue

from chalicelib.platform.table import until_settled
from chalicelib.providers.anonymiser.background import in_background
from chalicelib.providers.anonymiser.placeholders import PLACEHOLDER, Placeholders
from chalicelib.providers.anonymiser.restoring import Restorer, restored
from chalicelib.providers.anonymiser.scanning import Scanner, scanner_for
from chalicelib.providers.messages import (
    Media,
    Message,
    ModelError,
    ModelRequest,
    Part,
    Sink,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    ToolSpec,
)
from chalicelib.resources.anonymization import Anonymization
from chalicelib.resources.base import JsonObject
from chalicelib.resources.scope import Scope

NOTE = (
    "Personal data has been replaced by numbered placeholders in square brackets. Treat each as the value that it "
    "stands for: copy it exactly, with its brackets, into your answers and tool inputs, and the value is put back."
)
WITHHELD = "is withheld from models, because the anonymiser cannot mask it"
DESCRIBING = frozenset({"description", "title", "enum", "const", "default", "example", "examples", "$comment"})
"""The keywords of a JSON Schema under which a string is free text."""

_JSON_ESCAPE = re.compile(r"\\++(u[0-9a-fA-F]{4}|/)")
_STRING_OR_PLACEHOLDER = re.compile(rf'"(?:[^"\\]|\\.)*+"?|({PLACEHOLDER.pattern})', re.DOTALL)


@dataclass
class Masker:
    scanner: Scanner
    known: Placeholders = field(default_factory=Placeholders)
    used: dict[str, str] = field(default_factory=dict)
    """The values of the placeholders in what it has masked."""

    def text(self, text: str, *, in_json: bool = False, by_model: bool = False, by_tool: bool = False) -> str:
        """In a text that is as a model wrote it, the placeholders are real ones, and stay.

        A tool's result may hold JSON anywhere, also within JSON, and its escapes must not reach a person.
        """
        pieces, done = [], 0
        for start, end, kind in self.scanner.spans(text):
            value = text[start:end]
            if in_json and _is_escaped(text, start):
                start, value = start - 1, f"\\{value}"
            if in_json and "\\" in value:
                with suppress(ValueError):
                    value = json.loads(f'"{value}"')
            if by_tool:
                value = _JSON_ESCAPE.sub(lambda escape: json.loads(f'"\\{escape[1]}"'), value)
            if by_model and value in self.known.values:
                placeholder = value
            else:
                placeholder = self.known.of(kind, restored(value, self.known.values) if by_model else value)
            self.used[placeholder] = self.known.values[placeholder]
            pieces += [text[done:start], placeholder]
            done = end
        return "".join([*pieces, text[done:]])

    def request(self, request: ModelRequest) -> ModelRequest:
        """The same request always gives the same result, so a vendor's cache of the thread's start keeps working."""
        system = "\n\n".join(filter(None, [self.text(request.system), NOTE]))
        stale = self._stale_count(request.messages)
        messages = [self.message(each, signed=index >= stale) for index, each in enumerate(request.messages)]
        return replace(
            request,
            system=system,
            messages=messages,
            tools=[self.tool(tool) for tool in request.tools],
            later_tools=[self.tool(tool) for tool in request.later_tools],
            output_schema=request.output_schema and self._schema(request.output_schema),
        )

    def message(self, message: Message, *, signed: bool = False) -> Message:
        parts = [masked for part in message.parts if (masked := self._part(part, signed))]
        return Message(role=message.role, parts=parts, fitting=message.fitting)

    def tool(self, tool: ToolSpec) -> ToolSpec:
        return ToolSpec(tool.name, self.text(tool.description), self._schema(tool.input_schema))

    def _stale_count(self, messages: Sequence[Message]) -> int:
        """How many messages go without signatures: one that was made under another setting may hide a value."""
        for index in reversed(range(len(messages))):
            signatures = (part.signature for part in messages[index].parts if isinstance(part, Thinking | ToolCall))
            if any(signature and signature.masking != self.scanner.checksum for signature in signatures):
                return index + 1
        return 0

    def _part(self, part: Part, signed: bool) -> Part | None:
        match part:
            case Text():
                return Text(text=self._said(part.text, part.written, in_json=False), phase=part.phase)
            case Thinking():  # it is sent only with its signature, and then as it was written
                return part if signed and part.signature else None
            case ToolCall():
                arguments = _with_numbers_quoted(self._said(part.arguments, part.written, in_json=True))
                signature = part.signature if signed else None
                return ToolCall(id=part.id, name=part.name, arguments=arguments, signature=signature)
            case ToolResult():
                content = self.text(part.content, in_json=part.content.startswith(('{"', '["', "[{")), by_tool=True)
                return ToolResult(call_id=part.call_id, content=content, is_error=part.is_error)
            case Media():
                if part.required:
                    raise ModelError(f"The image {WITHHELD}.", code="file_withheld")
                return Text(text=self.text(f"[The file {part.file_name} {WITHHELD}.]\n{part.stand_in or ''}"))

    def _said(self, shown: str, written: str | None, *, in_json: bool) -> str:
        """A model's own words serve if they still mean the same, as it may have set a placeholder inside a word."""
        if written and any(restored(written, self.known.values, in_json=way) == shown for way in (False, True)):
            return self.text(written, in_json=in_json, by_model=True)
        return self.text(shown, in_json=in_json)

    def _schema(self, schema: JsonObject, *, is_text: bool = False) -> JsonObject:
        return {name: self._keyword(name, value, is_text) for name, value in schema.items()}

    def _keyword(self, name: str, value: JsonValue, is_text: bool) -> JsonValue:
        if isinstance(value, list):
            return [self._keyword(name, each, is_text) for each in value]
        is_free = is_text or name in DESCRIBING or name.startswith("x-")
        if isinstance(value, int) and is_free and name not in ("enum", "const"):
            return value if (masked := self.text(str(value))) == str(value) else masked
        if not isinstance(value, dict):
            return self.text(value) if isinstance(value, str) and is_free else value
        if name == "properties" and not is_text:  # a property may itself be called `description`
            return {key: self._keyword("", each, False) for key, each in value.items()}
        return self._schema(value, is_text=is_free)


def _is_escaped(text: str, index: int) -> bool:
    start = index
    while start and text[start - 1] == "\\":
        start -= 1
    return (index - start) % 2 == 1


def _with_numbers_quoted(arguments: str) -> str:
    """A card's number may have been a JSON number, which its placeholder is not."""
    return _STRING_OR_PLACEHOLDER.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], arguments)


async def masker_for(scope: Scope, thread_id: str | None, setting: Anonymization) -> Masker:
    """It knows the thread's placeholders, and stores none."""
    return Masker(scanner_for(setting), await Placeholders.read(scope, thread_id) if thread_id else Placeholders())


async def mask_call(
    scope: Scope, thread_id: str | None, setting: Anonymization, request: ModelRequest, sink: Sink | None
) -> tuple[ModelRequest, Restorer]:
    """A new placeholder is stored before any model sees it. With no thread, it lasts for this call."""

    async def attempt() -> tuple[ModelRequest, Restorer]:
        masker = await masker_for(scope, thread_id, setting)
        masked = await in_background(partial(masker.request, request))
        if thread_id:
            await masker.known.store(scope, thread_id)
        schemas = {tool.name: tool.input_schema for tool in (*request.later_tools, *request.tools)}
        return masked, Restorer(masker.used, masker.scanner.checksum, request.output_schema is not None, sink, schemas)

    return await until_settled(attempt)


async def mask_for_embedding(texts: Sequence[str], setting: Anonymization) -> list[str]:
    """Each is numbered by itself, so that its vector depends on no thread."""
    return await in_background(lambda: [Masker(scanner_for(setting)).text(text) for text in texts])
