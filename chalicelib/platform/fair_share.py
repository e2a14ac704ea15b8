"""Sharing a few places in one process, such as sandboxes, between profiles."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class FairShare:
    """A free place goes to the waiting profile that holds the fewest.

    Work that has started cannot be taken back, so a profile that holds none may also use one of as many spare places.
    """

    def __init__(self, places: int) -> None:
        self._places = places
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, list[asyncio.Event]] = {}

    @asynccontextmanager
    async def place(self, profile_id: str, timeout: float | None = None) -> AsyncIterator[None]:
        """Raises `TimeoutError` if none was free in time."""
        given = asyncio.Event()
        self._waiting.setdefault(profile_id, []).append(given)
        self._give_out()
        try:
            await asyncio.wait_for(given.wait(), timeout)
            yield
        finally:
            if given.is_set():
                self._held -= Counter([profile_id])
            else:
                self._waiting[profile_id].remove(given)
            self._give_out()

    def _give_out(self) -> None:
        while waiting := {profile_id: queue for profile_id, queue in self._waiting.items() if queue}:
            neediest = min(waiting, key=self._held.__getitem__)
            if self._held.total() >= self._places * (1 if self._held[neediest] else 2):
                return
            self._held[neediest] += 1
            waiting[neediest].pop(0).set()
            self._waiting[neediest] = self._waiting.pop(neediest)  # to the back, so that equals take turns
