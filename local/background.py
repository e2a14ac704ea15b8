"""What AWS does around the handlers: queue delivery and the clock."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from chalice.app import CloudWatchEvent, SQSEvent

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.jobs import sweep
from chalicelib.resources.base import now
from chalicelib.runs.runtime import Runtime
from chalicelib.workers.queue import handle_messages
from chalicelib.workers.tick import handle_tick

from .lambda_events import sqs_event, tick_event

log = logging.getLogger(__name__)

SWEEP_SECONDS = 0.5
GRACE_SECONDS = 2


class Background(NamedTuple):
    invocations: set[asyncio.Task[bool]]
    clocks: list[asyncio.Task[None]]

    @property
    def is_busy(self) -> bool:
        return bool(self.invocations)

    def take_no_more(self) -> None:
        """Leaves what falls due to other servers. Work that this one's requests and runs call for still starts."""
        for clock in self.clocks:
            clock.cancel()


@asynccontextmanager
async def background(runtime: Runtime, receive: Callable[[], Awaitable[list[str]]]) -> AsyncIterator[Background]:
    """On leaving, work gets a moment to finish. What does not is taken up again at the next start."""
    invocations: set[asyncio.Task[bool]] = set()

    def invoke(handler: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(_logged(handler))
        invocations.add(task)
        task.add_done_callback(invocations.discard)

    async def deliver() -> None:
        for body in await receive():
            invoke(handle_messages(runtime, SQSEvent(sqs_event(body), None)))

    async def tick() -> None:
        invoke(handle_tick(runtime, CloudWatchEvent(tick_event(now()), None)))
        await asyncio.sleep(60.05 - time.time() % 60)

    async def sweep_often() -> None:
        await asyncio.sleep(SWEEP_SECONDS)
        await sweep(runtime.platform, time.time())

    loops = [asyncio.create_task(_forever(duty)) for duty in (deliver, tick, sweep_often)]
    try:
        yield Background(invocations, loops[1:])
    finally:
        for loop in loops:
            loop.cancel()
        if invocations:
            await asyncio.wait(invocations, timeout=GRACE_SECONDS)
        for task in invocations:
            task.cancel()
        await asyncio.gather(*loops, *invocations, return_exceptions=True)


async def _logged(work: Awaitable[None]) -> bool:
    try:
        await work
    except* StorageUnavailable as failures:
        log.warning("Work is put off: %s", failures.exceptions[0])
    except* Exception:
        log.exception("A handler failed.")
    else:
        return True
    return False


async def _forever(duty: Callable[[], Awaitable[None]]) -> None:
    while True:
        if not await _logged(duty()):
            await asyncio.sleep(1)
