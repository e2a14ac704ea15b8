"""The whole service in one process: the gateway, queue delivery and the clock around the deployed handlers."""

import asyncio
import gc
import signal
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from ipaddress import ip_address
from pathlib import Path
from types import FrameType
from typing import NamedTuple

import uvicorn

from chalicelib.api.gateway import UVICORN_OPTIONS, Gateway
from chalicelib.platform.errors import SkerryError
from chalicelib.platform.settings import Settings
from chalicelib.runs.runtime import Runtime
from chalicelib.wiring import assemble
from skerry.app import app

from .backends import Backend, BackendName, open_backend
from .background import background
from .banner import announce, say
from .builtin import BuiltinModel
from .builtin.embeddings import BuiltinEmbedder
from .mcp_processes import launch


class Installation(NamedTuple):
    runtime: Runtime
    backend: Backend
    builtin: BuiltinModel


@asynccontextmanager
async def open_installation(name: BackendName, data_dir: Path, settings: Settings) -> AsyncIterator[Installation]:
    """Points the app at local adapters."""
    async with open_backend(name, data_dir, settings) as backend, aclosing(BuiltinModel(settings, say)) as builtin:
        app.runtime = assemble(backend.platform, builtin)
        app.runtime.knowledge.embedder.local = BuiltinEmbedder(say)
        app.runtime.mcp.launcher = launch
        async with aclosing(app.runtime.models), app.runtime.on_close:
            yield Installation(app.runtime, backend, builtin)


class _Server(uvicorn.Server):
    """Stops in order on a signal, and does not raise it again afterwards as uvicorn would."""

    def __init__(self, gateway: Gateway) -> None:
        config = uvicorn.Config(
            gateway,
            timeout_keep_alive=75,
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

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._gateway.close()
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SkerryError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host.") from None


async def serve(host: str, port: int, backend: BackendName, data_dir: Path, settings: Settings) -> None:
    names = {"localhost", host.lower(), str(settings.public_url.host) if settings.public_url else "localhost"}
    with listen(host, port) as listener:
        async with (
            open_installation(backend, data_dir, settings) as installation,
            background(installation.runtime, installation.backend.receive),
        ):
            address, port = listener.getsockname()[:2]
            installation.runtime.platform.exposed = bool(settings.public_url) or not ip_address(address).is_loopback
            gc.freeze()  # what start-up made stays for good, so no collection need walk it
            welcome = asyncio.create_task(announce(*installation, host, port))
            try:
                await _Server(Gateway(app, names)).serve([listener])
            finally:
                welcome.cancel()
    say("Stopped.")
