"""The part of the Chat Completions format that applies to an agent. Its names are snake_case."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from chalicelib.platform.errors import SkerryError
from chalicelib.resources.base import CamelModel, JsonObject

FinishReason = Literal["stop", "length", "content_filter"]


class Wire(BaseModel):
    model_config = ConfigDict(defer_build=True)


class ImageUrl(Wire):
    url: str = Field(description="A base64 data URL.")


class ContentPart(Wire):
    type: Literal["text", "image_url"]
    text: str = ""
    image_url: ImageUrl | None = None


class ChatMessage(Wire):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[ContentPart] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.text)
        return self.content or ""

    @property
    def image_urls(self) -> list[str]:
        return [part.image_url.url for part in self.content if part.image_url] if isinstance(self.content, list) else []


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
    tools: list[JsonValue] | None = Field(None, description="Refused: an agent's own tools run on the server.")


class TokenCounts(Wire):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class AssistantMessage(Wire):
    role: Literal["assistant"] | None = None
    content: str | None = None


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
