"""One client for each provider, made on first use and away from the event loop."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, TypeVar

from chalicelib.providers.accounts import NOT_CONFIGURED, Account, Target
from chalicelib.providers.history import Turn
from chalicelib.providers.messages import Delta, ModelError, ModelRequest
from chalicelib.providers.wire.draft import Draft

if TYPE_CHECKING:
    import aiohttp

    from chalicelib.providers.transport.http import Http

_Made = TypeVar("_Made")

_CLIENTS = {
    "chat": ("chat", "ChatClient"),
    "responses": ("responses", "ResponsesClient"),
    "anthropic": ("anthropic", "AnthropicClient"),
    "bedrock": ("bedrock", "BedrockClient"),
}
"""Each protocol's module in `wire`, and its class."""


class Client(Protocol):
    """Speaks one wire protocol to one account. A request that fails raises `CallFailed`."""

    def stream(
        self, target: Target, request: ModelRequest, turns: list[Turn], draft: Draft
    ) -> AsyncGenerator[list[Delta], None]:
        """Reads each event of the reply into `draft`, and yields what it added. Keep-alives yield nothing.

        The request's tools already have their wire names and schemas, and its history is `turns`.
        """

    async def embed(self, model_id: str, texts: list[str]) -> bytes:
        """Gives the vendor's JSON. It is called only for a vendor that `embeds`."""


class Clients:
    def __init__(self, environ: Mapping[str, str], beat_seconds: float = 0) -> None:
        self._environ, self._beat_seconds = environ, beat_seconds
        self._by_type: dict[str, tuple[Account, Client]] = {}
        # Apart from the clients, so that a changed key does not close the streams that use the old one.
        self._session: aiohttp.ClientSession | None = None
        self._making = asyncio.Lock()

    async def get(self, account: Account) -> Client:
        if client := self._current(account):
            return client
        async with self._making:
            client = self._current(account) or await self._make(account.usable(), _client_over)
            self._by_type[account.vendor.type] = account, client
            return client

    async def http(self, account: Account) -> "Http":
        """For a request that needs no SDK, and so should not wait the seconds that one takes to import."""
        return await self._make(account, lambda http: http)

    async def load(self) -> None:
        """Imports aiohttp, which every client needs, and neither SDK."""
        await asyncio.to_thread(import_module, "chalicelib.providers.wire.chat")

    async def aclose(self) -> None:
        self._by_type.clear()
        session, self._session = self._session, None
        if session:
            await session.close()

    def _current(self, account: Account) -> Client | None:
        made_for, client = self._by_type.get(account.vendor.type, (None, None))
        return client if made_for == account else None

    async def _make(self, account: Account, over: Callable[["Http"], _Made]) -> _Made:
        await self.load()
        from chalicelib.providers.transport.http import Http, open_session

        session = self._session = self._session or open_session()
        try:
            return await asyncio.to_thread(lambda: over(Http(account, session, self._environ, self._beat_seconds)))
        except (ValueError, OSError) as error:
            raise ModelError(
                f"No connection to {account.vendor.display_name} can be set up ({type(error).__name__}). "
                f"Check {account.url_source}, HTTPS_PROXY and SSL_CERT_FILE.",
                code=NOT_CONFIGURED,
            ) from None


def _client_over(http: "Http") -> Client:
    module, name = _CLIENTS[http.account.vendor.protocol]
    client: Client = getattr(import_module(f"chalicelib.providers.wire.{module}"), name)(http)
    return client
