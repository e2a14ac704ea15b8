"""The SDK's own MCP server on loopback: streamable HTTP at /mcp, and SSE at /sse. Its argument is the port."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, MCPServer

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
