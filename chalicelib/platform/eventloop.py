"""Lambda calls plain functions. They drive their coroutines here, on a loop that outlives the invocation."""

import asyncio
from collections.abc import Coroutine
from functools import cache
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class LambdaContext(Protocol):
    def get_remaining_time_in_millis(self) -> int: ...


@cache
def _loop() -> asyncio.AbstractEventLoop:
    return asyncio.new_event_loop()


def drive(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine on a loop that is kept, because the model clients' open connections belong to it."""
    return _loop().run_until_complete(coroutine)
