"""Leaving old turns out of a request that is too long for a model. Sizes are in characters."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from pydantic_core import to_json

from chalicelib.providers.errors import TOO_LONG
from chalicelib.providers.messages import Media, Message, ModelError, ModelRequest, Part, Text, ToolCall, ToolResult

# Too many for most text, on purpose: a guess must not drop what would fit, and the provider's error corrects it.
CHARACTERS_IN_A_TOKEN = 4
MEDIA_CHARACTERS = 6000
HEADROOM = 0.75
STEP = 0.25
"""Turns leave in steps of this share of the room, so the start of the request stays the same for many turns."""
ABRIDGED_CHARACTERS = 200

_COUNT = re.compile(r"(?<![\w-])\d{1,3}(?:,?\d{3}){0,3}(?![\w-])")
_BEFORE_THE_LIMIT = re.compile(r"(length is|length of( only)?|limit( of|:)?|context size|allowed|>) \(?$")


class Outgrown(ModelError):
    """Earlier turns no longer fit, and the request says that none may be left out."""

    code = TOO_LONG

    def __init__(self, room: int) -> None:
        super().__init__("The thread no longer fits the model's context.")
        self.room = room
        """What the messages may take."""


def room_in(request: ModelRequest, context_length: int) -> int:
    """The size of a request that seems to leave room for its answer."""
    answer = min(request.max_output_tokens or context_length, context_length // 4)
    return (context_length - answer) * CHARACTERS_IN_A_TOKEN


def read_overflow(refused: ModelRequest, vendor_message: str) -> tuple[int, int | None]:
    """The size to try next, and the model's limit in tokens if the vendor named it.

    Most name the limit and the tokens in the request, which saves many rounds on a very long thread.
    """
    size = _fixed_size(refused) + size_of(refused.messages)
    counts = {found.start(): int(found[0].replace(",", "")) for found in _COUNT.finditer(vendor_message)}
    limit = next((n for at, n in counts.items() if n >= 100 and _BEFORE_THE_LIMIT.search(vendor_message, 0, at)), None)
    tokens = max((count for count in counts.values() if count <= 2 * size), default=0)
    if limit and tokens > limit:
        return int(size * HEADROOM * limit / tokens), limit
    return min(int(size * HEADROOM), room_in(refused, limit) if limit else size), limit


def truncate(request: ModelRequest, room: int) -> Sequence[Message]:
    """The newest turns that fit a request of this size, and always the last one."""
    room -= _fixed_size(request)
    if size_of(request.messages) <= room:
        return request.messages
    *earlier, last = turns_of(request.messages)
    if size_of(last) >= room:
        return last
    if request.keeps_history:
        raise Outgrown(room)
    earlier = [turn if size_of(turn) <= room else _abridged(turn) for turn in earlier]
    excess = sum(map(size_of, earlier)) + size_of(last) - room
    leaving, kept = math.ceil(excess / (room * STEP)) * room * STEP, list[Message]()
    for turn in earlier:
        if leaving > 0:
            leaving -= size_of(turn)
        else:
            kept += turn
    return [*kept, *last]


def turns_of(messages: Sequence[Message]) -> list[Sequence[Message]]:
    """A turn starts at a user's message, so a call and its result stay or leave together."""
    starts = [index for index, message in enumerate(messages) if index and message.role == "user"]
    return [messages[start:end] for start, end in pairwise([0, *starts, len(messages)])]


def _abridged(turn: Sequence[Message]) -> list[Message]:
    """A turn that could never fit must not take the earlier ones with it, nor hide that it acted."""
    tools = ", ".join(dict.fromkeys(call.name for message in turn for call in message.tool_calls))
    note = f"[This turn is over, and too long to show. Do not carry it out. Tools that it called: {tools or 'none'}.]"
    return [
        Message(role="user", parts=[Text(text=f"{turn[0].text[:ABRIDGED_CHARACTERS]}…")]),
        Message(role="assistant", parts=[Text(text=note)]),
    ]


def size_of(messages: Sequence[Message]) -> int:
    return sum(_size(part) for message in messages for part in message.parts)


def _fixed_size(request: ModelRequest) -> int:
    return len(request.system) + len(to_json(request.tools))


def _size(part: Part) -> int:
    if isinstance(part, Media):
        return max(MEDIA_CHARACTERS, 0 if part.content_type.startswith("image/") else len(part.data) // 10)
    if isinstance(part, ToolCall):
        return len(part.name) + len(part.arguments)
    return len(part.content if isinstance(part, ToolResult) else part.text)
