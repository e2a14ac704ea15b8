"""The minute tick's handler: an EventBridge event in, overdue work sent to the queue."""

import asyncio

from chalice.app import CloudWatchEvent
from pydantic import TypeAdapter, ValidationError

from chalicelib.platform.errors import Invalid
from chalicelib.platform.jobs import sweep
from chalicelib.resources.base import Time
from chalicelib.runs.runtime import Runtime


async def handle_tick(runtime: Runtime, event: CloudWatchEvent) -> None:
    try:
        now = TypeAdapter(Time).validate_python(event.time)
    except ValidationError:
        raise Invalid.field("time", "this must be a time such as 2030-01-31T08:30:00Z") from None
    duties = [sweep(runtime.platform, now.timestamp()), *(duty(runtime, now) for duty in runtime.on_tick)]
    results = await asyncio.gather(*duties, return_exceptions=True)  # one that fails does not stop the others
    if failures := [result for result in results if isinstance(result, Exception)]:
        raise ExceptionGroup("The tick did not finish.", failures)
