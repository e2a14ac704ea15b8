"""What a tool is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from pydantic import BaseModel, JsonValue

from chalicelib.platform.errors import SkerryError
from chalicelib.providers.messages import ToolSpec
from chalicelib.resources.scope import Scope
from chalicelib.resources.shape import JsonObject

Input = TypeVar("Input", bound=BaseModel)


class ToolError(SkerryError):
    """A failure in words that the model, or a person, can act on."""

    status, code = 422, "tool_failed"


@dataclass(frozen=True)
class ToolContext:
    scope: Scope
    thread_id: str | None = None
    run_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    description: str
    input_schema: JsonObject
    run: Callable[[ToolContext, JsonObject], Awaitable[JsonValue]]
    repeatable: bool = False
    """Safe to run again when a crash hides whether it ran. Otherwise it runs at most once."""
    timeout_seconds: float = 60

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.input_schema)


def typed(
    shape: type[Input], run: Callable[[ToolContext, Input], Awaitable[JsonValue]]
) -> Callable[[ToolContext, JsonObject], Awaitable[JsonValue]]:
    """Lets a tool take its input as the model that its schema came from."""
    return lambda context, arguments: run(context, shape.model_validate(arguments))
