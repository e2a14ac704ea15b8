"""Connections that a process keeps up for as long as it runs: the relay, and a chat service's socket."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NoReturn

from chalicelib.platform.errors import Forbidden, SkerryError

State = Literal["idle", "connecting", "connected", "failed"]

FIRST_PAUSE_SECONDS = 0.5
STEADY_SECONDS = 60
"""After a connection that lasted this long, the pauses begin again at the shortest."""
REFUSED_PAUSE_SECONDS = 900


@dataclass
class Link:
    """How a connection is doing."""

    state: State = "connecting"
    last_error: str | None = None
    since: datetime = field(default_factory=lambda: datetime.now(UTC))
    on_change: Callable[["Link"], None] = lambda link: None

    def become(self, state: State, error: str | None = None) -> None:
        before = (self.state, self.last_error)
        if state != self.state:
            self.state, self.since = state, datetime.now(UTC)
        self.last_error = error or self.last_error
        if (self.state, self.last_error) != before:
            self.on_change(self)

    async def keep_up(self, hold: Callable[[], Awaitable[None]], longest_pause: float) -> NoReturn:
        """`hold` connects, says so, and ends with the connection. It raises `Forbidden` if only a person can help."""
        pause = FIRST_PAUSE_SECONDS
        while True:
            began, is_refused = time.monotonic(), False
            try:
                await hold()
            except SkerryError as error:
                is_refused = isinstance(error, Forbidden)
                self.become("failed", str(error))
            else:
                self.become("connecting")
            if time.monotonic() - began > STEADY_SECONDS:
                pause = FIRST_PAUSE_SECONDS
            await asyncio.sleep((REFUSED_PAUSE_SECONDS if is_refused else pause) * random.uniform(0.8, 1))
            pause = min(2 * pause, longest_pause)


@dataclass(frozen=True)
class Relay:
    destination: str
    remote_port: int
    link: Link = field(default_factory=Link)
