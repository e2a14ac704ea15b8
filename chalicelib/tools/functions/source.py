"""Stored functions as tools."""

from collections.abc import Sequence, Set

from pydantic import JsonValue

from chalicelib.resources.base import JsonObject
from chalicelib.resources.functions import FUNCTIONS, Function
from chalicelib.tools.functions.sandbox import QUEUE_SECONDS, START_SECONDS, Sandbox, engine_for
from chalicelib.tools.tool import Tool, ToolContext

UNCONFINED = "It runs in full CPython, with the server's access to files and the network."


async def function_tools(sandbox: Sandbox, context: ToolContext, wanted: Set[str] | None) -> Sequence[Tool]:
    functions = await FUNCTIONS.all(context.scope)
    return [_tool(sandbox, context, each) for each in functions if wanted is None or wanted & {each.id, each.name}]


def _tool(sandbox: Sandbox, context: ToolContext, function: Function) -> Tool:
    environ = context.scope.platform.settings.environ
    confined = engine_for(function, environ) != "cpython"

    async def run(_context: ToolContext, arguments: JsonObject) -> JsonValue:
        return (await sandbox.run(function, arguments, environ, context.scope.profile_id)).result

    return Tool(
        name=function.name,
        description=function.description or function.name,
        input_schema=function.input_schema,
        run=run,
        repeatable=confined,
        contained=confined,
        timeout_seconds=QUEUE_SECONDS + START_SECONDS + function.seconds + 1,
        source="function",
        category="functions",
        toolkit=function.id,
        risk_tier="low" if confined else "high",
        risk_explanation=None if confined else UNCONFINED,
        requires_approval=not confined,
    )
