"""MCP servers, and the processes of local ones."""

import asyncio

from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.platform.errors import Invalid, Unavailable
from chalicelib.platform.table import until_settled
from chalicelib.resources.base import CamelModel, JsonObject, Name
from chalicelib.resources.mcp_servers import (
    MCP_SERVERS,
    MCP_SIGN_INS,
    McpFields,
    McpServer,
    NewMcpServer,
    StoredMcpServer,
)
from chalicelib.resources.paging import Page, Paging, page_of
from chalicelib.resources.patch import Patch
from chalicelib.resources.repository import Record
from chalicelib.tools.mcp.client import no_processes
from chalicelib.tools.mcp.endpoint import Endpoint, server_endpoint
from chalicelib.tools.mcp.pool import McpProcess, switched_off
from chalicelib.tools.mcp.saving import check_server, patched, require_usable_id, stage_server
from chalicelib.tools.user_values import NO_SECRETS

routes = Routes(__name__)

NO_PART_OF_A_CONNECTION = {"name", "description", "approval", "timeout_ms"}


class Toggle(CamelModel):
    enabled: bool


class SecretNames(CamelModel):
    env_names: list[str]
    has_credential_id: bool


class RpcCall(CamelModel):
    method: Name
    params: JsonObject | None = None


class RpcResult(CamelModel):
    result: JsonObject = Field(description="As the server sent it, less any of its secrets.")


@routes.get("/v1/mcp-servers", needs="config:read", envelope="servers")
async def list_mcp_servers(call: Call, query: Paging) -> Page[McpServer]:
    """List the MCP servers."""
    page = await MCP_SERVERS.page(call.scope, query)
    return Page([await _shown(call, server) for server in page.items], page.next_cursor)


@routes.post("/v1/mcp-servers", needs="config:write", envelope="server", status=201)
async def create_mcp_server(call: Call, body: NewMcpServer) -> McpServer:
    """Add an MCP server. Saving does not connect."""
    require_usable_id(call.runtime.tools, body.id)
    await check_server(call.scope, body, None)
    return await MCP_SERVERS.create(call.scope, StoredMcpServer.sealed(Record(id=body.id), body, call.platform.vault))


@routes.get("/v1/mcp-servers/{id}", needs="config:read", envelope="server")
async def get_mcp_server(call: Call, id: str) -> McpServer:
    """One MCP server."""
    return await _shown(call, await MCP_SERVERS.get(call.scope, id))


@routes.get("/v1/mcp-servers/{id}/secret-names", needs="config:read")
async def get_mcp_secret_names(call: Call, id: str) -> SecretNames:
    """Say which variables an MCP server has, and whether it has a credentialId. No value is returned."""
    fields = (await MCP_SERVERS.get(call.scope, id)).opened(call.platform.vault)
    return SecretNames(env_names=list(fields.env or {}), has_credential_id=bool(fields.credential_id))


@routes.patch("/v1/mcp-servers/{id}", needs="config:write", envelope="server")
async def patch_mcp_server(call: Call, id: str, body: Patch[McpFields]) -> McpServer:
    """Change an MCP server. A URL at another origin drops the credentials that this patch does not give again."""
    scope, vault = call.scope, call.platform.vault

    async def attempt() -> McpServer:
        stored = await MCP_SERVERS.get(scope, id)
        stored.require_etag(call.if_match)
        before = stored.opened(vault)
        after = patched(before, body)
        changed = await stage_server(batch := scope.batch(), scope, stored, after)
        await batch.commit()
        if any(value != getattr(before, name) for name, value in after if name not in NO_PART_OF_A_CONNECTION):
            await call.runtime.mcp.stop(scope, id)
        return await _shown(call, changed)

    return await until_settled(attempt)


@routes.delete("/v1/mcp-servers/{id}", needs="config:write")
async def delete_mcp_server(call: Call, id: str) -> None:
    """Delete an MCP server, and stop its process."""
    await MCP_SERVERS.delete(call.scope, id, call.if_match)
    await call.runtime.mcp.stop(call.scope, id, forget=True)


@routes.post("/v1/mcp-servers/{id}/toggle", needs="config:write", envelope="server")
async def toggle_mcp_server(call: Call, id: str, body: Toggle) -> McpServer:
    """Switch an MCP server on or off. Off also stops its process."""
    return await patch_mcp_server(call, id, Patch(McpFields, body.to_json()))


@routes.get("/v1/mcp-servers/processes", needs="config:read", envelope="processes")
async def list_mcp_processes(call: Call, query: Paging) -> Page[McpProcess]:
    """List the processes of local MCP servers that have been started."""
    if not call.runtime.mcp.launcher:
        raise no_processes()
    processes = [call.runtime.mcp.process(call.scope, server.id) for server in await MCP_SERVERS.all(call.scope)]
    return await page_of([process for process in processes if process.pid], lambda process: process.id, query)


@routes.post("/v1/mcp-servers/{id}/start", needs="config:write", envelope="process")
async def start_mcp_server(call: Call, id: str) -> McpProcess:
    """Start a local MCP server, unless it is running, and wait until it answers."""
    async with call.runtime.mcp.use(call.scope, id, await _endpoint(call, await _local(call, id))) as link:
        await link.connect()
    return call.runtime.mcp.process(call.scope, id)


@routes.post("/v1/mcp-servers/{id}/stop", needs="config:write", envelope="process")
async def stop_mcp_server(call: Call, id: str) -> McpProcess:
    """Stop a local MCP server: SIGTERM, then SIGKILL. The next use starts it again."""
    await _local(call, id)
    await call.runtime.mcp.stop(call.scope, id)
    return call.runtime.mcp.process(call.scope, id)


@routes.post("/v1/mcp-servers/{id}/call", needs="config:write", streams=True)
async def call_mcp_server(call: Call, id: str, body: RpcCall) -> RpcResult:
    """Send one JSON-RPC request to an MCP server."""
    server = await MCP_SERVERS.get(call.scope, id)
    if server.spec_path:
        raise Invalid("This server is an OpenAPI document, and speaks no JSON-RPC. Use its tools.")
    async with call.runtime.mcp.use(call.scope, id, await _endpoint(call, server)) as link:
        if server.is_process:  # the time that it takes to start is no part of the call's
            await link.connect()
        try:
            async with asyncio.timeout(server.seconds):
                result = await link.ask(lambda session: session.request(body.method, body.params))
        except TimeoutError:
            message = f"The MCP server did not answer in {server.seconds:g} s; the call may have taken effect."
            raise Unavailable(message, code="mcp_timeout") from None
        return RpcResult.model_validate({"result": link.endpoint.hide(result)})


async def _shown(call: Call, server: StoredMcpServer) -> McpServer:
    if server.signed_in_at:
        sign_in = await MCP_SIGN_INS.find(call.scope, server.id)
        server.sign_in_status = sign_in.status if sign_in else "needs_reauthorization"
    return server


async def _local(call: Call, server_id: str) -> StoredMcpServer:
    if not call.runtime.mcp.launcher:
        raise no_processes()
    server = await MCP_SERVERS.get(call.scope, server_id)
    if not server.is_process:
        raise Invalid(f"The MCP server {server_id!r} has no process: only a local server with a command has one.")
    return server


async def _endpoint(call: Call, server: StoredMcpServer) -> Endpoint:
    if not server.enabled:
        raise switched_off(server.id)
    return await server_endpoint(call.scope, server, NO_SECRETS)
