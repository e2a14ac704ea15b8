"""Wake-ups inside one process. They only cut waiting short: a listener also polls, for writers elsewhere."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

LONGEST_POLL_SECONDS = 1.0


class Listener:
    def __init__(self, poll_seconds: float) -> None:
        self._shortest = self._pause = poll_seconds
        self._longest = max(poll_seconds, LONGEST_POLL_SECONDS)
        self._heard = asyncio.Event()
        self._was_told = False
        self.news: object = None
        """What came with the latest signal. It may spare the listener a read."""

    def notify(self, news: object) -> None:
        self.news = news
        self._heard.set()

    def found_news(self) -> None:
        """News that came with a signal has its writer in this process, which will signal the next too."""
        self._pause = self._longest if self._was_told else self._shortest

    async def wait(self) -> None:
        """Returns on a signal since the last wait, or when it is time to poll. Polls slow down while nothing is new."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._pause):
                await self._heard.wait()
        self._was_told = self._heard.is_set()
        self._heard.clear()
        self._pause = min(self._pause * 1.5, self._longest)


class Signals:
    """Wakes readers when this process writes. It belongs to the event loop that runs the handlers."""

    def __init__(self) -> None:
        self._listeners: dict[str, set[Listener]] = {}

    def send(self, topic: str, news: object = None) -> None:
        for listener in self._listeners.get(topic, ()):
            listener.notify(news)

    @contextmanager
    def listen(self, topic: str, poll_seconds: float) -> Iterator[Listener]:
        """Listen first and read second, so that no write falls between the two."""
        listener = Listener(poll_seconds)
        listeners = self._listeners.setdefault(topic, set())
        listeners.add(listener)
        try:
            yield listener
        finally:
            listeners.remove(listener)
            if not listeners:
                del self._listeners[topic]
