"""The checks and limits that every tool call passes through, whatever the tool's source."""

import asyncio
import logging
from collections.abc import Mapping
from itertools import islice

from pydantic import JsonValue
from pydantic_core import from_json

from chalicelib.platform.errors import Forbidden, Problem, SkerryError, Unprocessable
from chalicelib.resources.shape import JsonObject
from chalicelib.tools.tool import Tool, ToolContext, ToolError

log = logging.getLogger(__name__)


def read_arguments(text: str) -> JsonObject:
    """Models send nothing at all for a call with no arguments."""
    try:
        arguments = from_json(text.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise Unprocessable(f"The arguments are not valid JSON ({error}), so the tool did not run.") from None
    if not isinstance(arguments, dict):
        raise Unprocessable("The arguments must be a JSON object, so the tool did not run.")
    return arguments


def admit(enabled: Mapping[str, Tool], name: str, arguments: JsonObject) -> Tool:
    """The tool, if it may run with these arguments."""
    if name not in enabled:
        offered = ", ".join(enabled) or "none"
        raise Forbidden(f"No tool named {name!r} is enabled here. The tools are: {offered}.", code="tool_not_enabled")
    check_input(enabled[name].input_schema, arguments)
    return enabled[name]


def check_input(schema: JsonObject, value: JsonValue) -> None:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # With an empty registry, jsonschema fetches no remote $ref.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    problems = [
        Problem(".".join(map(str, error.absolute_path)) or "input", error.message[:300])
        for error in islice(validator.iter_errors(value), 10)
    ]
    if problems:
        causes = "; ".join(f"{path}: {message}" for path, message in problems)
        raise Unprocessable(f"The input does not fit the schema: {causes}", details=problems)


async def execute(tool: Tool, context: ToolContext, arguments: JsonObject) -> JsonValue:
    """Runs an admitted call. Any failure comes out as a `SkerryError`."""
    limit = asyncio.timeout(tool.timeout_seconds)
    try:
        async with limit:
            return await tool.run(context, arguments)
    except SkerryError:
        raise
    except Exception as error:
        if limit.expired():
            message = f"The tool was stopped at its limit of {tool.timeout_seconds:g} s; it may have had an effect."
            raise ToolError(message, code="tool_timeout") from None
        log.exception("The tool %s failed.", tool.name)
        raise ToolError(f"The tool failed with {type(error).__name__}; the server's log has the details.") from error
