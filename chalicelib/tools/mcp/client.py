"""The connection to one MCP server, and the port through which a local server's process is started."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Protocol, TypeVar

from chalicelib.platform.errors import NotByThisRoute, Unavailable
from chalicelib.platform.ports import Platform
from chalicelib.tools.mcp.endpoint import Endpoint
from chalicelib.tools.tool import ToolError

if TYPE_CHECKING:
    from chalicelib.tools.mcp.sdk import Session

T = TypeVar("T")

CONNECT_SECONDS = 120
"""The first start of an `npx` server downloads it."""
PING_SECONDS = 3
CLOSE_SECONDS = 2


class LocalProcess(Protocol):
    """The port for a local server's process. The emulator has an adapter; Lambda has none."""

    pid: int
    started_at: datetime

    @property
    def running(self) -> bool: ...

    async def read_line(self) -> bytes:
        """Returns the next line of output, which is empty when there is no more."""

    async def write_line(self, line: bytes) -> None: ...

    async def stop(self) -> None:
        """Sends SIGTERM, then SIGKILL, to the process and its children."""

    def last_words(self) -> str:
        """Returns the exit status and the end of stderr, once the process has stopped."""


Launcher = Callable[[Sequence[str], Mapping[str, str]], Awaitable[LocalProcess]]
"""Starts a command with some environment variables."""


def no_processes() -> NotByThisRoute:
    return NotByThisRoute(
        "Local MCP servers cannot run on AWS, because Lambda keeps no process between requests. "
        "Host the server elsewhere and add it as a remote one."
    )


class McpClient:
    """One connection to one server. A task owns it, because the SDK must open and close it in the same task."""

    def __init__(self, name: str, platform: Platform, endpoint: Endpoint, process: LocalProcess | None) -> None:
        from chalicelib.tools.mcp.sdk import Session

        self.endpoint, self.process = endpoint, process
        self.users = 0
        self.tools_version = object()
        """Replaced when the server says that its tools have changed."""
        self._name = name
        self._session = Session(self._note_new_tools, self._stop_holding)
        self._opened, self._closing = asyncio.Event(), asyncio.Event()
        self._connected = False
        self._failure: BaseException | None = None
        self._limit = asyncio.timeout(CONNECT_SECONDS)
        self._task = asyncio.create_task(self._hold(platform), context=contextvars.Context())

    @property
    def alive(self) -> bool:
        return not self._closing.is_set() and (self.process is None or self.process.running)

    @property
    def ready(self) -> bool:
        return self.alive and self._connected

    async def usable(self) -> bool:
        """A remote server is asked before the call, because a call that finds it gone could not be sent again."""
        if self.process or self.users or not self.ready:
            return self.alive
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._session.is_known(), PING_SECONDS)
        return False

    async def connect(self) -> None:
        await self._opened.wait()
        if not self._connected:
            raise Unavailable(await self._why("could not be connected", self._failure), code="mcp_unavailable")

    async def ask(self, question: Callable[["Session"], Awaitable[T]]) -> T:
        await self.connect()
        try:
            return await question(self._session)
        except Exception as error:
            if not self._session.is_in_doubt(error):
                message = f"The MCP server {self._name!r} answered with an error: {self._session.explain(error)}"
                raise ToolError(self.endpoint.hide_all(message), code="mcp_error") from None
            cause = await self._why("broke off; the call may have taken effect, and was not sent again", error)
            raise Unavailable(cause, code="mcp_unavailable", in_doubt=True) from None

    async def close(self) -> None:
        self._stop_holding()
        await asyncio.wait([self._task])

    async def _why(self, what: str, error: BaseException | None) -> str:
        if not self.alive:
            await asyncio.wait([self._task])
        error = self._failure or error
        cause = self._session.explain(error) if error else "it was stopped"
        words = self.endpoint.hide_all(self.process.last_words()) if self.process and self._task.done() else ""
        if len(words) > 1500:
            words = f"{words[:100]} … {words[-1400:]}"
        return self.endpoint.hide_all(f"The MCP server {self._name!r} {what}: {cause}. {words}".strip())

    def _note_new_tools(self) -> None:
        self.tools_version = object()

    def _stop_holding(self) -> None:
        if not self._closing.is_set():
            self._closing.set()
            with suppress(RuntimeError):  # the task has not begun, or is past its limit
                self._limit.reschedule(asyncio.get_running_loop().time() + (CLOSE_SECONDS if self._connected else 0))

    async def _hold(self, platform: Platform) -> None:
        try:
            async with self._limit, AsyncExitStack() as stack:
                if self._closing.is_set():
                    return
                if self.process:
                    await self._session.over_stdio(stack, self.process)
                else:
                    await self._session.over_http(stack, platform, self.endpoint)
                self._connected = True
                self._opened.set()
                if not self._closing.is_set():
                    self._limit.reschedule(None)
                await self._closing.wait()
        except Exception as error:
            self._failure = None if self._closing.is_set() else error
        finally:
            self._closing.set()
            self._opened.set()
            if self.process:
                await self.process.stop()
