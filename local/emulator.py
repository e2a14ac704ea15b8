"""The whole service in one process: the gateway, queue delivery and the clock around the deployed handlers."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from chalicelib.api.gateway import Gateway
from chalicelib.platform.settings import Settings
from chalicelib.resources.credentials import adopt_variables
from chalicelib.runs.runtime import Runtime
from chalicelib.wiring import assemble
from skerry.app import app

from .backend_names import BackendName
from .backends import Backend, open_backend
from .background import background
from .banner import announce, say
from .builtin import BuiltinModel
from .builtin.embeddings import BuiltinEmbedder, EnglishEncoder, MultilingualEncoder
from .chat.sockets import Sockets
from .child_processes import launch
from .http_server import HttpServer, listen
from .request_log import request_log
from .spooling import LargeBodies, SpoolingExchange

if TYPE_CHECKING:
    from .relay import Tunnel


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


async def serve(
    host: str, port: int, backend: BackendName, data_dir: Path, settings: Settings, tunnel: "Tunnel | None" = None
) -> None:
    if tunnel:  # with a public address, the server counts as exposed
        settings.public_url = settings.public_url or tunnel.default_url()
    names = {"localhost", host.lower(), *settings.allowed_hosts}
    names |= {str(settings.public_url.host)} if settings.public_url else set()
    is_proxied = bool(settings.public_url or settings.allowed_hosts or settings.trusted_proxies)
    with listen(host, port) as listener, request_log(settings.log_requests):
        async with (
            open_installation(backend, data_dir, settings) as installation,
            background(installation.runtime, installation.backend.receive) as work,
        ):
            platform = installation.runtime.platform
            await adopt_variables(platform)
            address, port = listener.getsockname()[:2]
            platform.exposed = is_proxied or not ip_address(address).is_loopback
            await installation.runtime.models.warm_up()
            platform.relay = tunnel.relay if tunnel else None
            gc.freeze()  # what start-up made stays for good, so no collection need walk it
            gc.enable()
            exchange = partial(SpoolingExchange, LargeBodies())
            gateway = Gateway(app, None if "*" in names else names, exchange, settings.trusted_proxies)
            welcome = asyncio.create_task(announce(*installation, host, port))
            try:
                async with Sockets(platform).kept_up(), AsyncExitStack() as stack:
                    relayed = await stack.enter_async_context(tunnel.kept_up()) if tunnel else {}
                    await HttpServer(gateway, platform, work, relayed).serve([listener, *relayed])
            finally:
                welcome.cancel()
    say("Stopped.")
