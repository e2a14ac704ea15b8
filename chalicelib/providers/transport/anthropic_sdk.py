"""The anthropic SDK as the transport for Messages."""

import anthropic
import httpx2

from chalicelib.providers.accounts import Account
from chalicelib.providers.transport.pool import TIMEOUT
from chalicelib.providers.transport.sdk import Sdk


class _Client(anthropic.AsyncAnthropic):
    @property
    def default_headers(self) -> dict[str, str | anthropic.Omit]:
        return {**self.auth_headers, "anthropic-version": "2023-06-01"}


class Client(Sdk):
    status_error = anthropic.APIStatusError
    connection_error = anthropic.APIConnectionError

    def __init__(self, account: Account, http: httpx2.AsyncClient) -> None:
        super().__init__(account)
        self.root = account.base_url.removesuffix("/v1")
        self._client = _Client(
            api_key=account.key,
            base_url=self.root,
            http_client=http,
            timeout=TIMEOUT,
            max_retries=0,
            open_telemetry=False,
        )
        self._client._custom_headers = {}  # it has no option against reading ANTHROPIC_CUSTOM_HEADERS
        self._options: anthropic.RequestOptions = {"headers": self.headers}

    async def _send(self, url: str, body: bytes | None, stream: bool) -> httpx2.Response:
        if body is None:
            return await self._client.get(url, cast_to=httpx2.Response, options=self._options)
        response = await self._client.post(
            url, cast_to=httpx2.Response, content=body, options=self._options, stream=stream
        )
        assert isinstance(response, httpx2.Response)
        return response
