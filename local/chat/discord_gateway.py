"""Discord's Gateway, through discord.py, which sends the heartbeats and resumes a session that was cut."""

import logging
from typing import Any

import aiohttp
import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from chalicelib.automation.chat.discord import api_of
from chalicelib.automation.chat.service import ChatMessage, Origin, Store
from chalicelib.platform.errors import Forbidden, Unavailable
from chalicelib.platform.links import Link
from chalicelib.resources.adapters import AdapterFields

from .guarded import guarded_connector

INTENTS = discord.Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=True)
"""`guilds` brings the channels' names."""
AUTHENTICATION_FAILED = 4004
TRIES_TO_RESUME = 5
"""The library would go on, with pauses that grow to a quarter of an hour."""
BAD_TOKEN = "Discord refused the bot token. Copy a new one from the Bot page of Discord's developer portal."
NO_INTENT = (
    "Discord refused the Message Content intent. Switch it on under Privileged Gateway Intents, on the Bot page of "
    "Discord's developer portal."
)

logging.getLogger("discord").setLevel(logging.CRITICAL)  # it warns of what voice lacks, and the link has the rest


class Bot(discord.Client):
    def __init__(self, api: str, link: Link, store: Store) -> None:
        super().__init__(intents=INTENTS, max_messages=None, connector=guarded_connector())
        self._api, self._link, self._store, self._failures = api, link, store, 0
        # The library has Discord's addresses as constants of the process, and each adapter may have its own.
        self._request, self._ws_connect = self.http.request, self.http.ws_connect
        self.http.request = self._request_at_api  # type: ignore[method-assign]
        self.http.ws_connect = self._connect_to_gateway  # type: ignore[method-assign]

    async def _request_at_api(self, route: Route, **options: Any) -> Any:
        route.url = self._api + route.url.removeprefix(Route.BASE)
        return await self._request(route, **options)

    async def _connect_to_gateway(self, url: str, *, compress: int = 0) -> aiohttp.ClientWebSocketResponse:
        try:
            if URL(url).host == DiscordWebSocket.DEFAULT_GATEWAY.host:
                _, named, _ = await self.http.get_bot_gateway()
                url = str(URL(named).with_query(URL(url).query))
            return await self._ws_connect(url, compress=compress)
        except (OSError, aiohttp.ClientError, discord.GatewayNotFound) as error:
            self._failures += 1
            if self.ws is None or self._failures >= TRIES_TO_RESUME:
                raise Unavailable(f"Discord's Gateway could not be reached ({type(error).__name__}).") from None
            raise

    async def on_connect(self) -> None:
        self._failures = 0
        self._link.become("connected")

    on_resumed = on_connect

    async def on_disconnect(self) -> None:
        if self._link.state == "connected":
            self._link.become("connecting")

    async def on_message(self, message: discord.Message) -> None:
        if message.author.bot or message.webhook_id or message.is_system():
            return
        assert self.user
        text = message.content.removeprefix(self.user.mention).strip()
        if not text:
            return
        place = message.channel
        channel = (place.parent if isinstance(place, discord.Thread) else None) or place
        origin = Origin(message_id=str(message.id), conversation_id=str(place.id), channel_id=str(channel.id))
        name = getattr(channel, "name", None) or ""  # a direct chat has none
        await self._store(ChatMessage(origin=origin, text=text, user=str(message.author.id), channel_name=name))


async def hold(adapter: AdapterFields, link: Link, store: Store) -> None:
    try:
        async with Bot(api_of(adapter), link, store) as bot:
            await bot.start(str(adapter.bot_token))
    except discord.LoginFailure:
        raise Forbidden(BAD_TOKEN) from None
    except discord.PrivilegedIntentsRequired:
        raise Forbidden(NO_INTENT) from None
    except discord.ConnectionClosed as error:  # the library connects again after any code that allows it
        other = f"Discord closed the connection with the code {error.code}."
        raise Forbidden(BAD_TOKEN if error.code == AUTHENTICATION_FAILED else other) from None
    except discord.HTTPException as error:
        raise Unavailable(f"Discord answered {error.status}.") from None
