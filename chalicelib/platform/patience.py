"""Outlasting a store that fails for a while."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from chalicelib.platform.errors import StorageUnavailable

T = TypeVar("T")

PAUSE_SECONDS = 0.2


async def patiently(attempt: Callable[[], Awaitable[T]], seconds: float, insist: Callable[[], bool] = bool) -> T:
    """Repeats something that is safe to repeat: for so long, and beyond that while `insist` holds."""
    give_up_at = time.monotonic() + seconds
    while True:
        try:
            return await attempt()
        except StorageUnavailable:
            if time.monotonic() > give_up_at and not insist():
                raise
        await asyncio.sleep(PAUSE_SECONDS)
