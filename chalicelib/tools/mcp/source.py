"""MCP servers' tools in the registry. A server that fails is left out, and is not waited for again at once."""

import asyncio
import logging
import time
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import partial

from pydantic import JsonValue

from chalicelib.platform.errors import SkerryError
from chalicelib.resources.alerts import Alert, raise_alert
from chalicelib.resources.base import JsonObject
from chalicelib.resources.mcp_servers import MCP_SERVERS, StoredMcpServer
from chalicelib.resources.scope import Scope
from chalicelib.tools.mcp.endpoint import endpoint_of
from chalicelib.tools.mcp.links import Links, load_sdk, switched_off
from chalicelib.tools.mcp.names import SEPARATOR, prefix_of, tool_name
from chalicelib.tools.mcp.offers import Offer, call_offer, list_offers
from chalicelib.tools.mcp.rest import call_operation, list_operations
from chalicelib.tools.tool import Tool, ToolContext, ToolError

log = logging.getLogger(__name__)

FRESH_SECONDS = 60
REMOTE_WAIT_SECONDS = 5
LOCAL_WAIT_SECONDS = 10
"""For a process to start, or a document to be read. A slower process goes on starting, and joins later runs."""
BACK_OFF = 10
"""A failure is believed for this many times as long as it took, so one that is quick is tried again at once."""


@dataclass(frozen=True)
class Listing:
    offers: Sequence[Offer]
    """After a failure, those last seen: calling one then tells the model what is wrong."""
    failed: bool
    version: str
    edition: object
    until: float


class McpTools:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._listings: dict[str, Listing] = {}

    async def __call__(self, context: ToolContext, wanted: Set[str] | None) -> Sequence[Tool]:
        scope = context.scope
        prefixes = {name.partition(SEPARATOR)[0] for name in wanted or () if SEPARATOR in name}

        def needed(server: StoredMcpServer) -> bool:
            if wanted is None:  # looking at the list of tools starts no process
                return not server.is_process or self._links.process(scope, server.id).running
            return server.id in wanted or prefix_of(server.id) in prefixes

        servers = [server for server in await MCP_SERVERS.all(scope) if server.enabled and needed(server)]
        listings = await asyncio.gather(*(self._listing(context, server) for server in servers))
        return [
            self._tool(server, offer)
            for server, listing in zip(servers, listings, strict=True)
            if context.run_id or not listing.failed
            for offer in listing.offers
        ]

    async def _listing(self, context: ToolContext, server: StoredMcpServer) -> Listing:
        scope, key = context.scope, context.scope.subject(server.id)
        known = self._listings.get(key)
        known = known if known and known.version == server.version else None
        if known and time.monotonic() < known.until and known.edition is self._links.edition(scope, server.id):
            return known
        if not server.spec_path:
            await load_sdk()
        started, seconds = time.monotonic(), REMOTE_WAIT_SECONDS
        if server.is_process or server.spec_path:
            seconds = LOCAL_WAIT_SECONDS
        try:
            offers, failure = await asyncio.wait_for(self._offers(scope, server), seconds), None
        except (SkerryError, TimeoutError) as error:
            offers, failure = list(known.offers if known else ()), str(error) or f"It did not answer in {seconds} s."
        now = time.monotonic()
        until = now + ((now - started) * BACK_OFF if failure else FRESH_SECONDS)
        listing = Listing(offers, bool(failure), server.version, self._links.edition(scope, server.id), until)
        self._listings[key] = listing
        if failure:
            await _report(context, server, failure)
        return listing

    async def _offers(self, scope: Scope, server: StoredMcpServer) -> list[Offer]:
        fields = server.opened(scope.platform.vault)
        endpoint = await endpoint_of(scope, fields)
        if server.spec_path:
            return await list_operations(scope.platform, fields, endpoint)
        async with self._links.use(scope, server.id, endpoint) as link:
            return await list_offers(link)

    def _tool(self, server: StoredMcpServer, offer: Offer) -> Tool:
        asks = server.approval == "ask" or (server.approval != "approve_all" and not offer.reads_only)
        return Tool(
            name=tool_name(server.id, offer.name),
            display_name=offer.title or offer.name,
            description=offer.description,
            input_schema=offer.input_schema,
            run=partial(self._run, server, offer),
            # An MCP server's hints are its own word, which is not enough to run a call twice.
            repeatable=bool(offer.operation and offer.reads_only),
            timeout_seconds=server.seconds,
            source="mcp",
            category=server.name,
            toolkit=server.id,
            remote=server.server_type == "remote",
            risk_tier="low" if offer.reads_only else "high" if offer.destroys else "medium",
            risk_explanation=None if offer.reads_only else f"It may change things through {server.name}.",
            requires_approval=asks,
        )

    async def _run(
        self, listed: StoredMcpServer, offer: Offer, context: ToolContext, arguments: JsonObject
    ) -> JsonValue:
        scope = context.scope
        server = await MCP_SERVERS.get(scope, listed.id)
        if not server.enabled:
            raise switched_off(server.id)
        if server.spec_path != listed.spec_path:
            raise ToolError(f"The MCP server {server.id!r} was changed during this run, so the tool did not run.")
        endpoint = await endpoint_of(scope, server.opened(scope.platform.vault))
        if offer.operation:
            return await call_operation(context, endpoint, offer, arguments)
        async with self._links.use(scope, server.id, endpoint) as link:
            return await call_offer(link, context, offer.name, arguments)


async def _report(context: ToolContext, server: StoredMcpServer, failure: str) -> None:
    message = f"The tools of {server.name!r} could not be listed. {failure}"
    log.warning("%s", message)
    alert = Alert(id=f"mcp:{server.id}", type="mcp_unavailable", message=message, run_id=context.run_id)
    await raise_alert(context.scope, alert)
