"""Skerry as an MCP server."""

import asyncio
from importlib import import_module

from chalice.app import Response

from chalicelib.api.call import Call
from chalicelib.api.replies import ErrorBody
from chalicelib.api.routing import Routes
from chalicelib.resources.base import JsonObject

routes = Routes(__name__)


@routes.post(
    "/v1/mcp",
    needs="threads:write",
    reads=JsonObject,
    replies={200: (JsonObject,), 202: (), **dict.fromkeys((400, 404, 406, 415), (JsonObject, ErrorBody))},
    streams=True,
    audited=False,
)
async def handle_mcp(call: Call) -> Response:
    """Agents and knowledge search as MCP tools, over streamable HTTP with no session. Its errors are JSON-RPC's."""
    server = await asyncio.to_thread(import_module, "chalicelib.api.mcp_server")  # the SDK is slow to load
    response: Response = await server.serve_mcp(call)
    return response
