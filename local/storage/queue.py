"""The queue port in memory. The due index in the table is its durable form."""

import asyncio
from contextlib import suppress


class MemoryQueue:
    """Any thread may send; the event loop that made the queue receives."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._bodies: asyncio.Queue[str] = asyncio.Queue()

    async def send(self, body: str) -> None:
        if asyncio.get_running_loop() is self._loop:
            self._bodies.put_nowait(body)
        else:
            self.send_from_thread(body)

    def send_from_thread(self, body: str) -> None:
        with suppress(RuntimeError):  # the receiver's loop has closed, and a wake-up may be lost
            self._loop.call_soon_threadsafe(self._bodies.put_nowait, body)

    async def receive(self) -> list[str]:
        first = await self._bodies.get()
        return [first, *(self._bodies.get_nowait() for _ in range(self._bodies.qsize()))]
