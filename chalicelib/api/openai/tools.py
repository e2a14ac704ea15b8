"""The `tools` and `tool_choice` of either protocol, as client tools."""

from collections.abc import Sequence

from pydantic import JsonValue, ValidationError

from chalicelib.platform.errors import Invalid
from chalicelib.resources.base import JsonObject, invalid_input
from chalicelib.runs.engine.records import ClientTool

MAX_TOOLS = 128
SERVER_LABEL = "skerry"
"""The agent's own tools are shown as those of an MCP server with this label."""


def client_tools(tools: Sequence[JsonValue] | None, choice: JsonValue) -> list[ClientTool] | None:
    """The tools that the model is offered, or None if the request says nothing of them."""
    if not tools:
        return None
    if len(tools) > MAX_TOOLS:
        raise Invalid.field("tools", f"there are {len(tools)}, and the limit is {MAX_TOOLS}")
    given = [_function(tool, f"tools.{place}") for place, tool in enumerate(tools) if not _is_ours(tool)]
    if choice in (None, "auto"):
        return given
    if choice == "none":
        return []
    allowed = _unwrapped(choice, "allowed_tools")
    if allowed is None or allowed.get("mode") != "auto" or not isinstance(listed := allowed.get("tools"), list):
        cause = "an agent cannot be made to call a tool. Use auto, none, or allowed_tools in the mode auto"
        raise Invalid.field("tool_choice", cause)
    names = [(_unwrapped(each, "function") or {}).get("name") for each in listed]
    return [tool for tool in given if tool.name in names]


def _is_ours(tool: JsonValue) -> bool:
    """The Agents SDK takes requests for approval only from a server that it has declared."""
    return isinstance(tool, dict) and (tool.get("type"), tool.get("server_label")) == ("mcp", SERVER_LABEL)


def _unwrapped(value: JsonValue, kind: str) -> JsonObject | None:
    """Chat Completions nests an object's fields under its type, and Responses does not."""
    if not isinstance(value, dict) or value.get("type") != kind:
        return None
    return inner if isinstance(inner := value.get(kind), dict) else value


def _function(tool: JsonValue, path: str) -> ClientTool:
    if (function := _unwrapped(tool, "function")) is None:
        raise Invalid.field(path, "a client can add only tools of the type function. Give the agent any others")
    names = {"name": "name", "description": "description", "parameters": "inputSchema"}
    try:
        return ClientTool.model_validate({names[key]: function[key] for key in names if function.get(key) is not None})
    except ValidationError as error:
        raise Invalid.field(path, str(invalid_input(error)).replace("inputSchema", "parameters")) from None
