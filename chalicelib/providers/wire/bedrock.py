"""Claude on Amazon Bedrock: the Messages protocol, signed with AWS credentials and framed as an AWS event stream."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import httpx2
from anthropic import AnthropicError, AsyncAnthropicBedrock
from botocore.eventstream import ParserError
from botocore.exceptions import BotoCoreError, ClientError

from chalicelib.providers.accounts import NOT_CONFIGURED, Target
from chalicelib.providers.errors import UNREACHABLE, CallFailed
from chalicelib.providers.history import Turn
from chalicelib.providers.messages import Delta, ModelRequest
from chalicelib.providers.transport.http import Http
from chalicelib.providers.transport.sdk import http_client_for
from chalicelib.providers.wire.anthropic import MessagesClient
from chalicelib.providers.wire.draft import Draft

API_VERSION = "bedrock-2023-05-31"
"""Bedrock refuses the SDK's own default for Claude 4.6 and earlier."""


class BedrockClient(MessagesClient):
    def __init__(self, http: Http) -> None:
        account = http.account
        sdk = _Sdk(
            aws_region=account.aws_region,
            base_url=account.base_url,
            http_client=http_client_for(http),
            max_retries=0,
            open_telemetry=False,
        )
        # As an argument, None would stand for AWS_BEARER_TOKEN_BEDROCK and not for a signature.
        sdk.api_key = account.key or None
        super().__init__(sdk, {}, {"anthropic_version": API_VERSION})

    async def stream(
        self, target: Target, request: ModelRequest, turns: list[Turn], draft: Draft
    ) -> AsyncGenerator[list[Delta], None]:
        try:
            async with aclosing(super().stream(target, request, turns, draft)) as events:
                async for deltas in events:
                    yield deltas
        except ParserError as error:
            raise ValueError("a frame of the stream is damaged") from error


class _Sdk(AsyncAnthropicBedrock):
    async def _prepare_request(self, request: httpx2.Request) -> None:
        """Signs the request. The text of a failure may quote a credential process or its address, so it is left out."""
        try:
            await super()._prepare_request(request)
        except AnthropicError:
            raise CallFailed(
                "Amazon Bedrock needs AWS credentials, and their source cannot be reached.", code=UNREACHABLE
            ) from None
        except (RuntimeError, BotoCoreError, ClientError):
            message = "Amazon Bedrock has no usable AWS credentials. Set AWS_PROFILE, or sign in with the AWS CLI."
            raise CallFailed(message, code=NOT_CONFIGURED) from None
