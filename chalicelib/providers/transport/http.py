"""HTTP to one account, for the SDKs too: the proxy, the trusted certificates, and failures as `CallFailed`."""

import ipaddress
import ssl
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from functools import lru_cache
from types import SimpleNamespace
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from chalicelib.providers.accounts import Account
from chalicelib.providers.errors import BAD_REPLY, CUT, UNREACHABLE, CallFailed, vendor_error
from chalicelib.providers.transport.sse import Event, EventReader, EventTooLarge

IDLE_SECONDS = 30
CONNECT_SECONDS = 10
HEADER_BYTES = 2**16
RESENDS = 2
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


class Client:
    def __init__(self, account: Account, session: aiohttp.ClientSession, environ: Mapping[str, str]) -> None:
        """May read certificates from the disk."""
        self.account, self._session = account, session
        is_anthropic = account.vendor.protocol == "anthropic"
        self._root = account.base_url.removesuffix("/v1") if is_anthropic else account.base_url
        url = URL(self._root)
        self._proxy = proxy_for(url, environ)
        self._trust = trust_for(environ) if self._proxy or url.scheme == "https" else True
        self._headers = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "skerry"}
        if is_anthropic:
            self._headers |= {"X-Api-Key": account.key, "anthropic-version": "2023-06-01"}
        elif account.key:
            self._headers["Authorization"] = f"Bearer {account.key}"
        self._headers |= account.headers

    async def fetch(self, path: str, body: bytes | None = None) -> bytes:
        """A POST if there is a body, else a GET."""
        with self._reaching():
            async with await self._request(path, body) as response:
                return await response.read()

    @asynccontextmanager
    async def events(self, path: str, body: bytes) -> AsyncIterator[AsyncIterator[Event]]:
        with self._reaching():
            response = await self._request(path, body)
        async with response, aclosing(self._events_of(response)) as events:
            yield events

    async def _events_of(self, response: aiohttp.ClientResponse) -> AsyncGenerator[Event, None]:
        name, reader = self.account.vendor.display_name, EventReader()
        try:
            if response.content_type != "text/event-stream":
                text = await _text(response)
                raise vendor_error(self.account, None if '"error"' in text[:100] else 200, text)
            while chunk := await response.content.readany():
                for event in reader.read(chunk):
                    yield event
        except EventTooLarge as error:
            raise CallFailed(f"{name} sent a stream that cannot be read: {error}.", code=BAD_REPLY) from None
        except _FAILURES:
            raise CallFailed(f"The connection to {name} broke before the reply was finished.", code=CUT) from None

    async def _request(self, path: str, body: bytes | None) -> aiohttp.ClientResponse:
        response = await self._send(path, body, RESENDS)
        if response.status >= 300:
            async with response:
                raise vendor_error(self.account, response.status, await _text(response), response.headers)
        return response

    async def _send(self, path: str, body: bytes | None, resends: int) -> aiohttp.ClientResponse:
        """A kept connection may be closing as it is used again: llama.cpp ends each after a stream, unannounced."""
        connection = SimpleNamespace(reused=False)
        try:
            return await self._session.request(
                "GET" if body is None else "POST",
                self._root + path,
                data=body,
                headers=self._headers,
                proxy=self._proxy,
                ssl=self._trust,
                allow_redirects=False,
                trace_request_ctx=connection,
            )
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError):
            if not (connection.reused and resends):
                raise
        return await self._send(path, body, resends - 1)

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


async def _text(response: aiohttp.ClientResponse) -> str:
    return (await response.read()).decode(errors="replace")
