"""An event loop whose clock moves only while it would wait, so that what happens on it is the same on any machine."""

import asyncio
import selectors
from collections.abc import Callable
from typing import Any


class _Skipping(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        """What is written to a loopback socket can be read at once, so with nothing ready only a timer can be next."""
        ready = super().select(None if timeout is None else 0)
        if not ready:
            self.now += timeout or 0
        return ready


class SimulatedLoop(asyncio.SelectorEventLoop):
    def __init__(self, thread_seconds: float) -> None:
        """Work for a thread is done on the spot, and its result comes `thread_seconds` later."""
        self._clock, self._thread_seconds = _Skipping(), thread_seconds
        super().__init__(self._clock)

    def time(self) -> float:
        return self._clock.now

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> asyncio.Future[Any]:
        async def work() -> Any:
            try:
                return func(*args)
            finally:
                await asyncio.sleep(self._thread_seconds)

        return self.create_task(work())
