"""The guarded transport on the server's own event loop, against a listener on loopback."""

import asyncio
import socket
from types import SimpleNamespace

import anyio
import httpx2
import pytest
import uvloop

from chalicelib.platform.egress import egress
from chalicelib.platform.settings import Settings


def test_a_connection_that_is_lost_as_it_opens_is_a_failure_to_connect(monkeypatch):
    connect = anyio.connect_tcp

    async def lose_it(**options):
        stream = await connect(**options)
        await anyio.aclose_forcefully(stream)
        await asyncio.sleep(0)
        return stream

    async def post(port):
        async with egress(SimpleNamespace(settings=Settings()), chosen_by="operator") as client:
            await client.post(f"http://127.0.0.1:{port}")

    monkeypatch.setattr(anyio, "connect_tcp", lose_it)
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(httpx2.ConnectError, match="closed"):
        uvloop.run(post(listener.getsockname()[1]))
