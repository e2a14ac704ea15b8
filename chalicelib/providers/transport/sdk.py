"""Runs a vendor's SDK over our own connections, so that every provider has the same proxies, limits and errors."""

import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Protocol, TypeVar

import aiohttp
import httpx2
from yarl import URL

from chalicelib.providers.accounts import Account
from chalicelib.providers.errors import REJECTED, CallFailed, not_a_stream
from chalicelib.providers.transport.http import EVENT_STREAM, Http

AWS_EVENT_STREAM = "application/vnd.amazon.eventstream"
_STREAMS = (EVENT_STREAM, AWS_EVENT_STREAM)

_Event_co = TypeVar("_Event_co", covariant=True)
_Event = TypeVar("_Event")


class SdkStream(Protocol[_Event_co]):
    """What the `AsyncStream` classes of the two SDKs have in common."""

    response: httpx2.Response

    def __aiter__(self) -> AsyncIterator[_Event_co]: ...
    async def close(self) -> None: ...


def http_client_for(http: Http) -> httpx2.AsyncClient:
    """Call this after the SDK's import, at which ANTHROPIC_LOG can switch on logs of whole requests."""
    for name in ("openai", "anthropic", "httpx2"):
        logging.getLogger(name).setLevel(logging.WARNING)
    # aiohttp does the unpacking, and httpx2 may know more encodings than it does.
    return httpx2.AsyncClient(transport=_Transport(http), trust_env=False, headers={"Accept-Encoding": "gzip, deflate"})


@contextmanager
def unwrapped_failures() -> Iterator[None]:
    """An SDK wraps what its transport raises in an error of its own. This raises the original."""
    try:
        yield
    except Exception as error:
        if isinstance(error.__cause__, CallFailed):
            raise error.__cause__ from None
        raise


@asynccontextmanager
async def open_stream(account: Account, call: Awaitable[SdkStream[_Event]]) -> AsyncIterator[AsyncIterator[_Event]]:
    """Awaits an SDK's streaming call, gives its events, and hangs up at the end."""
    with unwrapped_failures():
        try:
            stream = await call
        except ValueError as error:  # such as an infinite number in a tool's schema
            message = f"{account.vendor.display_name} cannot be sent this request: {error}"
            raise CallFailed(message, code=REJECTED) from None
        try:
            if stream.response.headers["content-type"] not in _STREAMS:
                raise not_a_stream(account, stream.response.content)
            yield aiter(stream)
        finally:
            await stream.close()


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, http: Http) -> None:
        self._http = http

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = URL(str(request.url), encoded=True)  # as it was signed
        response = await self._http.request(url, request.headers, await request.aread() or None)
        headers = {"content-type": response.content_type}
        if response.content_type in _STREAMS:
            return httpx2.Response(response.status, headers=headers, stream=_Body(self._http, response))
        return httpx2.Response(response.status, headers=headers, content=await self._http.read(response))


class _Body(httpx2.AsyncByteStream):
    def __init__(self, http: Http, response: aiohttp.ClientResponse) -> None:
        self._http, self._response = http, response

    def __aiter__(self) -> AsyncGenerator[bytes, None]:
        return self._events() if self._response.content_type == EVENT_STREAM else self._http.chunks(self._response)

    async def _events(self) -> AsyncGenerator[bytes, None]:
        """Passes on whole, named events. The SDKs limit no event's size, and trip over some servers' keep-alives."""
        async with aclosing(self._http.events(self._response)) as events:
            async for name, data in events:
                yield f"event: {name}\ndata: ".encode() + data.encode().replace(b"\n", b"\ndata: ") + b"\n\n"

    async def aclose(self) -> None:
        self._response.release()
