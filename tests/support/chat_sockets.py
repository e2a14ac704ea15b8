"""Discord's Gateway and Slack's Socket Mode on loopback, each with the part of its web API that a bot uses."""

import asyncio
import itertools
import json
import sys
import threading
import zlib
from contextlib import suppress

from aiohttp import web

from tests.support.server import eventually

SKERRY_ON_LOOPBACK = (sys.executable, "-m", "tests.support.loopback_only")
"""The command for a server that holds sockets. Its libraries know the real services' addresses."""

_ids = itertools.count(10**18)


class _Service:
    tls = None

    def __enter__(self):
        self.sockets, self.posts, self.connections = [], [], 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        app = web.Application()
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        self._run(self._runner.setup())
        self._run(web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self.tls).start())
        port = self._runner.addresses[0][1]
        self.http = f"https://localhost:{port}" if self.tls else f"http://127.0.0.1:{port}"
        self.ws = self.http.replace("http", "ws")
        return self

    def __exit__(self, *exception):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)

    def wait_for_sockets(self, count=1):
        eventually(lambda: len(self.sockets) == count)

    def wait_for_posts(self, count=1):
        return eventually(lambda: len(self.posts) >= count and self.posts)

    def cut(self):
        for socket in list(self.sockets):
            self._run(socket.close(code=4000))


def _user(user_id, **more):
    return {"id": user_id, "username": f"user{user_id}", "discriminator": "0", "avatar": None, **more}


class Discord(_Service):
    BOT, GUILD, SUPPORT, RANDOM, THREAD = _user("1", bot=True), "10", "11", "12", "13"
    MESSAGE_CONTENT = 1 << 15

    def __init__(self):
        self.token, self.allows_content, self.is_resumable, self.resumed = "bot-token", True, True, 0
        self._sessions = {}

    @property
    def adapter(self):
        return {"type": "discord", "transport": "socket", "botToken": "bot-token", "apiUrl": f"{self.http}/api"}

    def routes(self):
        return [web.route("*", "/api/{path:.*}", self._api), web.get("/{path:(gateway|resume)/?}", self._gateway)]

    async def _api(self, request):
        def reply(body, status=200):  # the library takes JSON only under this very type, with no charset
            return web.Response(body=json.dumps(body).encode(), status=status, content_type="application/json")

        if request.headers.get("Authorization") != f"Bot {self.token}":
            return reply({"message": "401: Unauthorized", "code": 0}, 401)
        match request.match_info["path"].split("/"):
            case ["users", "@me"]:
                return reply(self.BOT)
            case ["oauth2", "applications", "@me"]:
                about = {"id": "1", "name": "Bot", "description": "", "icon": None, "verify_key": "", "flags": 0}
                return reply(about | {"bot_public": False, "bot_require_code_grant": False, "owner": _user("2")})
            case ["gateway", "bot"]:
                limit = {"total": 1000, "remaining": 999, "reset_after": 1, "max_concurrency": 1}
                return reply({"url": f"{self.ws}/gateway", "shards": 1, "session_start_limit": limit})
            case ["channels", channel, "messages"]:
                self.posts.append(await request.json() | {"channel": channel})
                return reply({"id": str(next(_ids))})
        return reply({"message": "404: Not Found", "code": 0}, 404)

    async def _gateway(self, request):
        socket, stream = web.WebSocketResponse(), zlib.compressobj()
        await socket.prepare(request)

        async def send(frame):
            if request.query.get("compress") != "zlib-stream":
                return await socket.send_json(frame)
            return await socket.send_bytes(
                stream.compress(json.dumps(frame).encode()) + stream.flush(zlib.Z_SYNC_FLUSH)
            )

        await send({"op": 10, "d": {"heartbeat_interval": 41250}})
        async for received in socket:
            match received.json():
                case {"op": 1}:
                    await send({"op": 11})
                case {"op": 2, "d": {"token": token}} if token != self.token:
                    await socket.close(code=4004)
                case {"op": 2, "d": {"intents": intents}} if intents & self.MESSAGE_CONTENT and not self.allows_content:
                    await socket.close(code=4014)
                case {"op": 2}:
                    await self._begin(send)
                    self.sockets.append(socket)
                case {"op": 6} if not self.is_resumable:
                    await send({"op": 9, "d": False})
                case {"op": 6, "d": {"session_id": session_id, "seq": seen}}:
                    session = self._sessions[session_id]
                    session["send"], self.resumed = send, self.resumed + 1
                    for frame in session["frames"][seen:]:
                        await send(frame)
                    await self._dispatch(session, "RESUMED", {})
                    self.sockets.append(socket)
        with suppress(ValueError):
            self.sockets.remove(socket)
        return socket

    async def _begin(self, send):
        self.connections += 1
        session = self._sessions[session_id := str(next(_ids))] = {"send": send, "frames": []}
        ready = {"v": 10, "user": self.BOT, "guilds": [{"id": self.GUILD, "unavailable": True}]}
        resuming = {"session_id": session_id, "resume_gateway_url": f"{self.ws}/resume"}
        await self._dispatch(session, "READY", ready | resuming | {"application": {"id": "1", "flags": 0}})
        names = {self.SUPPORT: "support", self.RANDOM: "random"}
        channels = [{"id": key, "type": 0, "name": name, "position": 0} for key, name in names.items()]
        metadata = {"archived": False, "auto_archive_duration": 60, "archive_timestamp": "2026-01-01T00:00:00+00:00"}
        thread = {"id": self.THREAD, "type": 11, "name": "A question", "parent_id": self.SUPPORT, "owner_id": "2"}
        thread |= {"message_count": 0, "member_count": 1, "thread_metadata": metadata}
        guild = {"id": self.GUILD, "name": "Guild", "unavailable": False, "channels": channels, "threads": [thread]}
        await self._dispatch(session, "GUILD_CREATE", guild)

    async def _dispatch(self, session, name, data):
        session["frames"].append(frame := {"op": 0, "t": name, "s": len(session["frames"]) + 1, "d": data})
        with suppress(ConnectionError):
            if session["send"]:
                await session["send"](frame)

    def go_quiet(self):
        """Events are kept for a resume, and no longer sent."""
        for session in self._sessions.values():
            session["send"] = None

    def say(self, content, channel=SUPPORT, **fields):
        message = {"id": str(next(_ids)), "type": 0, "channel_id": channel, "guild_id": self.GUILD, "content": content}
        message |= {"author": _user("2"), "timestamp": "2026-01-01T00:00:00+00:00", "edited_timestamp": None}
        message |= {"tts": False, "pinned": False, "mention_everyone": False, "mentions": [], "mention_roles": []}
        message |= {"attachments": [], "embeds": [], **fields}
        for session in list(self._sessions.values()):
            self._run(self._dispatch(session, "MESSAGE_CREATE", {k: v for k, v in message.items() if v != "absent"}))
        return message["id"]


