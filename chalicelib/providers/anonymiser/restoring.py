"""Putting values back into what a model writes, whole or a delta at a time."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from chalicelib.providers.anonymiser.numbers import WHOLE_NUMBER, with_numbers
from chalicelib.providers.anonymiser.placeholders import PLACEHOLDER
from chalicelib.providers.messages import Delta, Media, Part, Reply, Sink, Text, Thinking, ToolCall, ToolResult
from chalicelib.resources.base import JsonObject

_BEGUN = re.compile(r"\[[A-Z_]{0,9}[0-9]{0,9}")


def restored(text: str, values: Mapping[str, str], *, in_json: bool = False) -> str:
    """It makes one pass, so a value that has the form of a placeholder stays as it is."""

    def value(found: re.Match[str]) -> str:
        plain = values.get(found[0], found[0])
        return json.dumps(plain, ensure_ascii=False)[1:-1] if in_json else plain

    return PLACEHOLDER.sub(value, text)


def _unfinished_from(text: str) -> int:
    """Where the text ends in what may be the start of a placeholder, or else its length."""
    start = text.rfind("[")
    return start if start >= 0 and _BEGUN.fullmatch(text, start) else len(text)


@dataclass
class Restorer:
    """It serves one model call."""

    values: Mapping[str, str]
    """Only those that the request held. A visitor could otherwise have a model guess those of the staff's turns."""
    checksum: int
    answers_in_json: bool
    sink: Sink | None
    input_schemas: Mapping[str, JsonObject] = field(default_factory=dict)
    """By the names of their tools."""
    _held: dict[str, Delta] = field(default_factory=dict)

    def stream(self, delta: Delta) -> None:
        if delta.kind == "restart":
            self._held.clear()
            return self._show(delta)
        text = self._held.get(delta.kind, Delta(delta.kind)).text + delta.text
        cut = _unfinished_from(text)
        self._held[delta.kind] = Delta(delta.kind, text[cut:])
        in_json = self.answers_in_json and delta.kind == "text"
        return self._show(Delta(delta.kind, restored(text[:cut], self.values, in_json=in_json)))

    def finish(self, reply: Reply) -> Reply:
        for delta in self._held.values():
            self._show(delta)
        parts: list[Part] = []
        for part in reply.message.parts:
            last = parts[-1] if parts else None
            if isinstance(part, Text) and isinstance(last, Text) and _unfinished_from(last.text) < len(last.text):
                parts[-1] = Text(text=last.text + part.text, phase=part.phase)  # a placeholder may span two blocks
            else:
                parts.append(part)
        reply.message.parts = [self._part(part) for part in parts]
        return reply

    def _show(self, delta: Delta) -> None:
        if self.sink and (delta.text or delta.kind == "restart"):
            self.sink(delta)

    def _part(self, part: Part) -> Part:
        if isinstance(part, Thinking | ToolCall) and part.signature:
            part.signature.masking = self.checksum
        match part:
            case Text(text=written):
                part.text = shown = restored(written, self.values, in_json=self.answers_in_json)
            case Thinking(text=written):
                part.text = shown = restored(written, self.values)
            case ToolCall(arguments=written):
                shown = restored(written, self.values, in_json=True)
                values = (self.values.get(placeholder, "") for placeholder in PLACEHOLDER.findall(written))
                if numbers := set(filter(WHOLE_NUMBER.fullmatch, values)):
                    shown = with_numbers(shown, self.input_schemas.get(part.name, {}), numbers)
                part.arguments = shown
            case Media() | ToolResult():
                return part
        part.written = None if shown == written else written
        return part
