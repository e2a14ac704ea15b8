"""The part of A2A's messages that an agent here reads and writes, in protobuf's JSON form."""

from typing import Literal

from pydantic import Field, JsonValue

from chalicelib.resources.agents import Agent
from chalicelib.resources.base import CamelModel, JsonObject, Time, iso

VERSION = "1.0"

TaskState = Literal[
    "TASK_STATE_SUBMITTED",
    "TASK_STATE_WORKING",
    "TASK_STATE_INPUT_REQUIRED",
    "TASK_STATE_COMPLETED",
    "TASK_STATE_FAILED",
    "TASK_STATE_CANCELED",
]


class Part(CamelModel):
    text: str | None = None
    data: JsonValue = None
    raw: str | None = None
    url: str | None = None
    filename: str | None = None
    media_type: str | None = None


class Message(CamelModel):
    message_id: str = Field(min_length=1, max_length=500)
    context_id: str | None = Field(None, max_length=500)
    task_id: str | None = Field(None, max_length=500)
    role: Literal["ROLE_USER", "ROLE_AGENT"]
    parts: list[Part] = Field(min_length=1)


class TaskStatus(CamelModel):
    state: TaskState
    message: Message | None = None
    timestamp: Time | None = None


class Artifact(CamelModel):
    artifact_id: str = "answer"
    parts: list[Part]


class Task(CamelModel):
    id: str
    context_id: str
    status: TaskStatus
    artifacts: list[Artifact] | None = None
    history: list[Message] | None = None


class TaskUpdate(CamelModel):
    task_id: str
    context_id: str
    status: TaskStatus | None = None
    artifact: Artifact | None = None
    append: bool | None = None
    last_chunk: bool | None = None


class SendConfiguration(CamelModel):
    return_immediately: bool = False
    history_length: int | None = Field(None, ge=0)
    task_push_notification_config: JsonObject | None = None


class SendMessageRequest(CamelModel):
    message: Message
    configuration: SendConfiguration = Field(default_factory=SendConfiguration)


class TaskRequest(CamelModel):
    id: str = Field(min_length=1, max_length=500)
    history_length: int | None = Field(None, ge=0)


class RpcRequest(CamelModel):
    jsonrpc: Literal["2.0"]
    id: str | int | None = None
    method: str
    params: JsonObject = Field(default_factory=dict)


def agent_card(agent: Agent, url: str) -> JsonObject:
    """Any user may read it, so it shows nothing of the agent but its branding."""
    about: JsonObject = {"name": agent.name, "description": agent.branding.description or agent.name}
    return {
        **about,
        "version": iso(agent.updated_at),
        "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": VERSION}],
        "capabilities": {"streaming": True, "pushNotifications": False},
        "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"bearer": {}}}],
        "defaultInputModes": ["text/plain", "application/json", "application/pdf", "image/png", "image/jpeg"],
        "defaultOutputModes": ["application/json" if agent.default_settings.output_schema else "text/plain"],
        "skills": [{"id": agent.id, **about, "tags": ["agent"]}],
    }
