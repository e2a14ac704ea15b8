"""A request as the server saw it, in the same terms for every protocol."""

import hashlib
import threading
from dataclasses import dataclass, field
from typing import NamedTuple


class Rejected(Exception):
    def __init__(self, message, status=400, code=None):
        super().__init__(message)
        self.status, self.code = status, code


def require(condition, message):
    if not condition:
        raise Rejected(message)


class SeenCall(NamedTuple):
    id: str
    name: str
    arguments: str


@dataclass
class SeenMessage:
    role: str
    """`user`, `assistant` or `tool`."""
    text: str = ""
    calls: list[SeenCall] = field(default_factory=list)
    call_id: str | None = None
    media: list[str] = field(default_factory=list)
    """The content types of its images and files."""
    signatures: list[str] = field(default_factory=list)


@dataclass
class SeenRequest:
    protocol: str
    """`chat`, `responses`, `anthropic`, `models` or `embeddings`."""
    provider: str
    body: dict
    headers: dict[str, str]
    """Names are in lower case."""
    connection: int
    system: str = ""
    schemas: dict[str, dict] = field(default_factory=dict)
    messages: list[SeenMessage] = field(default_factory=list)
    asks_for_caching: bool = False
    rejection: str | None = None
    abandoned: threading.Event = field(default_factory=threading.Event)
    """Set if the client hangs up before the reply's end."""

    @property
    def model(self):
        return self.body.get("model", "")

    @property
    def tools(self):
        return list(self.schemas)

    @property
    def prompt(self):
        """The text of the last user message."""
        return next((message.text for message in reversed(self.messages) if message.role == "user"), "")

    @property
    def input_tokens(self):
        calls = [call.arguments for message in self.messages for call in message.calls]
        return sum(len(text.split()) for text in [self.system, *(message.text for message in self.messages), *calls])

    def sign(self, content):
        """Good for this model and this content alone."""
        signed = f"{self.provider}/{self.model}:{content}".encode(errors="replace")
        return f"sig-{hashlib.sha256(signed).hexdigest()[:24]}"


class Tokens(NamedTuple):
    input: int
    output: int
    cache_read: int
    cache_write: int


def halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def media_type(url):
    require(url.startswith("data:") and ";base64," in url, "files must be base64 data URLs")
    return url[5 : url.index(";")]
