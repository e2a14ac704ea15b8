"""What every chat service has in common."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from chalicelib.automation.inbound import Inbound
from chalicelib.platform.ports import Platform
from chalicelib.resources.adapters import AdapterFields
from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.runs.engine.records import StoredRun
from chalicelib.runs.outbox import Post

MAX_PARTS = 20


class Origin(CamelModel):
    """Where a message was said, which is where its answer goes."""

    message_id: str
    """The same in every delivery of the message."""
    conversation_id: str
    channel_id: str = ""
    reply_to: str | None = None
    """The service's own handle for answering. It may be a secret."""


class ChatMessage(CamelModel):
    origin: Origin
    text: str
    user: str = ""
    channel_name: str | None = None
    """None while it is not known."""


Store = Callable[[ChatMessage], Awaitable[bool]]
"""Takes a message from a socket, and returns whether it is stored."""


@dataclass(frozen=True)
class Answer:
    origin: Origin
    run: StoredRun
    first: bool
    """Whether no other trigger took the message before this run's."""

    @property
    def text(self) -> str:
        """An error's own words are for the owner, not for everyone in the channel."""
        if self.run.status == "completed":
            return self.run.content if self.run.content and self.run.content.strip() else "(The answer was empty.)"
        return "This request was cancelled." if self.run.status == "cancelled" else "Sorry, I could not answer that."

    def parts(
        self, length: int, render: Callable[[str], str] = str, unbreakable: re.Pattern[str] | None = None
    ) -> Iterator[str]:
        """Breaks the rendered text at a line or a word where it can, and never inside what is `unbreakable`."""
        text, most = self.text.strip(), MAX_PARTS * length
        rest = render(text[:most])
        for _ in range(MAX_PARTS):
            cut = len(rest)
            if cut > length:
                cut = next((at for gap in "\n " if (at := rest.rfind(gap, length // 2, length)) > 0), length - 1) + 1
                spans = (found.span() for found in unbreakable.finditer(rest, 0, 2 * length)) if unbreakable else ()
                cut = next((start or end for start, end in spans if start < cut < end), cut)
            part, rest = rest[:cut], rest[cut:]
            if part.strip():
                yield part
        if rest or text[most:]:
            yield f"(The answer goes on. All of it is in the thread {self.run.thread_id}.)"

    def post_id(self, part: int) -> str:
        return f"reply_{self.run.run_id}_{part}"


@dataclass(frozen=True, kw_only=True)
class SocketTransport:
    needs: tuple[str, ...]
    """The adapter's fields that must be set, in place of the service's."""
    library: str
    """The module that the package's extra for this service brings."""


@dataclass(frozen=True, kw_only=True)
class Service:
    needs: tuple[str, ...]
    """The adapter's fields that must be set for it to take deliveries over HTTP."""
    read: Callable[[AdapterFields, Inbound], ChatMessage | JsonObject]
    """Checks the signature first. What is no message, such as a handshake, gives the reply to it."""
    acknowledge: Callable[[Sequence[StoredRun]], tuple[int, JsonObject]]
    posts: Callable[[Platform, AdapterFields, Answer], list[Post]]
    channel_name: Callable[[Platform, AdapterFields, str], Awaitable[str]] | None = None
    """For a service whose messages give only a channel's id."""
    socket: SocketTransport | None = None
