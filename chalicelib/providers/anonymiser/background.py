"""Scanning beside the event loop. A megabyte of figures takes seconds, which no other user should notice."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

TURN_SECONDS = 0.0005
_THREAD_NAME = "anonymiser"
_threads = ThreadPoolExecutor(16, _THREAD_NAME)
"""Its own, as a few long scans would fill the pool that reads files and blobs."""


async def in_background(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_threads, work)


def giving_way(items: Iterable[T]) -> Iterator[T]:
    """Lets other threads run often. Python would make the event loop wait 5 ms after each of its system calls."""
    is_in_background, since = threading.current_thread().name.startswith(_THREAD_NAME), time.monotonic()
    for item in items:
        yield item
        if is_in_background and time.monotonic() - since > TURN_SECONDS:
            time.sleep(0)
            since = time.monotonic()
