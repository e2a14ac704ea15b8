"""The whole service in one process: the gateway, queue delivery and the clock around the deployed handlers."""

import asyncio
import gc
import signal
import socket
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple, cast

import uvicorn

from chalicelib.api.gateway import UVICORN_OPTIONS, Gateway
from chalicelib.platform.errors import SkerryError
from chalicelib.platform.settings import Settings
from chalicelib.resources.credentials import adopt_variables
from chalicelib.runs.runtime import Runtime
from chalicelib.wiring import assemble
from skerry.app import app

from .backends import Backend, open_backend
from .background import background
from .banner import announce, say
from .builtin import BuiltinModel
from .builtin.embeddings import BuiltinEmbedder, EnglishEncoder, MultilingualEncoder
from .connections import IDLE_SECONDS, Connection, Shares
from .mcp_processes import launch
from .spooling import LargeBodies, SpoolingExchange
from .storage.stores import BackendName

UNSENT_BYTES = 128 * 1024
"""The kernel would otherwise take megabytes of a reply at a time, and a slow reader would look like a stalled one."""


class Installation(NamedTuple):
    runtime: Runtime
    backend: Backend
    builtin: BuiltinModel


@asynccontextmanager
async def open_installation(name: BackendName, data_dir: Path, settings: Settings) -> AsyncIterator[Installation]:
    """Points the app at local adapters."""
    async with open_backend(name, data_dir, settings) as backend, aclosing(BuiltinModel(settings, say)) as builtin:
        app.runtime = assemble(backend.platform, builtin)
        app.runtime.knowledge.embedder.local = BuiltinEmbedder(EnglishEncoder, say)
        app.runtime.knowledge.multilingual.local = BuiltinEmbedder(MultilingualEncoder, say)
        app.runtime.mcp.launcher = launch
        async with aclosing(app.runtime.models), app.runtime.on_close:
            yield Installation(app.runtime, backend, builtin)


class _Server(uvicorn.Server):
    """Stops in order on a signal, and does not raise it again afterwards as uvicorn would."""

    def __init__(self, gateway: Gateway) -> None:
        config = uvicorn.Config(
            gateway,
            http=cast(Any, partial(Connection, Shares())),
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=2,
            **UVICORN_OPTIONS,
        )
        super().__init__(config)
        self._gateway = gateway

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle_exit)
        yield

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.should_exit = True

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:  # once a second
            now = time.monotonic()
            for connection in list(self.server_state.connections):
                cast(Connection, connection).cut_if_overdue(now)
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._gateway.close()
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SkerryError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host.") from None
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # Windows has none
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, UNSENT_BYTES)
    return listener


async def serve(host: str, port: int, backend: BackendName, data_dir: Path, settings: Settings) -> None:
    names = {"localhost", host.lower(), str(settings.public_url.host) if settings.public_url else "localhost"}
    with listen(host, port) as listener:
        async with (
            open_installation(backend, data_dir, settings) as installation,
            background(installation.runtime, installation.backend.receive),
        ):
            await adopt_variables(installation.runtime.platform)
            address, port = listener.getsockname()[:2]
            installation.runtime.platform.exposed = bool(settings.public_url) or not ip_address(address).is_loopback
            gc.freeze()  # what start-up made stays for good, so no collection need walk it
            welcome = asyncio.create_task(announce(*installation, host, port))
            try:
                await _Server(Gateway(app, names, partial(SpoolingExchange, LargeBodies()))).serve([listener])
            finally:
                welcome.cancel()
    say("Stopped.")
