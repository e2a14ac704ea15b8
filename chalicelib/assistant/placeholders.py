"""Placeholders in actions. What is put in stays data, wherever it lands."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from pydantic import JsonValue
from pydantic_core import from_json

from chalicelib.assistant.turn import Effect
from chalicelib.resources.templates import PLACEHOLDER, fill
from chalicelib.tools.tool import ToolError


@dataclass
class Values:
    known: Mapping[str, str]
    replies: dict[str, Effect] = field(default_factory=dict)
    """By the id of their `api_request`."""

    def text(self, template: str) -> str:
        return fill(template, self._used(template))

    def line(self, template: str) -> str:
        return " ".join(self.text(template).split())

    def url(self, template: str) -> str:
        return fill(template, {name: quote(text, safe="") for name, text in self._texts(template).items()})

    def header(self, template: str) -> str:
        """Whatever a header cannot hold is percent-encoded."""
        printable = "".join(map(chr, range(32, 127)))
        return quote(self.text(template).strip(), safe=printable)

    def json(self, template: JsonValue) -> JsonValue:
        match template:
            case str():
                return self.text(template)
            case list():
                return [self.json(item) for item in template]
            case dict():
                return {name: self.json(value) for name, value in template.items()}
            case _:
                return template

    def _texts(self, template: str) -> dict[str, str]:
        return {name: fill("{{it}}", {"it": value}) for name, value in self._used(template).items()}

    def _used(self, template: str) -> dict[str, JsonValue]:
        names = [name for name in PLACEHOLDER.findall(template) if name.startswith("actions.")]
        return {**self.known, **{name: self._from_reply(name) for name in names}}

    def _from_reply(self, name: str) -> JsonValue:
        try:
            match name.split(".")[1:]:
                case [action_id, "status"]:
                    return self.replies[action_id].status
                case [action_id, "body"]:
                    return self.replies[action_id].body
                case [action_id, "body", *steps]:
                    value = from_json(self.replies[action_id].body or "")
                    for step in steps:
                        value = value[int(step) if isinstance(value, list) else step]
                    found: JsonValue = value
                    return found
        except (LookupError, TypeError, ValueError):
            pass
        raise ToolError(f"The API's reply has nothing for {{{{{name}}}}}.")
