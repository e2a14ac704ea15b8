"""Citations. Only a source that a tool returned in this turn can be cited."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from chalicelib.providers.messages import Delta, Message, Sink, Text, ToolCall, ToolResult
from chalicelib.resources.assistant_results import Source
from chalicelib.resources.base import CamelModel
from chalicelib.tools.long_results import READ_RESULT, any_shortened
from chalicelib.tools.tool import ToolContext
from chalicelib.tools.windows import MAX_LENGTH

RETRIEVERS = ("search_knowledge", "read_source", "api_query")
IN_A_NAME = r"(?:\[[^][\n]{0,100}\]|[^]\n])"
"""A file's name may hold brackets of its own, as `Prices [2024].pdf` does."""
CITATION = re.compile(rf"( ?)\[sources?:({IN_A_NAME}{{1,600}})\]", re.IGNORECASE)
UNFINISHED = re.compile(rf" ?(\[{IN_A_NAME}{{0,610}}+)?\Z")


class RetrievedDocument(CamelModel):
    document_id: str
    name: str
    source_url: str | None = None


async def sources_in(context: ToolContext, call: ToolCall, answer: Message) -> list[Source]:
    result = answer.parts[0]
    if call.name not in RETRIEVERS or not isinstance(result, ToolResult) or result.is_error:
        return []
    value = from_json(result.content)
    if any_shortened([answer]):
        whole: Any = await READ_RESULT.run(context, {"resultId": call.id, "length": MAX_LENGTH})
        value = from_json(whole["content"], allow_partial=True)
    if call.name == "api_query":
        catalog_id = from_json(call.arguments)["catalogId"]
        return [Source(name=catalog_id, type="api", id=catalog_id)] if value["status"] < 300 else []
    sources = []
    for hit in value.get("documents", [value]):
        with suppress(ValidationError):  # the last hit of a very long result may be cut short
            found = RetrievedDocument.model_validate(hit)
            sources.append(Source(name=found.name, type="document", id=found.document_id, url=found.source_url))
    return sources


def _named(citation: str, retrieved: Sequence[Source]) -> list[Source]:
    names = {name.strip().casefold() for name in (citation, *citation.split(";"), *re.split("[,;]", citation))}
    return [source for source in retrieved if names & {source.name.casefold(), source.id.casefold()}]


def without_invented(text: str, retrieved: Sequence[Source]) -> str:
    def checked(found: re.Match[str]) -> str:
        names = dict.fromkeys(source.name for source in _named(found[2], retrieved))
        return f"{found[1]}[source: {'; '.join(names)}]" if names else ""

    return CITATION.sub(checked, text)


def cited(text: str, retrieved: Sequence[Source]) -> Sequence[Source]:
    """An answer that names no source, as a small model's often does, is shown with all that it was given."""
    return [source for found in CITATION.finditer(text) for source in _named(found[2], retrieved)] or retrieved


class Proofreader:
    """Stands between a model and the visitor. It holds a citation back until it is whole and can be checked."""

    def __init__(self, sink: Sink, retrieved: Sequence[Source], gap: str) -> None:
        self._sink, self._retrieved, self._gap = sink, retrieved, gap
        self._held, self._sent = "", ""

    def __call__(self, delta: Delta) -> None:
        if delta.kind == "text":
            text = self._held + delta.text
            cut = unfinished.start() if (unfinished := UNFINISHED.search(text)) else len(text)
            self._send(text[:cut])
            self._held = text[cut:]
            return
        if delta.kind == "restart":
            self._held, self._sent = "", ""
        self._sink(delta)

    def finish(self, message: Message) -> Message:
        """The message as the visitor saw it. Words that come with a tool call are no answer, and are taken back."""
        if message.tool_calls:
            if self._sent:
                self._sink(Delta("restart"))
            return message
        self._send(self._held if self._held or self._sent else message.text)  # a replayed reply has no deltas
        others = [part for part in message.parts if not isinstance(part, Text)]
        return Message(role="assistant", parts=[*others, Text(text=self._sent, phase=message.phase)])

    def _send(self, text: str) -> None:
        if text := without_invented(text, self._retrieved):
            self._sink(Delta("text", text if self._sent else self._gap + text))
            self._sent += text
