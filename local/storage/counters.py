"""Counters in this process's memory."""

import heapq
import threading
import time

from chalicelib.platform.table import Key, Tally


class Counters:
    def __init__(self) -> None:
        self._sums: dict[Key, Tally] = {}
        self._expiries: list[tuple[float, Key]] = []
        self._lock = threading.Lock()

    def add(self, key: Key, amount: int, expires_at: float) -> Tally:
        """A counter keeps the expiry that it began with."""
        now = time.time()
        with self._lock:
            while self._expiries and self._expiries[0][0] <= now:
                del self._sums[heapq.heappop(self._expiries)[1]]
            if key not in self._sums:
                heapq.heappush(self._expiries, (expires_at, key))
            old = self._sums.get(key, Tally(0, expires_at))
            tally = self._sums[key] = Tally(old.total + amount, old.expires_at)
        return tally
