"""One client for each provider, made on first use and away from the event loop."""

import asyncio
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from chalicelib.providers.accounts import NOT_CONFIGURED, Account
from chalicelib.providers.messages import ModelError

if TYPE_CHECKING:
    import aiohttp

    from chalicelib.providers.transport.http import Client


class Clients:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._by_type: dict[str, Client] = {}
        # Apart from the clients, so that a changed key does not close the streams that use the old one.
        self._session: aiohttp.ClientSession | None = None
        self._making = asyncio.Lock()

    async def get(self, account: Account) -> "Client":
        if client := self._current(account):
            return client
        async with self._making:
            client = self._by_type[account.vendor.type] = self._current(account) or await self._make(account.usable())
            return client

    async def load(self) -> None:
        await asyncio.to_thread(import_module, "chalicelib.providers.transport.http")

    async def aclose(self) -> None:
        self._by_type.clear()
        session, self._session = self._session, None
        if session:
            await session.close()

    def _current(self, account: Account) -> "Client | None":
        client = self._by_type.get(account.vendor.type)
        return client if client and client.account == account else None

    async def _make(self, account: Account) -> "Client":
        await self.load()
        from chalicelib.providers.transport.http import Client, open_session

        self._session = self._session or open_session()
        try:
            return await asyncio.to_thread(Client, account, self._session, self._environ)
        except (ValueError, OSError) as error:
            raise ModelError(
                f"No connection to {account.vendor.display_name} can be set up ({type(error).__name__}). "
                f"Check {account.url_source}, HTTPS_PROXY and SSL_CERT_FILE.",
                code=NOT_CONFIGURED,
            ) from None
