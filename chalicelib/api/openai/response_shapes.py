"""The part of the Responses format that applies to an agent. Its names are snake_case."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, JsonValue

from chalicelib.api.openai.shapes import InlineFile, Wire
from chalicelib.resources.base import JsonObject, Metadata


class InputPart(InlineFile):
    type: Literal["input_text", "output_text", "refusal", "input_image", "input_file"]
    text: str = ""
    image_url: str | None = Field(None, description="A base64 data URL.")


def _as_parts(content: Any) -> Any:
    return [{"type": "input_text", "text": content}] if isinstance(content, str) else content


Content = Annotated[list[InputPart], BeforeValidator(_as_parts, json_schema_input_type=str | list[InputPart])]


class InputMessage(Wire):
    type: Literal["message"] = "message"
    id: str | None = None
    role: Literal["system", "developer", "user", "assistant"]
    content: Content


class InputCall(Wire):
    type: Literal["function_call"]
    call_id: str
    name: str
    arguments: str


class CallOutput(Wire):
    type: Literal["function_call_output"]
    call_id: str
    output: Content


class ApprovalResponse(Wire):
    type: Literal["mcp_approval_response"]
    approval_request_id: str
    approve: bool


class EarlierItem(Wire):
    """An item of an earlier response, of which only the id is read."""

    type: Literal["item_reference", "reasoning", "mcp_call", "mcp_approval_request", "mcp_list_tools"]
    id: str = ""


InputItem = Annotated[
    InputMessage | InputCall | CallOutput | ApprovalResponse | EarlierItem, Field(discriminator="type")
]


def _as_items(given: Any) -> Any:
    """A message and a reference may each leave out their type."""
    if isinstance(given, str):
        return [{"type": "message", "role": "user", "content": given}]
    if not isinstance(given, list):
        return given
    return [
        item | {"type": "message" if "role" in item else "item_reference"}
        if isinstance(item, dict) and item.get("type") is None
        else item
        for item in given
    ]


class TextFormat(Wire):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonObject | None = Field(None, alias="schema")


class TextOptions(Wire):
    format: TextFormat | None = None


class ResponseRequest(Wire):
    model: str = Field(description="An agent's id.")
    input: Annotated[
        list[InputItem],
        Field(max_length=2000),
        BeforeValidator(_as_items, json_schema_input_type=str | list[InputItem]),
    ]
    instructions: str | None = None
    previous_response_id: str | None = None
    tools: list[JsonValue] | None = Field(None, description="Functions that the client carries out.")
    tool_choice: JsonValue = Field(None, description="`auto`, `none`, or `allowed_tools` in the mode `auto`.")
    parallel_tool_calls: bool | None = None
    text: TextOptions | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    metadata: Metadata | None = None
    stream: bool | None = None
    background: bool | None = None
    conversation: JsonValue = Field(None, description="Refused: use `previous_response_id`.")
    prompt: JsonValue = Field(None, description="Refused: the agent has the prompt.")


class ResponseQuery(Wire):
    stream: bool = False
    starting_after: int = Field(-1, ge=-1, description="Send the events after this `sequence_number`.")


class OutputText(Wire):
    type: Literal["output_text"] = "output_text"
    text: str = ""
    annotations: list[JsonObject] = Field(default_factory=list)
    logprobs: list[JsonObject] = Field(default_factory=list)


class SummaryText(Wire):
    type: Literal["summary_text"] = "summary_text"
    text: str = ""


class Item(Wire):
    id: str
    status: Literal["in_progress", "completed", "incomplete", "failed"] = "in_progress"


class OutputMessage(Item):
    type: Literal["message"] = "message"
    role: Literal["assistant"] = "assistant"
    content: list[OutputText] = Field(default_factory=list)


class ReasoningItem(Item):
    type: Literal["reasoning"] = "reasoning"
    summary: list[SummaryText] = Field(default_factory=list)


class FunctionCall(Item):
    type: Literal["function_call"] = "function_call"
    call_id: str
    name: str
    arguments: str = ""


class McpError(Wire):
    type: Literal["mcp_tool_execution_error"] = "mcp_tool_execution_error"
    content: str


class McpCall(Item):
    type: Literal["mcp_call"] = "mcp_call"
    server_label: str
    name: str
    arguments: str
    output: str | None = None
    error: McpError | None = None
    approval_request_id: str | None = None


class McpApprovalRequest(Wire):
    id: str
    type: Literal["mcp_approval_request"] = "mcp_approval_request"
    server_label: str
    name: str
    arguments: str


OutputItem = OutputMessage | ReasoningItem | FunctionCall | McpCall | McpApprovalRequest


class FunctionTool(Wire):
    type: Literal["function"] = "function"
    name: str
    description: str
    parameters: JsonObject
    strict: bool = False


class InputDetails(Wire):
    cached_tokens: int
    cache_write_tokens: int


class OutputDetails(Wire):
    reasoning_tokens: int = Field(0, description="Thinking is counted in `output_tokens`, and not apart.")


class ResponseUsage(Wire):
    input_tokens: int
    input_tokens_details: InputDetails
    output_tokens: int
    output_tokens_details: OutputDetails
    total_tokens: int


class ResponseError(Wire):
    code: Literal["server_error"] = "server_error"
    message: str


class IncompleteDetails(Wire):
    reason: Literal["max_output_tokens", "content_filter"]


ResponseStatus = Literal["in_progress", "completed", "incomplete", "failed", "cancelled"]


class OpenAiResponse(Wire):
    id: str
    object: Literal["response"] = "response"
    created_at: int
    model: str
    status: ResponseStatus
    output: list[OutputItem]
    usage: ResponseUsage | None
    error: ResponseError | None
    incomplete_details: IncompleteDetails | None
    instructions: str | None
    tools: list[FunctionTool]
    tool_choice: JsonValue
    parallel_tool_calls: bool
    background: bool
    previous_response_id: str | None
    metadata: Metadata
    run_id: str = Field(description="The run behind the response. Several responses can share one.")
    thread_id: str
