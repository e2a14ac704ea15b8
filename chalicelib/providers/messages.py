"""What goes to a model and what comes back, the same for every vendor. Messages and replies are also stored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, JsonValue

from chalicelib.platform.errors import Unavailable
from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.resources.server_settings import Reasoning
from chalicelib.resources.usage import Usage

Phase = Literal["commentary", "final_answer"]
"""OpenAI's label on a model's words, which it wants back."""


class Signature(CamelModel):
    """What a vendor needs echoed back unchanged. Only the model that made it ever sees it again."""

    model: str
    data: JsonValue
    masking: int | None = None
    """A checksum of the anonymiser's setting when it was made, if that was on."""


class Authored(CamelModel):
    """A part that a model can write."""

    written: str | None = None
    """Its words as the model wrote them, if the anonymiser has since put values in the place of placeholders."""


class Text(Authored):
    kind: Literal["text"] = "text"
    text: str
    phase: Phase | None = None


class Thinking(Authored):
    kind: Literal["thinking"] = "thinking"
    text: str
    signature: Signature | None = None


class Media(CamelModel):
    """An image or a PDF in a user's message."""

    kind: Literal["media"] = "media"
    content_type: str
    data: bytes
    file_name: str
    stand_in: str | None = None
    """The file's text, for a model that turns out not to take the file itself."""
    required: bool = False
    """The request is about this file, so it must fail rather than go without it."""


class ToolCall(Authored):
    kind: Literal["toolCall"] = "toolCall"
    id: str
    name: str
    arguments: str
    """As the model wrote them, so perhaps empty or broken JSON."""
    signature: Signature | None = None


class ToolResult(CamelModel):
    kind: Literal["toolResult"] = "toolResult"
    call_id: str
    content: str
    is_error: bool = False


Part = Annotated[Text | Thinking | Media | ToolCall | ToolResult, Field(discriminator="kind")]


class Fitting(CamelModel):
    """How the request for a reply had to be fitted to its model. The thread's next request starts from there."""

    model: str
    room: int | None = None
    """The size, in characters, that the request was cut to after a longer one was refused."""
    room_until: int | None = None
    sent: int | None = None
    """How many of the thread's messages the request reached back over, if older ones were left out."""
    withheld: list[int] | None = None
    """Checksums of the files that the model refused."""
    unsigned: bool | None = None
    """The model refused the signatures of the earlier messages."""
    prefix: int | None = None
    """A checksum of how the request began, for a model whose signatures hold only while that stays the same."""


class Message(CamelModel):
    """A tool message holds one result. The results of parallel calls follow their message in any order."""

    role: Literal["user", "assistant", "tool"]
    parts: list[Part]
    fitting: Fitting | None = None

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def phase(self) -> Phase | None:
        return next((part.phase for part in reversed(self.parts) if isinstance(part, Text)), None)

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]


class ToolSpec(NamedTuple):
    name: str
    description: str
    input_schema: JsonObject


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    models: Sequence[str] = ()
    """The model, then its fallbacks, each `type/id`. None means the server's default."""
    system: str = ""
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    later_tools: Sequence[ToolSpec] = ()
    """Tools that may join later in the thread. A model that `binds_thinking` is offered them from the start."""
    keeps_history: bool = False
    """Raise `Outgrown` rather than leave earlier turns out."""
    temperature: float | None = None
    reasoning: Reasoning | None = None
    max_output_tokens: int | None = None
    thinking_tokens: int | None = None
    """The most that a model which thinks may spend on that, beyond `max_output_tokens`."""
    hides_thinking: bool = False
    """The reader must never see reasoning, so text that may yet turn out to be reasoning is not streamed."""
    output_schema: JsonObject | None = None
    """Passed on where the vendor can enforce it. The caller still validates."""


class Reply(CamelModel):
    """A model call that the vendor said was finished. Tool call ids are never empty, nor repeated in a thread."""

    model: str
    message: Message
    usage: Usage
    stop: Literal["end", "length", "refusal"] = "end"
    left_out: int | None = None
    """How many of the request's messages the model was not sent, for lack of room."""


class Delta(NamedTuple):
    """A piece of a reply. `restart` has no text: the pieces so far belong to an attempt that was abandoned."""

    kind: Literal["text", "thinking", "restart"]
    text: str = ""


Sink = Callable[[Delta], None]


class ModelError(Unavailable):
    """No model gave a whole reply. The message says what to fix and holds no secret."""

    code = "provider_error"
