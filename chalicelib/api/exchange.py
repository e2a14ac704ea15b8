"""One request's body and its reply, as they pass over a connection."""

from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from typing import Any

from chalicelib.platform.errors import Invalid, TooLarge

AsgiMessage = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[AsgiMessage]]
Send = Callable[[AsgiMessage], Awaitable[None]]


def check_body_size(size: int, limit: int) -> None:
    if size > limit:
        most = f"{limit / 2**20:g} MB" if limit >= 2**20 else f"{limit / 1024:g} KB"
        raise TooLarge(f"The body is larger than this route's limit of {most}.")


class Exchange:
    """The plain form trusts its peer to keep moving, as it may behind API Gateway. The emulator has a stricter one."""

    def __init__(self, scope: AsgiMessage, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send

    async def read_body(self, limit: int) -> bytes:
        return b"".join([piece async for piece in self._pieces(limit)])

    async def _pieces(self, limit: int) -> AsyncIterator[bytes]:
        size, more = 0, True
        while more:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise Invalid("The connection closed before the body was complete.")
            size, more = size + len(message["body"]), message["more_body"]
            check_body_size(size, limit)
            yield message.pop("body")

    def release_body(self) -> None:
        """Says that the handler has returned, and the body is no longer in memory."""

    async def disconnected(self) -> None:
        """Returns when the client has gone. The body must have been read."""
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def start_reply(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes, *, more: bool) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": more})
