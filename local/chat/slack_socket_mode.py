"""Slack's Socket Mode, through slack_sdk, which sends the pings and notices a connection that has gone quiet."""

import asyncio
import json
import logging
from collections.abc import Awaitable
from contextlib import aclosing
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from chalicelib.automation.chat.service import Store
from chalicelib.automation.chat.slack import PASSING_ERRORS, Envelope, method_url, said_in
from chalicelib.platform.errors import Forbidden, Invalid, Unavailable
from chalicelib.platform.links import Link
from chalicelib.resources.adapters import AdapterFields
from chalicelib.resources.base import parse_input

from .guarded import guarded_connector

log = logging.getLogger(__name__)
library_log = logging.getLogger("slack_sdk")
library_log.setLevel(logging.CRITICAL)  # its errors quote the socket's URL, which holds a ticket

CONNECT_SECONDS = 15


class Client(SocketModeClient):
    def __init__(self, app_token: str, web: AsyncWebClient, link: Link, store: Store) -> None:
        super().__init__(app_token, library_log, web)
        self.proxy = None  # as in all egress, the environment's is not used
        self._link, self._store, self._ended = link, store, asyncio.Event()
        self.message_listeners.append(self._take)

    async def listen(self, url: str, session: aiohttp.ClientSession) -> None:
        await self.aiohttp_client_session.close()
        self.aiohttp_client_session, self.wss_uri = session, url
        async with asyncio.timeout(CONNECT_SECONDS):
            await self.connect()  # type: ignore[no-untyped-call]
        await self._ended.wait()

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        """The link connects again in the library's place, which would only log a refusal, and never back off."""
        self._ended.set()

    async def aclose(self) -> None:
        await self.close()  # type: ignore[no-untyped-call]

    async def _take(self, client: object, frame: dict[str, Any], raw: str | None) -> None:
        if frame.get("type") == "hello":
            self._link.become("connected")
        elif "envelope_id" in frame and (frame.get("type") != "events_api" or await self._settle(frame)):
            await self.send_socket_mode_response({"envelope_id": frame["envelope_id"]})

    async def _settle(self, frame: dict[str, Any]) -> bool:
        """Returns False for an event that Slack should send again."""
        try:
            message = said_in(parse_input(Envelope, json.dumps(frame.get("payload"))))
        except Invalid as error:
            log.warning("An event from Slack could not be read: %s", error)
            return True
        return message is None or await self._store(message)


async def _with_token(name: str, call: Awaitable[AsyncSlackResponse]) -> AsyncSlackResponse:
    try:
        return await call
    except SlackApiError as error:
        reply = error.response
        cause = reply.data.get("error") if isinstance(getattr(reply, "data", None), dict) else None
        if cause and cause not in (*PASSING_ERRORS, "fatal_error"):
            raise Forbidden(f"Slack refused the {name}: it answered {str(cause)[:100]!r}.") from None
        raise Unavailable(f"Slack is not available{f': it answered {cause!r}' if cause else ''}.") from None


async def hold(adapter: AdapterFields, link: Link, store: Store) -> None:
    timeout = aiohttp.ClientTimeout(total=CONNECT_SECONDS)
    async with aiohttp.ClientSession(connector=guarded_connector(), timeout=timeout) as session:
        web = AsyncWebClient(adapter.bot_token, method_url(adapter, ""), session=session, logger=library_log)
        web.proxy = None
        await _with_token("bot token", web.auth_test())  # or else its fault would show only when an answer is lost
        opened = await _with_token("app-level token", web.apps_connections_open(app_token=str(adapter.app_token)))
        async with aclosing(Client(str(adapter.app_token), web, link, store)) as client:
            await client.listen(opened["url"], session)
