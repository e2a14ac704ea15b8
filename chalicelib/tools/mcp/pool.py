"""The connections to MCP servers that this process holds.

On Lambda, and wherever a connection carries a user's id or secret, it lasts for one use.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from chalicelib.platform.errors import Conflict, Unavailable
from chalicelib.resources.base import CamelModel, Time
from chalicelib.resources.mcp_servers import MCP_SERVERS
from chalicelib.resources.scope import Scope
from chalicelib.tools.mcp.client import Launcher, McpClient, no_processes
from chalicelib.tools.mcp.loading import load_sdk

if TYPE_CHECKING:
    from chalicelib.tools.mcp.endpoint import Endpoint


class McpProcess(CamelModel):
    id: str
    pid: int | None = None
    started_at: Time | None = None
    running: bool = False


class McpClientPool:
    def __init__(self) -> None:
        self.launcher: Launcher | None = None
        """Set by the emulator, which stays up. Connections are kept only then."""
        self._clients: dict[str, McpClient] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def tools_version(self, scope: Scope, server_id: str) -> object:
        """Returns None unless the server is connected, and a new value whenever its tools may have changed."""
        client = self._clients.get(scope.subject(server_id))
        return client.tools_version if client and client.ready else None

    def process(self, scope: Scope, server_id: str) -> McpProcess:
        client = self._clients.get(scope.subject(server_id))
        if not (client and (process := client.process)):
            return McpProcess(id=server_id)
        return McpProcess(id=server_id, pid=process.pid, started_at=process.started_at, running=process.running)

    @asynccontextmanager
    async def use(self, scope: Scope, server_id: str, endpoint: "Endpoint") -> AsyncIterator[McpClient]:
        if endpoint.command and not self.launcher:
            raise no_processes()
        await load_sdk()
        client = await self._keep(scope, server_id, endpoint) if self.launcher and not endpoint.per_user else None
        client = client or McpClient(server_id, scope.platform, endpoint, None)
        client.users += 1
        try:
            yield client
        finally:
            client.users -= 1
            if not client.users and self._clients.get(scope.subject(server_id)) is not client:
                await client.close()

    async def _keep(self, scope: Scope, server_id: str, endpoint: "Endpoint") -> McpClient:
        assert self.launcher
        key = scope.subject(server_id)
        async with self._locks[key]:
            if old := self._clients.get(key):
                if old.endpoint == endpoint and await old.usable():
                    return old
                if old.process or not old.users:  # otherwise its last user closes it
                    await old.close()
            # Read under the lock, so that a server that was just switched off or deleted is not started again.
            if not (await MCP_SERVERS.get(scope, server_id)).enabled:
                raise switched_off(server_id)
            try:
                process = await self.launcher(endpoint.command, endpoint.env) if endpoint.command else None
            except OSError as error:
                advice = " Give the program alone as command, and the rest as args." * (" " in endpoint.command[0])
                cause = f"The MCP server {server_id!r} could not start {endpoint.command[0]!r}: {error.strerror}."
                raise Unavailable(cause + advice, code="mcp_unavailable") from None
            self._clients[key] = McpClient(server_id, scope.platform, endpoint, process)
            return self._clients[key]

    async def stop(self, scope: Scope, server_id: str, *, forget: bool = False) -> None:
        key = scope.subject(server_id)
        async with self._locks[key]:
            if client := self._clients.pop(key, None) if forget else self._clients.get(key):
                await client.close()

    async def aclose(self) -> None:
        await asyncio.gather(*(client.close() for client in self._clients.values()))


def switched_off(server_id: str) -> Conflict:
    return Conflict(f"The MCP server {server_id!r} is switched off.", code="mcp_server_disabled")
