"""What a tool is."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar

from pydantic import BaseModel, JsonValue

from chalicelib.platform.errors import SkerryError
from chalicelib.providers.messages import ToolSpec
from chalicelib.providers.models import Models
from chalicelib.resources.agents import Agent
from chalicelib.resources.scope import Scope
from chalicelib.resources.shape import JsonObject, Shape

Input = TypeVar("Input", bound=BaseModel)


class ToolError(SkerryError):
    """A failure in words that the model, or a person, can act on."""

    status, code = 422, "tool_failed"


@dataclass(frozen=True)
class ToolContext:
    scope: Scope
    models: Models
    thread_id: str | None = None
    run_id: str | None = None
    agent: Agent | None = None
    attachment_ids: Sequence[str] = ()
    """Passed to the run, so its tools may read them even if they are another thread's."""
    visitor_id: str | None = None


class ToolAction(Shape):
    id: str
    display_name: str
    description: str
    required_tier: str | None = None


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    description: str
    input_schema: JsonObject
    run: Callable[[ToolContext, JsonObject], Awaitable[JsonValue]]
    repeatable: bool = False
    """Safe to run again when a crash hides whether it ran. Otherwise it runs at most once."""
    timeout_seconds: float = 60
    display_name: str | None = None
    source: Literal["embedded", "mcp", "function"] = "embedded"
    category: str = "utilities"
    toolkit: str | None = None
    """The id of the MCP server or function that it comes from. As a key of `enabledTools`, that switches it on too."""
    remote: bool = False
    """A remote MCP server's, which only a run may call."""
    actions: Sequence[ToolAction] = ()
    risk_tier: Literal["low", "medium", "high"] = "low"
    risk_explanation: str | None = None
    requires_approval: bool | Callable[[JsonObject], bool] = False
    """A function decides by the call's input, for a tool with some actions that only read."""

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.input_schema)


def typed(
    shape: type[Input], run: Callable[[ToolContext, Input], Awaitable[JsonValue]]
) -> Callable[[ToolContext, JsonObject], Awaitable[JsonValue]]:
    """Lets a tool take its input as the model that its schema came from."""
    return lambda context, arguments: run(context, shape.model_validate(arguments))