class Slack(_Service):
    def __init__(self):
        self.acknowledged, self.tokens = [], {"app": "xapp-1", "bot": "xoxb-1"}

    @property
    def adapter(self):
        tokens = {"appToken": "xapp-1", "botToken": "xoxb-1"}
        return {"type": "slack", "transport": "socket", "apiUrl": f"{self.http}/api", **tokens}

    def routes(self):
        return [web.route("*", "/api/{method}", self._api), web.get("/link/", self._link)]

    async def _api(self, request):
        method = request.match_info["method"]
        token = self.tokens["app" if method == "apps.connections.open" else "bot"]
        if request.headers.get("Authorization") != f"Bearer {token}":
            return web.json_response({"ok": False, "error": "invalid_auth"})
        if method == "chat.postMessage":
            self.posts.append(await request.json())
        replies = {
            "apps.connections.open": {"url": f"{self.ws}/link/?ticket={next(_ids)}"},
            "conversations.info": {"channel": {"name": "support"}},
        }
        return web.json_response({"ok": True} | replies.get(method, {}))

    async def _link(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        self.sockets.append(socket)
        self.connections += 1
        async for received in socket:
            self.acknowledged.append(received.json()["envelope_id"])
        self.sockets.remove(socket)
        return socket

    def send(self, frame, to=-1):
        self._run(self.sockets[to].send_json(frame))

    def say(self, text, to=-1, **fields):
        """Returns the envelope's id."""
        event = {"type": "message", "channel": "C1", "user": "U2", "text": text, "ts": f"{next(_ids)}.0", **fields}
        payload = {"type": "event_callback", "event": event, "authorizations": [{"user_id": "U1", "is_bot": True}]}
        envelope = {"type": "events_api", "envelope_id": str(next(_ids)), "accepts_response_payload": False}
        self.send(envelope | {"payload": payload}, to)
        return envelope["envelope_id"]

    def wait_for_acknowledgement(self, *envelope_ids):
        eventually(lambda: set(envelope_ids) <= set(self.acknowledged))
