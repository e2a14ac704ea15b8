"""A reply while it streams in, and the helpers that the wire protocols share."""

import base64
import json
import re
import secrets
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import JsonValue

from chalicelib.providers.messages import Delta, Media, Message, Part, Phase, Reply, Signature, Text, Thinking, ToolCall
from chalicelib.resources.usage import Usage

Json = dict[str, Any]
"""A vendor's JSON, which goes no further than this package. A stream with the wrong shapes fails its attempt."""
Stop = Literal["end", "length", "refusal"]
Kind = Literal["text", "thinking", "call"]

MAX_REPLY_CHARACTERS = 2_000_000
MAX_CALLS = 256

_CALL_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}")


def storable(text: str) -> str:
    """JSON can carry NULs and halves of surrogate pairs, which UTF-8 and many readers cannot."""
    if not text.isascii():
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text.replace("\0", "")


@dataclass(slots=True)
class Block:
    kind: Kind
    pieces: list[str] = field(default_factory=list)
    id: str = ""
    name: str = ""
    signature: JsonValue = None
    phase: Phase | None = None
    half_pair: str = ""
    """The start of a character whose end is in the next piece."""


class ReplyTooLarge(Exception):
    """A reply has passed a limit, which the message names."""


class Draft:
    def __init__(self) -> None:
        self.blocks: dict[Hashable, Block] = {}
        self._deltas: list[Delta] = []
        """Pieces that the caller has not been shown yet."""
        self.usage: Usage | None = None
        self.stop: Stop | None = None
        """Set only when the vendor says that the reply is over."""
        self._characters = self._calls = 0

    def block(self, key: Hashable, kind: Kind) -> Block:
        if key not in self.blocks:
            self._calls += kind == "call"
            if self._calls > MAX_CALLS:
                raise ReplyTooLarge(f"{MAX_CALLS} tool calls")
            self.blocks[key] = Block(kind)
        return self.blocks[key]

    def write(self, key: Hashable, kind: Kind, text: str) -> None:
        block = self.blocks.get(key) or self.block(key, kind)
        self.charge(len(text))
        if block.half_pair or not text.isascii() or "\0" in text:
            text, block.half_pair = block.half_pair + text, ""
            if "\ud800" <= text[-1:] <= "\udbff":
                text, block.half_pair = text[:-1], text[-1]
            text = storable(text)
        if text:
            block.pieces.append(text)
            if kind != "call":
                self._deltas.append(Delta(kind, text))

    def charge(self, characters: int) -> None:
        """Counts against the reply's limit. A reader calls it for what it keeps without `write`."""
        self._characters += characters
        if self._characters > MAX_REPLY_CHARACTERS:
            raise ReplyTooLarge(f"{MAX_REPLY_CHARACTERS:,} characters")

    def text_of(self, key: Hashable) -> str:
        return "".join(self.blocks[key].pieces) if key in self.blocks else ""

    def take_back(self, key: Hashable) -> str:
        """Removes a block that has turned out to be of another kind, from the caller too, and gives its text."""
        text = self.text_of(key)
        self.blocks.pop(key, None)
        self.charge(-len(text))
        kept = ((block.kind, "".join(block.pieces)) for block in self.blocks.values())
        self._deltas = [Delta("restart"), *(Delta(kind, shown) for kind, shown in kept if shown and kind != "call")]
        return text

    def take_deltas(self) -> list[Delta]:
        deltas, self._deltas = self._deltas, []
        return deltas

    def reply(self, model: str, stop: Stop, tool_names: Mapping[str, str], call_ids: set[str]) -> Reply:
        """`tool_names` leads from wire names back to the caller's, and `call_ids` are those the thread has used."""
        parts: list[Part] = []
        for block in self.blocks.values():
            text, signature = "".join(block.pieces), None
            if block.signature is not None:
                data = json.loads(storable(json.dumps(block.signature, ensure_ascii=False)))
                signature = Signature(model=model, data=data)
            if block.kind == "text" and text:
                parts.append(Text(text=text, phase=block.phase))
            elif block.kind == "thinking" and (text or signature):
                parts.append(Thinking(text=text, signature=signature))
            elif block.kind == "call" and stop == "end" and (text or block.name):
                # The calls of a reply that broke off are left out: even a whole one may be half of a plan.
                fresh = _CALL_ID.fullmatch(block.id) and block.id not in call_ids
                call_id = block.id if fresh else f"call_{secrets.token_hex(12)}"
                call_ids.add(call_id)
                name = tool_names.get(block.name) or storable(block.name)
                parts.append(ToolCall(id=call_id, name=name, arguments=text, signature=signature))
        message = Message(role="assistant", parts=parts)
        return Reply(model=model, message=message, usage=self.usage or Usage(), stop=stop)


class StreamError(Exception):
    """The vendor reported an error after it had begun to answer."""

    def __init__(self, error: object) -> None:
        self.error = error


def without_none(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def in_base64(media: Media) -> str:
    return base64.b64encode(media.data).decode()


def data_url(media: Media) -> str:
    return f"data:{media.content_type};base64,{in_base64(media)}"


def count(usage: object, name: str) -> int:
    """Reads a number of tokens from JSON or from an SDK's model. A server may leave out either, or give null."""
    found = usage.get(name) if isinstance(usage, dict) else getattr(usage, name, None)
    return max(int(found or 0), 0)
