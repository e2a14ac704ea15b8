"""MCP servers and functions as sources of tools."""

from functools import partial

from chalicelib.runs.runtime import Runtime
from chalicelib.tools.functions.source import function_tools
from chalicelib.tools.mcp.source import McpTools


def plug_in(runtime: Runtime) -> None:
    runtime.tools.add_source(McpTools(runtime.mcp))
    runtime.tools.add_source(partial(function_tools, runtime.sandbox))
    runtime.on_close.push_async_callback(runtime.mcp.aclose)
