"""Connects the official SDK's client over each transport."""

import logging
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

import anyio
import httpx2
from mcp import Client, MCPError
from mcp.client import Transport
from mcp.client._transport import TransportStreams
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.message import SessionMessage
from mcp_types import (
    METHOD_NOT_FOUND,
    PARSE_ERROR,
    Implementation,
    Request,
    ToolListChangedNotification,
    jsonrpc_message_adapter,
)
from pydantic import RootModel, ValidationError

from chalicelib.platform.egress import MAX_BYTES, cause_of, egress
from chalicelib.platform.errors import SkerryError
from chalicelib.platform.ports import Platform
from chalicelib.resources.base import JsonObject
from chalicelib.tools.mcp.client import LocalProcess
from chalicelib.tools.mcp.endpoint import Endpoint
from chalicelib.tools.mcp.oauth import bearer_auth, explain_refusal

# The SDK logs what servers send, which may quote a secret. Failures reach callers as errors instead.
for _name in ("mcp", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class Session:
    def __init__(self, on_new_tools: Callable[[], None], on_end: Callable[[], None]) -> None:
        self.client: Client
        self._on_new_tools, self._on_end = on_new_tools, on_end
        self._refusal: int | None = None
        self._wants_sign_in = False

    async def over_stdio(self, stack: AsyncExitStack, process: LocalProcess) -> None:
        await self._open(stack, partial(self._pipes, process))

    async def over_http(self, stack: AsyncExitStack, platform: Platform, endpoint: Endpoint) -> None:
        def http(max_bytes: int) -> httpx2.AsyncClient:
            return egress(
                platform,
                chosen_by="operator",
                max_bytes=max_bytes,
                headers=endpoint.headers,
                auth=bearer_auth(endpoint.sign_in) if endpoint.sign_in else None,
                timeout=httpx2.Timeout(30, connect=10, read=None),
                event_hooks={"response": [self._note]},
            )

        def sse() -> Transport:
            """One reply carries every message of the session, so the limit is on each message instead."""
            client = http(sys.maxsize)
            return sse_client(endpoint.url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=MAX_BYTES)

        if endpoint.transport != "sse":
            client = await stack.enter_async_context(http(MAX_BYTES))
            streamable = partial(streamable_http_client, endpoint.url, http_client=client, max_sse_event_size=MAX_BYTES)
            try:
                await self._open(stack, streamable)
                return
            except Exception:
                # The specification's signs of a server that speaks only the older transport.
                if endpoint.transport or self._refusal not in (400, 404, 405):
                    raise
        await self._open(stack, sse)

    async def _open(self, stack: AsyncExitStack, transport: Callable[[], Transport]) -> None:
        """The handshake comes first: many servers exit or stay silent when asked for the newer `server/discover`."""
        info = Implementation(name="skerry", version="1")
        client = partial(Client, client_info=info, message_handler=self._hear, cache=None, validate_tool_results=False)
        try:
            self.client = await stack.enter_async_context(client(transport(), mode="legacy"))
        except Exception as error:
            if not is_answer(error) or self._refusal not in (None, 400, 404):
                raise
            self.client = await stack.enter_async_context(client(transport(), mode="auto"))
        self._refusal = None

    async def _hear(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._on_new_tools()

    async def _note(self, response: httpx2.Response) -> None:
        """The SDK's errors leave the HTTP status out."""
        challenge = response.headers.get("www-authenticate", "")
        self._wants_sign_in = response.status_code == 401 and "resource_metadata" in challenge
        if response.request.method == "POST":
            self._refusal = response.status_code if response.is_error else None

    @asynccontextmanager
    async def _pipes(self, process: LocalProcess) -> AsyncIterator[TransportStreams]:
        """The SDK's own stdio transport starts the process itself, and neither shows nor supervises it."""
        heard, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, to_say = anyio.create_memory_object_stream[SessionMessage]()

        async def read() -> None:
            with heard, suppress(anyio.BrokenResourceError):
                while line := await process.read_line():
                    with suppress(ValidationError):  # servers print banners
                        await heard.send(SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False)))
                self._on_end()

        async def write() -> None:
            async for each in to_say:
                await process.write_line(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode())

        with heard, incoming, outgoing, to_say:
            async with anyio.create_task_group() as group:
                group.start_soon(read)
                group.start_soon(write)
                yield incoming, outgoing
                group.cancel_scope.cancel()

    async def request(self, method: str, params: JsonObject | None) -> JsonObject:
        session = self.client.session
        if method == "initialize" and (greeting := session.initialize_result or session.discover_result):
            return greeting.model_dump(mode="json", by_alias=True, exclude_none=True)
        request = Request[JsonObject | None, str](method=method, params=params)
        return (await session.send_request(request, RootModel[JsonObject])).root

    async def is_known(self) -> bool:
        """Whether the server still knows this session, which it forgets when it restarts."""
        try:
            await self.request("ping", None)
        except Exception as error:
            return isinstance(error, MCPError) and error.code == METHOD_NOT_FOUND
        return True

    def is_in_doubt(self, error: BaseException) -> bool:
        """Whether a request that failed so may have been carried out. A gateway's 5xx says nothing either way."""
        if isinstance(error, ValidationError) or is_answer(error):
            return (self._refusal or 0) >= 500
        return not isinstance(_innermost(error), OAuthError)

    def explain(self, error: BaseException) -> str:
        match error := _innermost(error):
            case OAuthError():
                return explain_refusal(error)
            case httpx2.HTTPStatusError() | MCPError() if self._wants_sign_in:
                return "it answered HTTP 401, and asks its owner to sign in"
            case httpx2.HTTPStatusError():
                return f"it answered HTTP {error.response.status_code}"
            case MCPError() if error.code == PARSE_ERROR:  # the SDK's words quote a part of the reply
                return "a message does not follow the protocol"
            case MCPError() if is_answer(error):
                return f"{error.message} ({f'HTTP {self._refusal}' if self._refusal else f'JSON-RPC {error.code}'})"
            case MCPError():
                return "the connection closed"
            case ValidationError():
                return "its reply does not follow the protocol"
            case SkerryError() | RuntimeError():
                return str(error).removesuffix(".")
        return cause_of(error) if isinstance(error, Exception) else "it was stopped"


def is_answer(error: BaseException) -> bool:
    """Whether the server sent this error, as against the connection failing."""
    error = _innermost(error)
    return isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError)


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
