"""The part of the Chat Completions format that applies to an agent. Its names are snake_case."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from chalicelib.platform.errors import SkerryError
from chalicelib.resources.base import CamelModel, JsonObject

FinishReason = Literal["stop", "length", "content_filter", "tool_calls"]


class Wire(BaseModel):
    model_config = ConfigDict(defer_build=True)


def optional(description: str | None = None) -> Any:
    """A field that counts in an idempotency key's fingerprint only when it is set, so that older keys still match."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


class ImageUrl(Wire):
    url: str = Field(description="A base64 data URL.")


class InlineFile(Wire):
    file_data: str | None = Field(None, description="A data URL, or bare base64.")
    filename: str | None = None


class ContentPart(Wire):
    type: Literal["text", "image_url", "file"]
    text: str = ""
    image_url: ImageUrl | None = None
    file: InlineFile | None = optional()


class CalledFunction(Wire):
    name: str
    arguments: str


class ChatToolCall(Wire):
    id: str
    type: Literal["function"] = "function"
    function: CalledFunction
    index: int | None = Field(None, description="Set in a chunk.")


class ChatMessage(Wire):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[ContentPart] | None = None
    tool_calls: list[ChatToolCall] | None = optional()
    tool_call_id: str | None = optional()

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.text)
        return self.content or ""


class NamedSchema(Wire):
    json_schema: JsonObject = Field(alias="schema")


class ResponseFormat(Wire):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


class StreamOptions(Wire):
    include_usage: bool = False


class ChatRequest(Wire):
    model: str = Field(description="An agent's id.")
    messages: list[ChatMessage] = Field(min_length=1, max_length=2000)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    response_format: ResponseFormat | None = None
    n: Literal[1] | None = None
    tools: list[JsonValue] | None = Field(None, description="Functions that the client carries out.")
    tool_choice: JsonValue = optional("`auto`, `none`, or `allowed_tools` in the mode `auto`.")
    parallel_tool_calls: bool | None = optional()


class TokenCounts(Wire):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class AssistantMessage(Wire):
    role: Literal["assistant"] | None = None
    content: str | None = None
    tool_calls: list[ChatToolCall] | None = None


class Choice(Wire):
    index: int = 0
    message: AssistantMessage | None = None
    delta: AssistantMessage | None = None
    finish_reason: FinishReason | None = None


class ChatCompletion(Wire):
    id: str = Field(description="The run's id.")
    object: Literal["chat.completion", "chat.completion.chunk"]
    created: int
    model: str
    choices: list[Choice]
    usage: TokenCounts | None = None


class AgentAsModel(Wire):
    id: str
    object: Literal["model"] = "model"
    created: int
    owned_by: str = "skerry"


class ModelList(Wire):
    object: Literal["list"] = "list"
    data: list[AgentAsModel]


class OpenAiCause(CamelModel):
    message: str
    type: str
    code: str


class OpenAiError(CamelModel):
    """OpenAI's clients show only `error.message`, and would hide this API's usual sentence."""

    error: OpenAiCause

    @classmethod
    def of(cls, error: SkerryError) -> CamelModel:
        kind = "invalid_request_error" if error.status < 500 else "server_error"
        return cls(error=OpenAiCause(message=str(error), type=kind, code=error.code))
