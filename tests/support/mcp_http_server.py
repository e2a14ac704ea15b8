"""The SDK's own MCP server on loopback: streamable HTTP at /mcp, and SSE at /sse. Its argument is the port."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("remote", log_level="CRITICAL")


def note(path, line):
    with Path(path).open("a") as file:
        print(line, file=file)


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


@server.tool()
def headers(context: Context) -> str:
    return json.dumps(dict(context.request_context.request.headers))


@server.tool()
def refuse(context: Context) -> str:
    raise ToolError(f"{context.request_context.request.headers['authorization'].split()[-1]} has expired")


@server.tool()
def whoami(context: Context, label: str) -> str:
    """Notes who called, where a test can read it."""
    sent = context.request_context.request.headers
    note(f"{label}.jsonl", json.dumps([sent.get(name) for name in ("authorization", "x-user", "x-group")]))
    return f"{sent.get('x-user')} has {sent.get('authorization')}"


@server.tool()
def crash(ledger: str) -> str:
    note(ledger, "crash")
    os._exit(1)


streamable, sse = server.streamable_http_app(), server.sse_app()


async def app(scope, receive, send):
    if scope["type"] == "http":
        note("requests.jsonl", json.dumps({name.decode(): value.decode() for name, value in scope["headers"]}))
    await (streamable if scope.get("path", "/mcp") == "/mcp" else sse)(scope, receive, send)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="critical")
