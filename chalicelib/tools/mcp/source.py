"""Puts MCP servers' tools in the registry. A server that fails is left out, and is not waited for again at once."""

import asyncio
import logging
import time
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from pydantic import JsonValue

from chalicelib.platform.errors import SkerryError, Unavailable
from chalicelib.providers.names import wire_tool_name
from chalicelib.resources.alerts import Alert, raise_alert
from chalicelib.resources.base import JsonObject
from chalicelib.resources.mcp_servers import MCP_SERVERS, SEPARATOR, StoredMcpServer, prefix_of
from chalicelib.resources.scope import Scope
from chalicelib.tools.mcp.endpoint import is_per_user, server_endpoint
from chalicelib.tools.mcp.loading import load_sdk
from chalicelib.tools.mcp.pool import McpClientPool, switched_off
from chalicelib.tools.mcp.rest import call_operation, list_operations
from chalicelib.tools.mcp.tools import ListedTool, call_tool, list_tools
from chalicelib.tools.tool import Tool, ToolContext, ToolError
from chalicelib.tools.user_values import RunSecrets, UnusableValue

log = logging.getLogger(__name__)

FRESH_SECONDS = 60
REMOTE_WAIT_SECONDS = 5
LOCAL_WAIT_SECONDS = 10
"""For a process to start, or a document to be read. A slower process goes on starting, and joins later runs."""
BACK_OFF = 10
"""A failure is believed for this many times as long as it took, so one that is quick is tried again at once."""


@dataclass(frozen=True)
class Listing:
    tools: Sequence[ListedTool]
    """After a failure, those last seen: calling one then tells the model what is wrong."""
    failed: bool
    version: str
    tools_version: object
    until: float


