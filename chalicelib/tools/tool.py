"""What a tool is."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, JsonValue, ValidationError

from chalicelib.platform.errors import Unprocessable
from chalicelib.providers.gate import ModelGate
from chalicelib.providers.messages import ToolSpec
from chalicelib.resources.agents import Agent
from chalicelib.resources.anonymization import Anonymization
from chalicelib.resources.base import CamelModel, JsonObject, invalid_input
from chalicelib.resources.principal import Principal
from chalicelib.resources.scope import Scope
from chalicelib.tools.errors import ToolError as ToolError
from chalicelib.tools.user_values import NO_SECRETS, RunSecrets

Input = TypeVar("Input", bound=BaseModel)
Result = TypeVar("Result")

Source = Literal["embedded", "mcp", "function"]
RiskTier = Literal["low", "medium", "high"]


@dataclass(frozen=True)
class ToolContext:
    scope: Scope
    models: ModelGate
    """A call through it counts in the usage and the budgets of the run's agent, user and group."""
    thread_id: str | None = None
    run_id: str | None = None
    agent: Agent | None = None
    attachment_ids: Sequence[str] = ()
    """Passed to the run, so its tools may read them even if they are another thread's."""
    visitor_id: str | None = None
    secrets: RunSecrets = NO_SECRETS
    """What the caller gave the run as `secrets`, by name."""
    anonymize: Anonymization | None = None
    """What is masked before a model reads the result."""

    @property
    def principal(self) -> Principal:
        """Who the call is made for."""
        return self.scope.principal

    @property
    def user_id(self) -> str | None:
        return self.principal.user_id

    @property
    def group_id(self) -> str | None:
        return self.principal.group_id


class Delegation(CamelModel):
    """In place of a result: asks the run to have another agent answer."""

    agent: Agent
    message: str


class ToolAction(CamelModel):
    id: str
    display_name: str
    description: str
    required_tier: str | None = None


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    description: str
    input_schema: JsonObject
    run: Callable[[ToolContext, JsonObject], Awaitable[JsonValue | Delegation]]
    repeatable: bool = False
    """Safe to run again when a crash hides whether it ran. Otherwise it runs at most once."""
    contained: bool = False
    """It reaches nothing outside Skerry and changes nothing beyond its thread, so it really runs in an evaluation."""
    timeout_seconds: float = 60
    display_name: str | None = None
    source: Source = "embedded"
    category: str = "utilities"
    toolkit: str | None = None
    """The id of the MCP server or function that it comes from. As a key of `enabledTools`, that switches it on too."""
    remote: bool = False
    """A remote MCP server's, which only a run may call."""
    actions: Sequence[ToolAction] = ()
    risk_tier: RiskTier = "low"
    risk_explanation: str | None = None
    requires_approval: bool | Callable[[JsonObject], bool] = False
    """A function decides by the call's input, for a tool with some actions that only read."""
    approval_check: Callable[[ToolContext, JsonObject], Awaitable[bool]] | None = None
    """Takes the place of `requires_approval`, for a tool whose answer depends on what its agent is configured with."""
    deferred: bool = False
    """It can be called, but the model learns of it only through tool search."""

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.input_schema)


def typed(
    shape: type[Input], run: Callable[[ToolContext, Input], Awaitable[Result]], *, strict: bool | None = None
) -> Callable[[ToolContext, JsonObject], Awaitable[Result]]:
    """Lets a tool take its input as the model that its schema came from."""

    async def parse_and_run(context: ToolContext, arguments: JsonObject) -> Result:
        try:
            given = shape.model_validate(arguments, strict=strict)
        except ValidationError as error:  # a model's own validators say more than its schema can
            invalid = invalid_input(error)
            raise Unprocessable(f"The input is not valid: {invalid}", details=invalid.details) from None
        return await run(context, given)

    return parse_and_run


def schema_of(shape: type[BaseModel]) -> JsonObject:
    """A flat model's schema without the titles and nulls, which would cost tokens in every request."""

    def brief(field: dict[str, Any]) -> JsonObject:
        kinds = [kind for kind in field.get("anyOf", ()) if kind != {"type": "null"}]
        if len(kinds) == 1:
            field = field | kinds[0] | {"anyOf": None}
        return {name: value for name, value in field.items() if name != "title" and value is not None}

    schema = shape.model_json_schema()
    return brief(schema) | {"properties": {name: brief(field) for name, field in schema["properties"].items()}}
