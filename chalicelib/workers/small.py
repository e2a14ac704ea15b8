"""The small worker on AWS. Lambda charges for memory while a function waits, and most runs only wait for a model.

A request sends its run here first. All that this worker sends goes to the large worker's queue, as does all that the
tick sends, so a run that has left never comes back.
"""

from dataclasses import dataclass

from chalicelib.platform.damage import unless_damaged
from chalicelib.platform.jobs import Job
from chalicelib.platform.ports import Queue
from chalicelib.resources.agents import AgentSettings
from chalicelib.runs.engine.journal import Journal
from chalicelib.runs.engine.records import RUN_JOB, find_spec
from chalicelib.runs.engine.worker import work_on_run
from chalicelib.runs.runtime import Delivery, Runtime

MOST_TURNS = 20
"""A thread's size is known only once it is read, so this bounds what the small worker may have to read."""


@dataclass(frozen=True)
class RunsStartSmall:
    """The queue of the functions that answer requests."""

    small: Queue
    large: Queue

    async def send(self, body: str) -> None:
        await (self.small if Job.model_validate_json(body).kind == RUN_JOB else self.large).send(body)


def make_small(runtime: Runtime) -> None:
    runtime.is_small = True
    runtime.jobs[RUN_JOB] = _work_or_pass_on


async def _work_or_pass_on(runtime: Runtime, delivery: Delivery) -> float | None:
    if await unless_damaged(_starts_small(runtime, delivery.job.subject)):
        return await work_on_run(runtime, delivery)
    await runtime.platform.queue.send(delivery.job.model_dump_json())
    delivery.settled = True  # its row stays, and the large worker answers for it
    return None


async def _starts_small(runtime: Runtime, run_id: str) -> bool:
    """What shows only later, such as a tool call, meets `require_large_worker`."""
    journal = await Journal.open(runtime.platform, run_id)
    if journal is None or journal.run.epoch or journal.run.turn >= MOST_TURNS:
        return False
    if (spec := await find_spec(runtime.platform.table, run_id)) is None:
        return False
    settings = spec.agent.default_settings if spec.agent else AgentSettings()
    return spec.program == "agent" and not spec.input.attachments and not settings.knowledge_base_ids
