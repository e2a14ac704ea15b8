"""The HTTP server, and how it stops."""

import asyncio
import signal
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from types import FrameType
from typing import Any, cast

import uvicorn

from chalicelib.api.gateway import UVICORN_OPTIONS, Gateway
from chalicelib.platform.errors import SkerryError
from chalicelib.platform.ports import Platform

from .background import Background
from .connections import IDLE_SECONDS, Connection, Shares

UNSENT_BYTES = 128 * 1024
"""The kernel would otherwise take megabytes of a reply at a time, and a slow reader would look like a stalled one."""
LAST_REQUEST_SECONDS = 1
"""While the server drains, a connection that is open has this long for a request that may be on its way."""


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SkerryError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host.") from None
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # Windows has none
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, UNSENT_BYTES)
    return listener


class HttpServer(uvicorn.Server):
    """SIGTERM drains it. Ctrl-C, or a second signal, stops it soon. Unlike uvicorn, it raises neither again."""

    def __init__(
        self, gateway: Gateway, platform: Platform, background: Background, senders: Mapping[socket.socket, str]
    ) -> None:
        """Whatever connects to a listener in `senders` counts as coming from the address given there."""
        by_address = {listener.getsockname(): sender for listener, sender in senders.items()}
        self._new_connection = partial(Connection, Shares(), by_address)
        config = uvicorn.Config(
            gateway,
            http=cast(Any, self._new_connection),
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=2,
            **UVICORN_OPTIONS,
        )
        super().__init__(config)
        self._gateway, self._platform, self._background = gateway, platform, background
        self._drains = False

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle_exit)
        yield

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._drains, self.should_exit = sig == signal.SIGTERM and not self.should_exit, True

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:  # once a second
            now = time.monotonic()
            for connection in list(self.server_state.connections):
                cast(Connection, connection).cut_if_overdue(now)
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._platform.stopping = True
        if self._drains:
            await self._drain(sockets or [])
        self._gateway.close()
        await super().shutdown(sockets)

    async def _drain(self, listeners: list[socket.socket]) -> None:
        settings = self._platform.settings
        self._gateway.keeps_alive = False
        await self._pause(settings.stop_delay_seconds)
        self._background.take_no_more()
        await self._stop_listening(listeners)
        if self.server_state.connections:
            await self._pause(LAST_REQUEST_SECONDS)
        await self._pause(settings.drain_seconds, lambda: self._gateway.is_busy or self._background.is_busy)

    async def _pause(self, seconds: float, is_needed: Callable[[], bool] = lambda: True) -> None:
        """It polls, as uvicorn does, because a signal's handler may not touch the event loop."""
        until = time.monotonic() + seconds
        while self._drains and time.monotonic() < until and is_needed():  # noqa: ASYNC110
            await asyncio.sleep(0.05)

    async def _stop_listening(self, listeners: list[socket.socket]) -> None:
        """Closing a listener resets the connections that the kernel has accepted for it, so they are taken first."""
        copies, waiting = [listener.dup() for listener in listeners], []
        for server in self.servers:
            server.close()
        for listener in listeners:
            listener.close()
        await asyncio.sleep(0)  # uvloop closes on its next turn
        for copy in copies:
            with copy, suppress(OSError):
                copy.setblocking(False)
                while True:
                    waiting.append(copy.accept()[0])
        connection = partial(self._new_connection, config=self.config, server_state=self.server_state, app_state={})
        for accepted in waiting:
            with suppress(OSError):
                await asyncio.get_running_loop().connect_accepted_socket(connection, accepted)
