"""Wake-ups between servers, by LISTEN and NOTIFY."""

import asyncio
import secrets
from contextlib import suppress
from typing import Final

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.signals import Signals

from .database import Database

CHANNEL: Final = "skerry"
PAYLOAD_BYTES: Final = 7999
GATHER_SECONDS: Final = 0.02
QUIET_SECONDS: Final = 5
RECONNECT_SECONDS: Final = 0.5


class SharedSignals(Signals):
    """Also wakes the readers on other servers. One that is lost costs only time, because every reader polls too.

    They are sent apart from the writes that cause them: transactions that notify must commit one at a time.
    """

    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database
        self._sender = secrets.token_hex(6)
        self._unsent: set[str] = set()
        self._has_unsent = asyncio.Event()

    def send(self, topic: str, news: object = None) -> None:
        super().send(topic, news)
        self._unsent.add(topic)
        self._has_unsent.set()

    async def exchange(self) -> None:
        """Sends and listens until it is cancelled, and connects again whenever it must."""
        while True:
            with suppress(StorageUnavailable):
                await self._exchange_while_connected()
            self._unsent.clear()
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _exchange_while_connected(self) -> None:
        connection = await self._database.connect()
        try:
            with self._database.failures():
                connection.add_termination_listener(lambda _: self._has_unsent.set())
                await connection.add_listener(CHANNEL, self._hear)
                while True:
                    with suppress(TimeoutError):  # then an empty statement finds out whether the connection holds
                        await asyncio.wait_for(self._has_unsent.wait(), QUIET_SECONDS)
                    await connection.execute("SELECT pg_notify($1, unnest($2::text[]))", CHANNEL, self._take_payloads())
                    await asyncio.sleep(GATHER_SECONDS)
        finally:
            connection.terminate()

    def _take_payloads(self) -> list[str]:
        """Each is the sender's id and some topics, a line each."""
        topics, self._unsent = self._unsent, set()
        self._has_unsent.clear()
        payloads: list[bytes] = []
        for line in (f"\n{topic}".encode() for topic in topics):
            if not payloads or len(payloads[-1]) + len(line) > PAYLOAD_BYTES:
                payloads.append(self._sender.encode())
            payloads[-1] += line
        return [payload.decode() for payload in payloads]

    def _hear(self, connection: object, pid: int, channel: str, payload: object) -> None:
        sender, *topics = str(payload).split("\n")
        for topic in topics if sender != self._sender else ():
            super().send(topic)
