"""The client for code that is not async."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from functools import wraps
from typing import Concatenate, ParamSpec, Self, TypeVar, Unpack

from .connection import ConnectionOptions, Token
from .runs import AsyncClient

P = ParamSpec("P")
R = TypeVar("R")


def _blocking(method: Callable[Concatenate[AsyncClient, P], Awaitable[R]]) -> Callable[Concatenate["Client", P], R]:
    @wraps(method)
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._result_of(lambda: method(self._client, *args, **kwargs))

    return call


def _iterating(
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[R, None]],
) -> Callable[Concatenate["Client", P], Generator[R, None, None]]:
    @wraps(method)
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Generator[R, None, None]:
        """The loop closes `items`, and with it the connection, once this generator lets go of it."""
        items = method(self._client, *args, **kwargs)
        while (item := self._result_of(lambda: anext(items, None))) is not None:
            yield item

    return call


class Client:
    """`AsyncClient`'s methods, which here block. Threads may share one, and it works where a loop is running."""

    def __init__(self, url: str, token: Token, **options: Unpack[ConnectionOptions]) -> None:
        self._client = AsyncClient(url, token, **options)
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="skerry-client", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    run = _blocking(AsyncClient.run)
    stream = _iterating(AsyncClient.stream)
    start = _blocking(AsyncClient.start)
    wait = _blocking(AsyncClient.wait)
    follow = _iterating(AsyncClient.follow)
    get = _blocking(AsyncClient.get)
    cancel = _blocking(AsyncClient.cancel)
    request = _blocking(AsyncClient.request)

    def _serve(self) -> None:
        async def until_closed() -> None:
            async with self._client:
                await self._closing.wait()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(until_closed())

    def _result_of(self, work: Callable[[], Awaitable[R]]) -> R:
        async def awaited() -> R:
            return await work()

        if self._closing.is_set():
            raise RuntimeError("The client is closed.")
        if threading.current_thread() is self._thread:
            raise RuntimeError("An async tool cannot call the Client that runs it. Make the tool a plain function.")
        future = asyncio.run_coroutine_threadsafe(awaited(), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C, no more tools are run
