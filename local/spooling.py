"""Large bodies and replies wait for their clients in temporary files, and large bodies take turns in memory."""

import asyncio
import io
import tempfile
from contextlib import suppress
from typing import IO

from chalicelib.api.exchange import AsgiMessage, Exchange, Receive, Send
from chalicelib.automation.inbound import BODY_BYTES as STRANGER_BYTES
from chalicelib.platform.errors import Invalid, StorageUnavailable, Unavailable

from .connections import MB, Connection

PIECE_BYTES = 64 * 1024
SPOOL_BYTES = 256 * 1024
TURN_SECONDS = 120


class LargeBodies:
    """The bodies over 1 MB that handlers are working on. Each takes several times its size while it is parsed."""

    CAPACITY = 64 * MB
    HEAVIEST = 50 * MB
    """An upload may be larger, but is never parsed."""

    def __init__(self) -> None:
        self._total = 0
        self._room_made = asyncio.Event()

    async def enter(self, size: int) -> None:
        """Whatever fits goes ahead, so a modest body does not queue behind huge ones."""
        weight = min(size, self.HEAVIEST)
        try:
            async with asyncio.timeout(TURN_SECONDS):
                while self._total + weight > self.CAPACITY:
                    self._room_made.clear()
                    await self._room_made.wait()
        except TimeoutError:
            raise Unavailable("The server is busy with other large bodies, and did nothing. Send it again.") from None
        self._total += weight

    def leave(self, size: int) -> None:
        self._total -= min(size, self.HEAVIEST)
        self._room_made.set()


class SpoolingExchange(Exchange):
    """A client holds no turn and little memory while the server waits for it, so a slow one delays nobody."""

    def __init__(self, large_bodies: LargeBodies, scope: AsgiMessage, receive: Receive, send: Send) -> None:
        super().__init__(scope, receive, send)
        self._connection: Connection = scope["state"].pop("connection")
        self._large_bodies, self._entered = large_bodies, 0

    async def read_body(self, limit: int) -> bytes:
        connection = self._connection
        if limit > STRANGER_BYTES:  # only a credential or a signed URL is allowed that much
            connection.trust()
        if not connection.expects_body:
            return await super().read_body(limit)
        connection.wait_for_client()
        try:
            with tempfile.SpooledTemporaryFile(SPOOL_BYTES) as spool:
                async for piece in self._pieces(limit):
                    connection.received(spool.write(piece))
                    del piece
                    if (size := spool.tell()) > SPOOL_BYTES:
                        connection.hold(on_disk=size)
                    else:
                        connection.hold(in_memory=size)
                return await self._take_turn(spool)
        except OSError as error:
            raise StorageUnavailable(f"Cannot keep the body in the temporary folder: {error.strerror}.") from error
        finally:
            connection.stop_waiting()
            connection.hold()

    async def _take_turn(self, spool: IO[bytes]) -> bytes:
        self._connection.stop_waiting()
        if (size := spool.tell()) > STRANGER_BYTES:
            await self._large_bodies.enter(size)
            self._entered = size
            if self._connection.transport.is_closing():
                raise Invalid("The connection closed while the body waited for its turn.")
        spool.seek(0)
        return spool.read()

    def release_body(self) -> None:
        if self._entered:
            self._large_bodies.leave(self._entered)
            self._entered = 0

    async def write(self, data: bytes, *, more: bool) -> None:
        if len(data) <= PIECE_BYTES:
            await super().write(data, more=more)
            return
        with self._set_aside(data) as source:
            del data
            while not self._connection.transport.is_closing() and (piece := source.read(PIECE_BYTES)):
                await super().write(piece, more=True)
        self._connection.hold()
        await super().write(b"", more=more)

    def _set_aside(self, data: bytes) -> IO[bytes]:
        if len(data) > SPOOL_BYTES:
            with suppress(OSError):  # reads must work on a full disk
                file = tempfile.TemporaryFile()  # noqa: SIM115
                file.write(data)
                file.seek(0)
                self._connection.hold(on_disk=len(data))
                return file
        self._connection.hold(in_memory=len(data))
        return io.BytesIO(data)
