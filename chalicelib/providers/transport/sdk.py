"""Requests through a vendor's SDK, as bytes out and bytes back, with its failures turned into refusals."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2

from chalicelib.providers.accounts import Account
from chalicelib.providers.refusals import BAD_REPLY, CUT, UNREACHABLE, Refusal, refusal

LARGEST_EVENT_BYTES = 32 * 2**20


class Sdk(ABC):
    status_error: type[Exception]
    connection_error: type[Exception]

    def __init__(self, account: Account) -> None:
        self.account = account
        self.root = account.base_url
        # These replace the SDK's own, which describe this machine and add whatever certain variables hold.
        self.headers = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": "skerry",
            **dict(account.headers),
        }

    @abstractmethod
    async def _send(self, url: str, body: bytes | None, stream: bool) -> httpx2.Response: ...

    async def fetch(self, path: str, body: bytes | None = None) -> bytes:
        """A POST if there is a body, else a GET."""
        return (await self._request(path, body, stream=False)).content

    @asynccontextmanager
    async def events(self, path: str, body: bytes) -> AsyncIterator[httpx2.EventSource]:
        response = await self._request(path, body, stream=True)
        name = self.account.vendor.display_name
        try:
            if "text/event-stream" not in response.headers.get("content-type", "").lower():
                await response.aread()
                raise refusal(self.account, None if '"error"' in response.text[:100] else 200, response.text)
            yield httpx2.EventSource(response, LARGEST_EVENT_BYTES)
        except (httpx2.SSEError, httpx2.DecodingError) as error:
            raise Refusal(f"{name} sent a stream that cannot be read: {error}", code=BAD_REPLY) from None
        except httpx2.TransportError:
            raise Refusal(f"The connection to {name} broke before the reply was finished.", code=CUT) from None
        finally:
            await response.aclose()

    async def _request(self, path: str, body: bytes | None, *, stream: bool) -> httpx2.Response:
        account = self.account
        try:
            return await self._send(self.root + path, body, stream)  # the SDK is slow to join URLs
        except self.status_error as error:
            response: httpx2.Response = error.response  # type: ignore[attr-defined]
            raise refusal(account, response.status_code, response.text, response.headers) from None
        except (self.connection_error, httpx2.RequestError, OSError) as error:
            cause = error.__cause__ or error
            reason = (str(cause) or type(cause).__name__).replace(account.key or "\0", "[key]")[:200]
            raise Refusal(
                f"{account.vendor.display_name} cannot be reached at {account.base_url} ({reason}). "
                f"Check that it is running, the network, and {account.url_source}.",
                code=UNREACHABLE,
            ) from None
