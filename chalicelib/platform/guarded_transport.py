"""Sends each request to the very address that the guard checked, and bounds what comes back."""

import asyncio
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from functools import cache

import httpx2

from chalicelib.platform.addresses import Address
from chalicelib.platform.egress import Guard, Refused, too_large

PORTS = {"http": 80, "https": 443}


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def direct() -> httpx2.AsyncBaseTransport:
    return httpx2.AsyncHTTPTransport(verify=_tls())


class GuardedTransport(httpx2.AsyncBaseTransport):
    def __init__(self, guard: Guard, connect: Callable[[], httpx2.AsyncBaseTransport], max_bytes: int) -> None:
        self._guard, self._max_bytes = guard, max_bytes
        # A pool for each name: a connection whose certificate proved one name must not serve another at that address.
        self._pools: defaultdict[str, httpx2.AsyncBaseTransport] = defaultdict(connect)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        host = url.raw_host.decode("ascii")
        if url.scheme not in PORTS or not host or not 0 < (PORTS[url.scheme] if url.port is None else url.port) < 2**16:
            raise Refused("Only http:// and https:// URLs with a host and a valid port are reached.")
        try:
            *first, last = await self._guard.addresses(host, url.port or PORTS[url.scheme])
        except (OSError, ValueError):
            raise httpx2.ConnectError(f"the name {host} was not found") from None
        for address in first:
            try:
                return await self._send(request, host, address)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                continue
        return await self._send(request, host, last)

    async def _send(self, request: httpx2.Request, host: str, address: Address) -> httpx2.Response:
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=str(address)),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host},
        )
        try:
            packed = await self._pools[host].handle_async_request(pinned)
        except AttributeError as error:  # uvloop has no socket for a lost connection, and anyio counts on one
            if error.obj is not None or error.name != "getpeername":
                raise
            raise httpx2.ConnectError("the connection was closed as it opened") from None
        headers = httpx2.Headers(packed.headers)
        if "content-encoding" in headers:
            del headers["content-encoding"]
            headers.pop("content-length", None)
        body = _Unpacked(packed, self._max_bytes)
        return httpx2.Response(packed.status_code, headers=headers, stream=body, extensions=packed.extensions)

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()


class _Unpacked(httpx2.AsyncByteStream):
    """Unpacking here, below the client, also bounds the bodies that it reads by itself, such as a redirect's."""

    def __init__(self, packed: httpx2.Response, max_bytes: int) -> None:
        self._packed, self._max_bytes = packed, max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        # Layers inside layers can unpack for minutes to nothing at all, which no count of bytes would stop.
        if "," in self._packed.headers.get("content-encoding", ""):
            raise httpx2.DecodingError("The reply is compressed more than once.")
        size = 0
        async with aclosing(self._packed.aiter_bytes()) as chunks:
            async for chunk in chunks:
                size += len(chunk)
                if size > self._max_bytes:
                    raise too_large(self._max_bytes)
                yield chunk
                await asyncio.sleep(0)  # one packet may unpack to many megabytes

    async def aclose(self) -> None:
        await self._packed.aclose()
