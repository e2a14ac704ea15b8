"""The openai SDK as the transport for Chat Completions and Responses."""

import httpx2
import openai

from chalicelib.providers.accounts import Account
from chalicelib.providers.transport.pool import TIMEOUT
from chalicelib.providers.transport.sdk import Sdk


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {}


class Client(Sdk):
    status_error = openai.APIStatusError
    connection_error = openai.APIConnectionError

    def __init__(self, account: Account, http: httpx2.AsyncClient) -> None:
        super().__init__(account)
        self._client = _Client(
            api_key=account.key or "unused",
            admin_api_key="",
            base_url=account.base_url,
            http_client=http,
            timeout=TIMEOUT,
            max_retries=0,
        )
        omitted = ["x-stainless-retry-count", "x-stainless-read-timeout", *([] if account.key else ["Authorization"])]
        self._options: openai.RequestOptions = {"headers": {**self.headers, **dict.fromkeys(omitted, openai.omit)}}

    async def _send(self, url: str, body: bytes | None, stream: bool) -> httpx2.Response:
        if body is None:
            return await self._client.get(url, cast_to=httpx2.Response, options=self._options)
        response = await self._client.post(
            url, cast_to=httpx2.Response, content=body, options=self._options, stream=stream
        )
        assert isinstance(response, httpx2.Response)
        return response
