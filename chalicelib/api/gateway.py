"""HTTP to API Gateway proxy events, as an ASGI app. An open stream or a waiting request holds no thread."""

import asyncio
import ipaddress
import time
import uuid
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import ExitStack, aclosing, asynccontextmanager, contextmanager, suppress
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qs, urlsplit

from chalice.app import Response

from chalicelib.api.application import Application, Event, report_request
from chalicelib.api.exchange import AsgiMessage, Exchange, Receive, Send
from chalicelib.api.proxies import Networks, believe_proxy
from chalicelib.api.replies import Stream, error_reply
from chalicelib.api.routing import EVENT_STREAM
from chalicelib.platform.errors import Forbidden, SkerryError, StorageUnavailable, Unavailable
from chalicelib.platform.metrics import OPEN_STREAMS

SECONDS_TO_CLOSE = 1
KEEP_ALIVE_SECONDS = 15
PROBES = ("/health", "/ready")
UNKNOWN_HOST = Forbidden(
    "This server does not answer to that Host. Set SKERRY_PUBLIC_URL to the address that you use, "
    "or add the name to SKERRY_ALLOWED_HOSTS.",
    code="unknown_host",
)

UVICORN_OPTIONS: dict[str, Any] = {
    "interface": "asgi3",
    "lifespan": "off",
    "ws": "none",
    "log_config": None,
    "access_log": False,
    "proxy_headers": False,  # `believe_proxy` reads them, and only from the operator's own proxies
    "server_header": False,
}


def proxy_event(scope: AsgiMessage) -> Event:
    """What a REST API with a `/{proxy+}` resource sends, but for the body, which comes through an `Exchange`."""
    headers: dict[str, list[str]] = {}
    for name, value in scope["headers"]:
        headers.setdefault(name.decode("latin-1"), []).append(value.decode("latin-1"))
    query = parse_qs(scope["query_string"].decode(errors="replace"), keep_blank_values=True)
    path, method = scope["raw_path"].decode("latin-1"), scope["method"]
    return {
        "resource": "/{proxy+}",
        "path": path,
        "httpMethod": method,
        "headers": {name: values[-1] for name, values in headers.items()},
        "multiValueHeaders": headers,
        "queryStringParameters": {name: values[-1] for name, values in query.items()} or None,
        "multiValueQueryStringParameters": query or None,
        "pathParameters": {"proxy": path[1:]},
        "stageVariables": None,
        "requestContext": {
            "resourcePath": "/{proxy+}",
            "httpMethod": method,
            "path": path,
            "stage": "local",
            "requestId": str(uuid.uuid4()),
            "requestTimeEpoch": int(time.time() * 1000),
            "identity": {"sourceIp": (scope["client"] or ("unknown",))[0]},
        },
        "body": None,
        "isBase64Encoded": False,
    }


class Gateway:
    stream_seconds: float | None = None

    def __init__(
        self,
        app: Application,
        host_names: Collection[str] | None,
        exchange: Callable[[AsgiMessage, Receive, Send], Exchange] = Exchange,
        trusted_proxies: Networks = (),
    ) -> None:
        """`host_names` may stand in the Host header, as may any IP address. None accepts every name."""
        self._app = app
        self._host_names = host_names
        self._exchange = exchange
        self._trusted_proxies = trusted_proxies
        self._knows_host = lru_cache(16)(self._check_host)
        self._under_way: set[asyncio.Timeout] = set()
        self._unfinished = 0
        self.keeps_alive = True

    @property
    def is_busy(self) -> bool:
        """Whether stopping now would fail a request. A stream that was asked for with GET is simply asked for again."""
        return self._unfinished > 0

    def close(self) -> None:
        """Soon cuts what is still waiting. A stream ends with no terminal frame, so that its client reconnects."""
        for allowance in self._under_way:
            _cut(allowance, SECONDS_TO_CLOSE)

    def event_for(self, scope: AsgiMessage) -> Event:
        return proxy_event(scope)

    async def __call__(self, scope: AsgiMessage, receive: Receive, send: Send) -> None:
        exchange, method = self._exchange(scope, receive, send), scope["method"]
        with ExitStack() as unfinished:
            unfinished.enter_context(self._counted())
            response = await self._respond(self.event_for(scope), exchange)
            await exchange.start_reply(response.status_code, self._headers(response))
            if isinstance(response, Stream) and method != "HEAD":
                if method == "GET" and EVENT_STREAM in response.headers["Content-Type"]:
                    unfinished.close()
                with OPEN_STREAMS.track_inprogress():
                    await self._stream(response, exchange)
            writing = exchange.write(response.body, more=False)
            del response  # the exchange may move a large body out of memory while its client is slow
            await writing

    @contextmanager
    def _counted(self) -> Iterator[None]:
        self._unfinished += 1
        try:
            yield
        finally:
            self._unfinished -= 1

    def _headers(self, response: Response) -> list[tuple[bytes, bytes]]:
        headers = [(name.encode(), str(value).encode()) for name, value in response.headers.items()]
        if not isinstance(response, Stream) and response.status_code != 204:
            headers.append((b"content-length", b"%d" % len(response.body)))
        return headers if self.keeps_alive else [*headers, (b"connection", b"close")]

    def _check_host(self, header: str) -> bool:
        """Stops DNS rebinding, which needs a name: a page cannot make an IP address its own."""
        try:
            host = urlsplit(f"//{header}").hostname or ""
            return self._host_names is None or host in self._host_names or bool(ipaddress.ip_address(host))
        except ValueError:
            return False

    @asynccontextmanager
    async def _until_closed(self, seconds: float | None = None) -> AsyncIterator[asyncio.Timeout]:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds) as allowance:
                self._under_way.add(allowance)
                try:
                    yield allowance
                finally:
                    self._under_way.remove(allowance)

    async def _respond(self, event: Event, exchange: Exchange) -> Response:
        began = time.monotonic()

        def refuse(error: SkerryError) -> Response:
            report_request(event, None, None, error.status, time.monotonic() - began)
            return error_reply(error)

        if not self._knows_host(event["headers"].get("host", "")) and event["path"] not in PROBES:
            return refuse(UNKNOWN_HOST)
        if self._trusted_proxies:
            believe_proxy(event, self._trusted_proxies)
        async with self._until_closed():
            return await self._app.respond(event, exchange)
        return refuse(Unavailable("The server is stopping. Accepted runs go on when it starts again."))

    async def _stream(self, response: Stream, exchange: Exchange) -> None:
        async def watch_client(allowance: asyncio.Timeout) -> None:
            await exchange.disconnected()
            _cut(allowance, 0)

        async with self._until_closed(self.stream_seconds) as allowance, aclosing(response.chunks) as chunks:
            watching = asyncio.create_task(watch_client(allowance))
            try:
                sent_at = time.monotonic()
                async for chunk in chunks:
                    if chunk or time.monotonic() - sent_at > KEEP_ALIVE_SECONDS:
                        writing = exchange.write(chunk or b": keep-alive\n\n", more=True)
                        del chunk
                        await writing
                        sent_at = time.monotonic()
            except StorageUnavailable:
                pass  # the stream just ends, and its client resumes it
            finally:
                watching.cancel()


def _cut(allowance: asyncio.Timeout, seconds: float) -> None:
    if not allowance.expired():
        allowance.reschedule(asyncio.get_running_loop().time() + seconds)
