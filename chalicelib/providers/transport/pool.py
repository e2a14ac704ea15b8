"""Connections to one origin, at a cost for each request that does not grow with their number."""

import ipaddress
import ssl
import time
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from functools import lru_cache
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpcore2  # noqa: F401  (httpx2 would import it at the first request, on the event loop)
import httpx2

IDLE_SECONDS = 30
TIMEOUT = httpx2.Timeout(None, connect=10)
"""Callers bound the whole exchange themselves, which is cheaper than a timer for every read."""


def http_client(origin: str, environ: Mapping[str, str]) -> httpx2.AsyncClient:
    url = httpx2.URL(origin)
    tls = _tls(environ.get("SSL_CERT_FILE") or None, environ.get("SSL_CERT_DIR") or None)
    return httpx2.AsyncClient(transport=Pool(tls, proxy_for(url, environ)), trust_env=False, timeout=TIMEOUT)


def proxy_for(url: httpx2.URL, environ: Mapping[str, str]) -> str | None:
    def variable(name: str) -> str:
        return environ.get(name) or environ.get(name.upper()) or ""

    with suppress(ValueError):
        if url.host == "localhost" or ipaddress.ip_address(url.host).is_loopback:
            return None
    proxy = variable(f"{url.scheme}_proxy")
    if not proxy or proxy_bypass_environment(url.netloc.decode(), {"no": variable("no_proxy")}):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@lru_cache(maxsize=4)
def _tls(file: str | None, folder: str | None) -> ssl.SSLContext:
    if file or folder:
        return ssl.create_default_context(cafile=file, capath=folder)
    return httpx2.create_ssl_context(trust_env=False)


class Pool(httpx2.AsyncBaseTransport):
    """httpcore's pool inspects every connection twice a request. Here each connection has a pool to itself."""

    def __init__(self, tls: ssl.SSLContext, proxy: str | None) -> None:
        self._tls, self._proxy = tls, proxy
        self._busy: set[httpx2.AsyncHTTPTransport] = set()
        self._idle = deque([(time.monotonic(), self._new_lane())])

    def _new_lane(self) -> httpx2.AsyncHTTPTransport:
        limits = httpx2.Limits(max_connections=1, keepalive_expiry=IDLE_SECONDS)
        return httpx2.AsyncHTTPTransport(verify=self._tls, proxy=self._proxy, limits=limits, trust_env=False)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        while self._idle and self._idle[0][0] < time.monotonic() - IDLE_SECONDS:
            await self._idle.popleft()[1].aclose()
        lane = self._idle.pop()[1] if self._idle else self._new_lane()
        self._busy.add(lane)
        try:
            response = await lane.handle_async_request(request)
        except BaseException:
            self._busy.discard(lane)
            await lane.aclose()
            raise
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Body(response.stream, self, lane)
        return response

    def release(self, lane: httpx2.AsyncHTTPTransport, *, reusable: bool) -> None:
        self._busy.discard(lane)
        if reusable:
            self._idle.append((time.monotonic(), lane))

    async def aclose(self) -> None:
        lanes = [*self._busy, *(lane for _, lane in self._idle)]
        self._busy.clear()
        self._idle.clear()
        for lane in lanes:
            await lane.aclose()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, pool: Pool, lane: httpx2.AsyncHTTPTransport) -> None:
        self._stream, self._pool, self._lane = stream, pool, lane

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._stream.__aiter__()

    async def aclose(self) -> None:
        closed = False
        try:
            await self._stream.aclose()
            closed = True
        finally:
            # A close that was cancelled may have left the lane's one connection taken for good.
            self._pool.release(self._lane, reusable=closed)