class McpTools:
    def __init__(self, pool: McpClientPool) -> None:
        self._pool = pool
        self._listings: dict[str, Listing] = {}

    async def __call__(self, context: ToolContext, wanted: Set[str] | None) -> Sequence[Tool]:
        scope = context.scope
        prefixes = {name.partition(SEPARATOR)[0] for name in wanted or () if SEPARATOR in name}

        def needed(server: StoredMcpServer) -> bool:
            if wanted is None:  # looking at the list of tools starts no process
                return not server.is_process or self._pool.process(scope, server.id).running
            return server.id in wanted or prefix_of(server.id) in prefixes

        servers = [server for server in await MCP_SERVERS.all(scope) if server.enabled and needed(server)]
        listings = await asyncio.gather(*(self._listing(context, server) for server in servers))
        return [
            self._tool(server, listed)
            for server, listing in zip(servers, listings, strict=True)
            if context.run_id or not listing.failed
            for listed in listing.tools
        ]

    async def _listing(self, context: ToolContext, server: StoredMcpServer) -> Listing:
        scope, key = context.scope, context.scope.subject(server.id)
        per_user = _is_per_user(scope, server)
        if per_user and context.run_id:  # what one user is shown is not kept, as it may not be another's to see
            listing = await self._list_anew(context, server, None, per_user)
            return replace(listing, tools=[_without(context.secrets, listed) for listed in listing.tools])
        known = self._listings.get(key)
        known = known if known and known.version == server.version else None
        if (
            known
            and time.monotonic() < known.until
            and known.tools_version is self._pool.tools_version(scope, server.id)
        ):
            return known
        listing = self._listings[key] = await self._list_anew(context, server, known, per_user)
        return listing

    async def _list_anew(
        self, context: ToolContext, server: StoredMcpServer, known: Listing | None, per_user: bool
    ) -> Listing:
        if not server.spec_path:
            await load_sdk()
        started, seconds = time.monotonic(), REMOTE_WAIT_SECONDS
        if server.is_process or server.spec_path:
            seconds = LOCAL_WAIT_SECONDS
        try:
            tools, failure = await asyncio.wait_for(self._list_tools(context, server, per_user), seconds), None
        except (SkerryError, TimeoutError) as error:
            tools, failure = list(known.tools if known else ()), str(error) or f"It did not answer in {seconds} s."
        now = time.monotonic()
        until = now + ((now - started) * BACK_OFF if failure else FRESH_SECONDS)
        version = self._pool.tools_version(context.scope, server.id)
        if failure and (context.run_id or not per_user):  # a server for users may well refuse a caller who is none
            await _report(context, server, context.secrets.hide_text(failure))
        return Listing(tools, bool(failure), server.version, version, until)

    async def _list_tools(self, context: ToolContext, server: StoredMcpServer, per_user: bool) -> list[ListedTool]:
        scope = context.scope
        if per_user and not context.run_id:
            return await self._list_at(scope, server, None)
        try:
            return await self._list_at(scope, server, context.secrets)
        except UnusableValue:
            # If the server lists its tools to anyone, a call can then tell the model which value is missing.
            with suppress(SkerryError):
                return await self._list_at(scope, server, None)
            raise

    async def _list_at(self, scope: Scope, server: StoredMcpServer, secrets: RunSecrets | None) -> list[ListedTool]:
        endpoint = await server_endpoint(scope, server, secrets)
        if server.spec_path:
            return await list_operations(scope.platform, server.opened(scope.platform.vault), endpoint)
        async with self._pool.use(scope, server.id, endpoint) as client:
            return await list_tools(client)

    def _tool(self, server: StoredMcpServer, listed: ListedTool) -> Tool:
        asks = server.approval == "ask" or (server.approval != "approve_all" and not listed.reads_only)
        return Tool(
            name=tool_name(server.id, listed.name),
            display_name=listed.title or listed.name,
            description=listed.description,
            input_schema=listed.input_schema,
            run=partial(self._run, server, listed),
            # An MCP server's hints are its own word, which is not enough to run a call twice.
            repeatable=bool(listed.operation and listed.reads_only),
            timeout_seconds=server.seconds,
            source="mcp",
            category=server.name,
            toolkit=server.id,
            remote=server.server_type == "remote",
            risk_tier="low" if listed.reads_only else "high" if listed.destroys else "medium",
            risk_explanation=None if listed.reads_only else f"It may change things through {server.name}.",
            requires_approval=asks,
        )

    async def _run(
        self, listed_by: StoredMcpServer, listed: ListedTool, context: ToolContext, arguments: JsonObject
    ) -> JsonValue:
        scope = context.scope
        server = await MCP_SERVERS.get(scope, listed_by.id)
        if not server.enabled:
            raise switched_off(server.id)
        if server.spec_path != listed_by.spec_path:
            raise ToolError(f"The MCP server {server.id!r} was changed during this run, so the tool did not run.")
        endpoint = await server_endpoint(scope, server, context.secrets)
        if listed.operation:
            return await call_operation(context, endpoint, listed, arguments)
        async with self._pool.use(scope, server.id, endpoint) as client:
            return await call_tool(client, context, listed.name, arguments)


def _is_per_user(scope: Scope, server: StoredMcpServer) -> bool:
    try:
        return bool(server.has_auth_token or server.header_names) and is_per_user(server.opened(scope.platform.vault))
    except Unavailable:  # its secrets cannot be opened, which listing its tools will report
        return False


def _without(secrets: RunSecrets, listed: ListedTool) -> ListedTool:
    """Hides a run's secrets in what the model is told of a tool."""
    schema = secrets.hide(listed.input_schema)
    assert isinstance(schema, dict)
    return replace(listed, description=secrets.hide_text(listed.description), input_schema=schema)


async def _report(context: ToolContext, server: StoredMcpServer, failure: str) -> None:
    message = f"The tools of {server.name!r} could not be listed. {failure}"
    log.warning("%s", message)
    alert = Alert(id=f"mcp:{server.id}", type="mcp_unavailable", message=message, run_id=context.run_id)
    await raise_alert(context.scope, alert)


def tool_name(server_id: str, name: str) -> str:
    """Returns `<server>__<tool>`, in a form that is valid for every vendor and never the name of another tool."""
    return wire_tool_name(prefix_of(server_id) + SEPARATOR + name)
