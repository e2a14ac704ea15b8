"""HTTP to one account, for the SDKs too: the proxy, the trusted certificates, and failures as `CallFailed`."""

import asyncio
import ipaddress
import socket
import ssl
import sys
import time
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from functools import lru_cache
from types import SimpleNamespace
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from aiohttp.http import HttpProcessingError
from pydantic_core import to_json
from yarl import URL

from chalicelib.platform.beat import until_next_beat
from chalicelib.providers.accounts import Account
from chalicelib.providers.errors import BAD_REPLY, CUT, UNREACHABLE, CallFailed, vendor_error
from chalicelib.providers.transport.sse import Event, EventReader, EventTooLarge

EVENT_STREAM = "text/event-stream"
IDLE_SECONDS = 30
CONNECT_SECONDS = 10
HEADER_BYTES = 2**16
RESENDS = 2
TRICKLE_BYTES = 16 * 1024
_HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "skerry"}
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError)


def proxy_for(url: URL, environ: Mapping[str, str]) -> URL | None:
    """Raises `ValueError` for a proxy that cannot be used."""

    def variable(name: str) -> str:
        return environ.get(name) or environ.get(name.upper()) or ""

    with suppress(ValueError):
        if url.host == "localhost" or ipaddress.ip_address(url.host or "").is_loopback:
            return None
    named = variable(f"{url.scheme}_proxy")
    if not named or proxy_bypass_environment(url.raw_authority, {"no": variable("no_proxy")}):
        return None
    proxy = URL(named if "://" in named else f"http://{named}")
    if proxy.scheme not in ("http", "https") or not proxy.host:
        raise ValueError("a proxy must be an http or https URL")
    return proxy


def trust_for(environ: Mapping[str, str]) -> ssl.SSLContext:
    return _trust(environ.get("SSL_CERT_FILE") or None, environ.get("SSL_CERT_DIR") or None)


@lru_cache(maxsize=4)
def _trust(file: str | None, folder: str | None) -> ssl.SSLContext:
    # On Linux, truststore would read the same files as this does, but again for every connection.
    if file or folder or sys.platform == "linux":
        return ssl.create_default_context(cafile=file, capath=folder)
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def open_session() -> aiohttp.ClientSession:
    """Callers bound the whole exchange themselves, which is cheaper than a timer for every read."""
    trace = aiohttp.TraceConfig()
    trace.on_connection_reuseconn.append(_note_reuse)
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS),
        timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        max_field_size=HEADER_BYTES,
        trace_configs=[trace],
    )


async def _note_reuse(session: aiohttp.ClientSession, context: SimpleNamespace, details: object) -> None:
    context.trace_request_ctx.reused = True


async def _read_on_the_beat(response: aiohttp.ClientResponse, beat_seconds: float) -> bytes:
    """Until the next beat, Linux keeps a trickle in the socket and does not wake the process. An end still does.

    Pausing the transport would not do: with TLS it goes on reading, and can lose what came before a close.
    """
    transport = response.connection and response.connection.transport
    connection = transport and transport.get_extra_info("socket")
    if not connection:
        return await response.content.readany()

    def wake_at(size: int) -> None:
        if connection.fileno() >= 0:  # it is still open
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)

    wake_at(TRICKLE_BYTES)
    loop = asyncio.get_running_loop()
    timer = loop.call_later(until_next_beat(beat_seconds), wake_at, 1)
    try:
        return await response.content.readany()
    finally:
        if loop.time() <= timer.when():  # the connection may serve another call next
            timer.cancel()
            wake_at(1)


class Http:
    def __init__(
        self, account: Account, session: aiohttp.ClientSession, environ: Mapping[str, str], beat_seconds: float
    ) -> None:
        """May read certificates from the disk."""
        self.account, self._session, self._beat = account, session, beat_seconds if sys.platform == "linux" else 0
        url = URL(account.base_url)
        self._proxy = proxy_for(url, environ)
        self._trust = trust_for(environ) if self._proxy or url.scheme == "https" else True
        self._api_url, self._api_headers = account.api_url, _HEADERS | account.api_headers

    async def call(self, path: str, body: Mapping[str, object] | None = None) -> aiohttp.ClientResponse:
        """A request to the account's API that no SDK writes."""
        return await self.request(URL(self._api_url + path), self._api_headers, to_json(body) if body else None)

    async def request(self, url: URL, headers: Mapping[str, str], body: bytes | None) -> aiohttp.ClientResponse:
        """Sends a POST if there is a body, else a GET. A redirect fails like any other status from 300 up."""
        with self._reaching():
            response = await self._send(url, headers, body, RESENDS)
        if response.status >= 300:
            text = (await self.read(response)).decode(errors="replace")
            raise vendor_error(self.account, response.status, text, response.headers)
        return response

    async def read(self, response: aiohttp.ClientResponse) -> bytes:
        with self._reaching():
            async with response:
                return await response.read()

    async def chunks(self, response: aiohttp.ClientResponse) -> AsyncGenerator[bytes, None]:
        """A reply that has flowed for a beat is read once in each. One that is short or slow is never held up."""
        beat, began, last, on_the_beat = self._beat, 0.0, 0.0, False
        try:
            while chunk := await (_read_on_the_beat(response, beat) if on_the_beat else response.content.readany()):
                now = time.monotonic()
                began, last = now if now - last > 2 * beat else began, now
                on_the_beat = 0 < beat < now - began
                yield chunk
        except _FAILURES:
            name = self.account.vendor.display_name
            raise CallFailed(f"The connection to {name} broke before the reply was finished.", code=CUT) from None

    async def events(self, response: aiohttp.ClientResponse) -> AsyncGenerator[Event, None]:
        """Leaves out keep-alives. They are no progress: a stuck proxy sends them for ever."""
        reader = EventReader()
        try:
            async with aclosing(self.chunks(response)) as chunks:
                async for chunk in chunks:
                    for event in reader.read(chunk):
                        if event.name != "ping" and event.data not in ("", "[DONE]"):
                            yield event
        except EventTooLarge as error:
            name = self.account.vendor.display_name
            raise CallFailed(f"{name} sent a stream that cannot be read: {error}.", code=BAD_REPLY) from None

    async def _send(
        self, url: URL, headers: Mapping[str, str], body: bytes | None, resends: int
    ) -> aiohttp.ClientResponse:
        """A kept connection may be closing as it is used again: llama.cpp ends each after a stream, unannounced."""
        connection = SimpleNamespace(reused=False)
        try:
            return await self._session.request(
                "GET" if body is None else "POST",
                url,
                data=body,
                headers=headers,
                proxy=self._proxy,
                ssl=self._trust,
                allow_redirects=False,
                trace_request_ctx=connection,
            )
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError):
            if not (connection.reused and resends):
                raise
        return await self._send(url, headers, body, resends - 1)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        account = self.account
        try:
            yield
        except _FAILURES as error:
            # The whole of such an error names the proxy's URL, which may hold a password.
            said = f"{error.status} {error.message}" if isinstance(error, aiohttp.ClientResponseError) else str(error)
            reason = (said or type(error).__name__).replace(account.key or "\0", "[key]")[:200]
            raise CallFailed(
                f"{account.vendor.display_name} cannot be reached at {account.base_url} ({reason}). "
                f"Check that it is running, the network, and {account.url_source}.",
                code=UNREACHABLE,
            ) from None
