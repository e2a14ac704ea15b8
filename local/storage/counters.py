"""Counters in this process's memory."""

import heapq
import threading
import time

from chalicelib.platform.table import Key


class Counters:
    def __init__(self) -> None:
        self._sums: dict[Key, int] = {}
        self._expiries: list[tuple[float, Key]] = []
        self._lock = threading.Lock()

    def add(self, key: Key, amount: int, expires_at: float) -> int:
        """A counter keeps the expiry that it began with."""
        now = time.time()
        with self._lock:
            while self._expiries and self._expiries[0][0] <= now:
                del self._sums[heapq.heappop(self._expiries)[1]]
            if key not in self._sums:
                heapq.heappush(self._expiries, (expires_at, key))
            total = self._sums[key] = self._sums.get(key, 0) + amount
        return total
