"""One SDK client for each provider, made on first use and away from the event loop."""

import asyncio
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from chalicelib.providers.accounts import NOT_CONFIGURED, Account, origin_of
from chalicelib.providers.messages import ModelError
from chalicelib.providers.vendor import Vendor

if TYPE_CHECKING:
    import httpx2

    from chalicelib.providers.transport.sdk import Sdk


class Clients:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._by_type: dict[str, Sdk] = {}
        # Apart from the SDK clients, so that a changed key does not close the streams that use the old one.
        self._by_origin: dict[str, httpx2.AsyncClient] = {}
        self._making = asyncio.Lock()

    async def get(self, account: Account) -> "Sdk":
        if client := self._current(account):
            return client
        async with self._making:
            client = self._current(account) or await asyncio.to_thread(self._make, account.usable())
            self._by_type[account.vendor.type] = client
            return client

    async def load(self, vendor: Vendor) -> None:
        async with self._making:
            await asyncio.to_thread(_sdk, vendor)

    async def aclose(self) -> None:
        self._by_type.clear()
        while self._by_origin:
            await self._by_origin.popitem()[1].aclose()

    def _current(self, account: Account) -> "Sdk | None":
        client = self._by_type.get(account.vendor.type)
        return client if client and client.account == account else None

    def _make(self, account: Account) -> "Sdk":
        import httpx2

        from chalicelib.providers.transport.pool import http_client

        origin = origin_of(account.base_url) or account.base_url
        try:
            if origin not in self._by_origin:
                self._by_origin[origin] = http_client(origin, self._environ)
            return _sdk(account.vendor)(account, self._by_origin[origin])
        except (ValueError, OSError, httpx2.InvalidURL) as error:
            raise ModelError(
                f"No connection to {account.vendor.display_name} can be set up ({type(error).__name__}). "
                f"Check {account.url_source}, HTTPS_PROXY and SSL_CERT_FILE.",
                code=NOT_CONFIGURED,
            ) from None


def _sdk(vendor: Vendor) -> "Callable[[Account, httpx2.AsyncClient], Sdk]":
    if vendor.protocol == "anthropic":
        from chalicelib.providers.transport import anthropic_sdk

        return anthropic_sdk.Client
    from chalicelib.providers.transport import openai_sdk

    return openai_sdk.Client
