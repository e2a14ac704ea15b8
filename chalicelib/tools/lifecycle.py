"""The checks and limits that every tool call passes through, whatever the tool's source."""

import asyncio
import json
import logging
import traceback
from collections.abc import Mapping
from dataclasses import replace

from pydantic import JsonValue

from chalicelib.platform.errors import Forbidden, NotByThisRoute, SkerryError, Unprocessable
from chalicelib.resources.base import JsonObject, read_json
from chalicelib.resources.server_settings import FREE
from chalicelib.tools.policy import Policy
from chalicelib.tools.schemas import check_input
from chalicelib.tools.tool import Delegation, Tool, ToolContext, ToolError

log = logging.getLogger(__name__)

MAX_RESULT_BYTES = 32 * 2**20


def read_arguments(text: str) -> JsonObject:
    """Models send nothing at all for a call with no arguments."""
    try:
        arguments = read_json(text.strip() or "{}")
    except ValueError as error:
        raise Unprocessable(f"The arguments are not valid JSON ({error}), so the tool did not run.") from None
    if not isinstance(arguments, dict):
        raise Unprocessable("The arguments must be a JSON object, so the tool did not run.")
    return arguments


def find_enabled(enabled: Mapping[str, Tool], name: str) -> Tool:
    if name not in enabled:
        offered = ", ".join(tool.name for tool in enabled.values() if not tool.deferred) or "none"
        raise Forbidden(f"No tool named {name!r} is enabled here. The tools are: {offered}.", code="tool_not_enabled")
    return enabled[name]


async def admit(policy: Policy, tool: Tool, context: ToolContext, arguments: JsonObject) -> Tool:
    """Comes before approval, so that nobody is asked about a call that could not run. Gives the tool for this call."""
    policy.check_tier(tool, arguments)
    await asyncio.to_thread(check_input, tool.input_schema, arguments)
    if tool.approval_check:
        return replace(tool, requires_approval=await tool.approval_check(context, arguments))
    return tool


async def execute(tool: Tool, context: ToolContext, arguments: JsonObject) -> JsonValue | Delegation:
    """Runs an admitted call. Any failure comes out as a `SkerryError`, and none of the run's secrets comes out."""
    limit = asyncio.timeout(tool.timeout_seconds)
    try:
        async with limit:
            result = await tool.run(context, arguments)
        return result if isinstance(result, Delegation) else context.secrets.hide(_storable(result))
    except SkerryError as error:
        raise context.secrets.hide_error(error) from None
    except Exception as error:
        if limit.expired():
            message = f"The tool was stopped at its limit of {tool.timeout_seconds:g} s; it may have had an effect."
            raise ToolError(message, code="tool_timeout", in_doubt=not tool.repeatable) from None
        log.error("The tool %s failed.\n%s", tool.name, context.secrets.hide_text(traceback.format_exc().rstrip()))
        raise ToolError(f"The tool failed with {type(error).__name__}; the server's log has the details.") from None


def _storable(result: JsonValue) -> JsonValue:
    """Half a surrogate pair, or a NaN, in what a tool returns would otherwise fail the write of the whole step."""
    data = json.dumps(result, ensure_ascii=False).encode(errors="replace")
    if len(data) > MAX_RESULT_BYTES:
        limit = f"{MAX_RESULT_BYTES // 2**20} MB"
        raise ToolError(f"The tool ran, but its result is larger than the limit of {limit}.", in_doubt=True)
    storable: JsonValue = json.loads(data, parse_constant=str)
    return storable


async def invoke(tool: Tool, context: ToolContext, arguments: JsonObject) -> JsonValue:
    """A call from outside any run: it has the lowest tier, and nobody to ask."""
    only_in_a_run = NotByThisRoute(f"The tool {tool.name!r} works only inside a run. Use POST /v1/runs.")
    if tool.remote:
        raise only_in_a_run
    policy = replace(await Policy.of(context.scope), tier=FREE)
    tool = await admit(policy, tool, context, arguments)
    if policy.asks(tool, arguments):
        raise Forbidden(
            f"The tool {tool.name!r} needs approval. Use it in a run (POST /v1/runs), "
            "or set its approval mode to approve_all in the setting toolApprovalModes.",
            code="approval_required",
        )
    result = await execute(tool, context, arguments)
    if isinstance(result, Delegation):
        raise only_in_a_run
    return result
