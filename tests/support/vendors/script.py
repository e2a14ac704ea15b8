"""The turns that a test scripts."""

import json
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)
    """A string goes out as it is, so it may be empty or broken."""
    id: str | None = None

    @property
    def written(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Say:
    """A reply, streamed a word at a time."""

    text: str = ""
    calls: Sequence[Call] = ()
    thinking: str | None = None
    delay: float = 0
    """Seconds between words."""
    cut_after: int | None = None
    """Ends the stream cleanly after this many words, with no finish."""
    hold: threading.Event | None = None
    """Awaited after `hold_after` words, or after the last if there are fewer."""
    hold_after: int = 1
    stop: str = "end"
    """`end`, `length` or `refusal`."""

    @property
    def words(self):
        return re.findall(r"\s*\S+\s*|\s+", self.text)

    @property
    def output_tokens(self):
        return len(self.text.split()) + len((self.thinking or "").split()) + len(self.calls)


@dataclass
class Fail:
    """An error in the vendor's own envelope. `{"Retry-After": "0"}` spares a test the back-off."""

    status: int = 500
    message: str = "scripted failure"
    headers: Mapping[str, str] = field(default_factory=dict)
    code: str | None = None


@dataclass
class Raw:
    """Exactly these frames: a dict is an event's data, and a string or bytes go out as they are."""

    frames: Sequence[dict | list | str | bytes]
    status: int = 200
    content_type: str = "text/event-stream"
    then: str = "end"
    """`end` finishes the body, `drop` closes the connection without that, and `repeat` keeps sending the last frame."""
