"""Fitting a history into a model's context by leaving out its oldest turns. The stored thread is never touched."""

import re
from collections.abc import Sequence

from pydantic_core import to_json

from chalicelib.providers.messages import Media, Message, ModelRequest, Part, ToolCall, ToolResult

# Too few for most text, on purpose: a guess must not drop what would fit, and the provider's error corrects it.
TOKENS_PER_CHARACTER = 0.25
MEDIA_CHARACTERS = 6000
HEADROOM = 0.75


def within(request: ModelRequest, context_length: int) -> Sequence[Message]:
    """The newest turns that seem to leave room for an answer, and always the last one."""
    answer = min(request.max_output_tokens or context_length, context_length // 4)
    return _newest(request.messages, (context_length - answer) / TOKENS_PER_CHARACTER - _fixed_size(request))


def shortened(request: ModelRequest, complaint: str) -> Sequence[Message] | None:
    """Fewer turns after a provider said that these are too long; None when only the last is left."""
    counts = sorted({int(count.replace(",", "")) for count in re.findall(r"\b\d[\d,]{1,10}\d\b", complaint)})
    # Most vendors name the size of the request and the limit, which saves many rounds on a very long thread.
    fits = counts[-2] / counts[-1] if len(counts) > 1 and counts[-2] * 50 > counts[-1] else 1
    fixed = _fixed_size(request)
    size = fixed + sum(_size(part) for message in request.messages for part in message.parts)
    kept = _newest(request.messages, size * fits * HEADROOM - fixed)
    return kept if len(kept) < len(request.messages) else None


def _newest(messages: Sequence[Message], room: float) -> Sequence[Message]:
    """A turn starts at a user's message, so a call and its result stay or leave together."""
    start = None
    for index in reversed(range(len(messages))):
        room -= sum(map(_size, messages[index].parts))
        if room < 0 and start is not None:
            return messages[start:]
        if messages[index].role == "user":
            start = index
    return messages


def _fixed_size(request: ModelRequest) -> int:
    return len(request.system) + len(to_json(request.tools))


def _size(part: Part) -> int:
    if isinstance(part, Media):
        return max(MEDIA_CHARACTERS, 0 if part.content_type.startswith("image/") else len(part.data) // 10)
    if isinstance(part, ToolCall):
        return len(part.name) + len(part.arguments)
    return len(part.content if isinstance(part, ToolResult) else part.text)
