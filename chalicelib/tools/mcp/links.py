"""The connections that this process holds. Lambda holds none: each lasts for one use."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from chalicelib.platform.errors import Conflict, Unavailable
from chalicelib.resources.base import CamelModel, Time
from chalicelib.resources.mcp_servers import MCP_SERVERS
from chalicelib.resources.scope import Scope
from chalicelib.tools.mcp.link import Link
from chalicelib.tools.mcp.process import Launcher, no_processes

if TYPE_CHECKING:
    from chalicelib.tools.mcp.endpoint import Endpoint


class McpProcess(CamelModel):
    id: str
    pid: int | None = None
    started_at: Time | None = None
    running: bool = False


@cache
def _import_sdk() -> None:
    import_module("chalicelib.tools.mcp.sdk")


async def load_sdk() -> None:
    """It takes about a second, which the event loop cannot spare."""
    await asyncio.to_thread(_import_sdk)


class Links:
    def __init__(self) -> None:
        self.launcher: Launcher | None = None
        """Set by the emulator, which stays up. Connections are kept only then."""
        self._kept: dict[str, Link] = {}
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def edition(self, scope: Scope, server_id: str) -> object:
        """None unless the server is connected; another value whenever its tools may have changed."""
        link = self._kept.get(scope.subject(server_id))
        return link.edition if link and link.ready else None

    def process(self, scope: Scope, server_id: str) -> McpProcess:
        link = self._kept.get(scope.subject(server_id))
        if not (link and (process := link.process)):
            return McpProcess(id=server_id)
        return McpProcess(id=server_id, pid=process.pid, started_at=process.started_at, running=process.running)

    @asynccontextmanager
    async def use(self, scope: Scope, server_id: str, endpoint: "Endpoint") -> AsyncIterator[Link]:
        if endpoint.command and not self.launcher:
            raise no_processes()
        await load_sdk()
        link = await self._keep(scope, server_id, endpoint) if self.launcher else None
        link = link or Link(server_id, scope.platform, endpoint, None)
        link.users += 1
        try:
            yield link
        finally:
            link.users -= 1
            if not link.users and self._kept.get(scope.subject(server_id)) is not link:
                await link.close()

    async def _keep(self, scope: Scope, server_id: str, endpoint: "Endpoint") -> Link:
        assert self.launcher
        key = scope.subject(server_id)
        async with self._turns[key]:
            if old := self._kept.get(key):
                if old.endpoint == endpoint and await old.usable():
                    return old
                if old.process or not old.users:  # otherwise its last user closes it
                    await old.close()
            # Read in this turn, so that a server that was just switched off or deleted is not started again.
            if not (await MCP_SERVERS.get(scope, server_id)).enabled:
                raise switched_off(server_id)
            try:
                process = await self.launcher(endpoint.command, endpoint.env) if endpoint.command else None
            except OSError as error:
                advice = " Give the program alone as command, and the rest as args." * (" " in endpoint.command[0])
                cause = f"The MCP server {server_id!r} could not start {endpoint.command[0]!r}: {error.strerror}."
                raise Unavailable(cause + advice, code="mcp_unavailable") from None
            self._kept[key] = Link(server_id, scope.platform, endpoint, process)
            return self._kept[key]

    async def stop(self, scope: Scope, server_id: str, *, forget: bool = False) -> None:
        key = scope.subject(server_id)
        async with self._turns[key]:
            if link := self._kept.pop(key, None) if forget else self._kept.get(key):
                await link.close()

    async def aclose(self) -> None:
        await asyncio.gather(*(link.close() for link in self._kept.values()))


def switched_off(server_id: str) -> Conflict:
    return Conflict(f"The MCP server {server_id!r} is switched off.", code="mcp_server_disabled")
