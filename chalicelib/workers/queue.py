"""The queue's handler: an SQS event in, each message's job done."""

import asyncio
import time
from typing import cast

from chalice.app import SQSEvent
from pydantic import ValidationError

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Invalid
from chalicelib.platform.eventloop import LambdaContext
from chalicelib.platform.jobs import Job, postpone
from chalicelib.platform.table import Delete
from chalicelib.runs.runtime import Delivery, Runtime

SECONDS_TO_HAND_OVER = 3


class PoisonMessage(Invalid):
    code = "poison_message"


async def handle_messages(runtime: Runtime, event: SQSEvent) -> None:
    """Raises for a message that is no job, which SQS then moves to the dead-letter queue."""
    deadline = None
    if event.context:
        remaining = cast(LambdaContext, event.context).get_remaining_time_in_millis() / 1000
        deadline = asyncio.get_running_loop().time() + remaining - SECONDS_TO_HAND_OVER
    for record in event:
        await deliver(runtime, Delivery(_job_in(runtime, record.body), deadline))


def _job_in(runtime: Runtime, body: str) -> Job:
    """The error never quotes the body, because it is logged."""
    try:
        job = Job.model_validate_json(body)
    except ValidationError:
        raise PoisonMessage("The message is not a job.") from None
    if job.kind not in runtime.jobs:
        raise PoisonMessage("The message is a job of a kind that this version does not know.")
    return job


async def deliver(runtime: Runtime, delivery: Delivery) -> None:
    """If the handler fails, the job's row stays where it is and the sweep sends it again."""
    platform, job = runtime.platform, delivery.job
    again_at = await runtime.jobs[job.kind](runtime, delivery)
    if again_at is None:
        if not delivery.settled:
            await platform.table.transact(Delete(job.key))
    elif again_at > time.time():
        await postpone(platform, job, again_at)
    else:
        # Unconditional: the sweep moves the row of a job that works for long, and this one must not wait for that row.
        batch = Batch(platform)
        batch.add(Delete(job.key))
        batch.start(job.kind, job.subject)
        await batch.commit()
