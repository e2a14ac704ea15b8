"""Citations. Only a source that was retrieved in this turn can be cited."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from chalicelib.assistant.support import Evidence
from chalicelib.providers.messages import Delta, Message, Sink, Text, ToolCall, ToolResult
from chalicelib.resources.assistant_results import Source
from chalicelib.runs.agent.retrieval import RetrievedDocument
from chalicelib.tools.long_results import READ_RESULT, any_shortened
from chalicelib.tools.tool import ToolContext
from chalicelib.tools.windows import MAX_LENGTH

RETRIEVERS = ("search_knowledge", "read_source", "api_query")
IN_A_NAME = r"(?:\[[^][\n]{0,100}\]|[^]\n])"
"""A file's name may hold brackets of its own, as `Prices [2024].pdf` does."""
CITATION = re.compile(rf"( ?)\[sources?:({IN_A_NAME}{{1,600}})\]", re.IGNORECASE)
UNFINISHED = re.compile(rf" ?(\[{IN_A_NAME}{{0,610}}+)?\Z")


def evidence_of(found: RetrievedDocument) -> Evidence:
    return Evidence(Source(name=found.name, type="document", id=found.document_id, url=found.source_url), found.text)


async def evidence_in(context: ToolContext, call: ToolCall, answer: Message) -> list[Evidence]:
    result = answer.parts[0]
    if call.name not in RETRIEVERS or not isinstance(result, ToolResult) or result.is_error:
        return []
    content, is_cut = result.content, any_shortened([answer])
    if is_cut:
        whole: Any = await READ_RESULT.run(context, {"resultId": call.id, "length": MAX_LENGTH})
        content = whole["content"]
    fields: dict[str, Any] = {}
    with suppress(ValueError):  # a case of an evaluation can give any value, plain text included
        fields = value if isinstance(value := from_json(content, allow_partial=is_cut), dict) else {}
    if call.name == "api_query":
        catalog_id = from_json(call.arguments)["catalogId"]
        has_failed = isinstance(status := fields.get("status"), int) and status >= 300
        return [] if has_failed else [Evidence(Source(name=catalog_id, type="api", id=catalog_id), "")]
    evidence = []
    for hit in hits if isinstance(hits := fields.get("documents"), list) else [fields]:
        with suppress(ValidationError):  # the last hit of a very long result may be cut short
            evidence.append(evidence_of(RetrievedDocument.model_validate(hit)))
    return evidence


def _named(citation: str, retrieved: Sequence[Source]) -> list[Source]:
    names = {name.strip().casefold() for name in (citation, *citation.split(";"), *re.split("[,;]", citation))}
    return [source for source in retrieved if names & {source.name.casefold(), source.id.casefold()}]


def without_invented(text: str, retrieved: Sequence[Source]) -> str:
    def checked(found: re.Match[str]) -> str:
        names = dict.fromkeys(source.name for source in _named(found[2], retrieved))
        return f"{found[1]}[source: {'; '.join(names)}]" if names else ""

    return CITATION.sub(checked, text)


def cited(text: str, retrieved: Sequence[Source]) -> list[Source]:
    return [source for found in CITATION.finditer(text) for source in _named(found[2], retrieved)]


class Proofreader:
    """Stands between a model and the visitor. It holds a citation back until it is whole and can be checked.

    It sends nothing until the text so far passes `may_begin`.
    """

    def __init__(
        self, sink: Sink, retrieved: Sequence[Source], gap: str, may_begin: Callable[[str], bool] = bool
    ) -> None:
        self._sink, self._retrieved, self._gap, self._may_begin = sink, retrieved, gap, may_begin
        self._held, self._checked, self._sent = "", "", 0

    def __call__(self, delta: Delta) -> None:
        if delta.kind == "text":
            text = self._held + delta.text
            cut = unfinished.start() if (unfinished := UNFINISHED.search(text)) else len(text)
            self._checked += without_invented(text[:cut], self._retrieved)
            if self._sent or self._may_begin(self._checked):
                self._send()
            self._held = text[cut:]
            return
        if delta.kind == "restart":
            self._held, self._checked, self._sent = "", "", 0
        self._sink(delta)

    def finish(self, message: Message, replacement: Callable[[str], str | None] = lambda text: None) -> Message:
        """The message as the visitor saw it. Words that come with a tool call are no answer, and are taken back."""
        if message.tool_calls:
            self._take_back()
            return message
        rest = self._held if self._held or self._checked else message.text  # a replayed reply has no deltas
        self._checked += without_invented(rest, self._retrieved)
        others = [part for part in message.parts if not isinstance(part, Text)]
        if instead := replacement(self._checked):
            self._take_back()
            self._checked, others = instead, []
        self._send()
        written = "".join(part.written or part.text for part in message.parts if isinstance(part, Text))
        masked = written if written != message.text == self._checked else None
        return Message(role="assistant", parts=[*others, Text(text=self._checked, phase=message.phase, written=masked)])

    def _take_back(self) -> None:
        if self._sent:
            self._sink(Delta("restart"))
            self._sent = 0

    def _send(self) -> None:
        if text := self._checked[self._sent :]:
            self._sink(Delta("text", text if self._sent else self._gap + text))
            self._sent = len(self._checked)
