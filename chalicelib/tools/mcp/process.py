"""The port for local MCP servers. The emulator has an adapter; Lambda has none."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from chalicelib.platform.errors import NotByThisRoute


class LocalProcess(Protocol):
    pid: int
    started_at: datetime

    @property
    def running(self) -> bool: ...

    async def read_line(self) -> bytes:
        """Empty when the process has no more to say."""

    async def write_line(self, line: bytes) -> None: ...

    async def stop(self) -> None:
        """SIGTERM, then SIGKILL, to it and its children."""

    def last_words(self) -> str:
        """Once it has stopped: its exit status and the end of its stderr."""


Launcher = Callable[[Sequence[str], Mapping[str, str]], Awaitable[LocalProcess]]
"""Starts a command with some environment variables."""


def no_processes() -> NotByThisRoute:
    return NotByThisRoute(
        "Local MCP servers cannot run on AWS, because Lambda keeps no process between requests. "
        "Host the server elsewhere and add it as a remote one."
    )
