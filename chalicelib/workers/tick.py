"""The minute tick's handler: an EventBridge event in, overdue work sent to the queue."""

import asyncio
from datetime import datetime

from chalice.app import CloudWatchEvent

from chalicelib.platform.jobs import sweep
from chalicelib.runs.runtime import Runtime


async def handle_tick(runtime: Runtime, event: CloudWatchEvent) -> None:
    now = datetime.fromisoformat(event.time)
    duties = [sweep(runtime.platform, now.timestamp()), *(duty(runtime, now) for duty in runtime.on_tick)]
    results = await asyncio.gather(*duties, return_exceptions=True)  # one that fails does not stop the others
    if failures := [result for result in results if isinstance(result, Exception)]:
        raise ExceptionGroup("The tick did not finish.", failures)
