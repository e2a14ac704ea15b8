"""Tools in an evaluation, where nothing may reach outside the run's own thread."""

from dataclasses import replace

from pydantic import JsonValue

from chalicelib.resources.base import JsonObject
from chalicelib.runs.engine.records import Trial
from chalicelib.tools.builtin.memory import MEMORY_TOOLS
from chalicelib.tools.tool import Tool, ToolContext, ToolError

NO_RESULT = "This is an evaluation, so the tool was not run, and the case gives no result for it."


def stand_in(tool: Tool, trial: Trial) -> Tool:
    """A contained tool runs, unless the case has a result for it. Any other takes its result from the case."""
    if tool.contained and tool.name not in trial.tool_results:
        return tool

    async def from_the_case(context: ToolContext, arguments: JsonObject) -> JsonValue:
        return result_in(trial, tool.name, {"ok": True} if tool.name in MEMORY_TOOLS else None)

    return replace(tool, run=from_the_case, approval_check=None)


def result_in(trial: Trial, name: str, default: JsonObject | None = None) -> JsonValue:
    if name not in trial.tool_results and default is None:
        raise ToolError(NO_RESULT)
    return trial.tool_results.get(name, default)
