"""The one way for a run to pause: a stored request, and its answer.

1. The program records a `Request` as a step. `Wait.look` finds no answer, so the program returns `Waiting`.
2. The worker `park`s the run, which then holds no lease and no worker.
3. Whoever has the answer calls `Wait.stage_answer` in a transaction of their own, which also `wake`s the run.
4. A worker runs the program from its start again, and this time `Wait.look` gives the answer.

An answer is an item that is written once, so of two answers, or of an answer and an expiry, exactly one counts.
"""

import hashlib
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

from chalicelib.platform.batch import Batch
from chalicelib.platform.table import ABSENT, Check, Delete, Key, Put, Table, version_of, walk
from chalicelib.resources.base import CamelModel
from chalicelib.runs.engine.context import RunContext, Waiting
from chalicelib.runs.engine.events import events_topic, halts_topic
from chalicelib.runs.engine.index import stage_status
from chalicelib.runs.engine.journal import Journal, Superseded
from chalicelib.runs.engine.records import RUN_JOB, Parked, Phase, inbox_key, run_key, run_partition
from chalicelib.runs.engine.steps import Step
from chalicelib.runs.runtime import Delivery

Answer = TypeVar("Answer", bound=CamelModel)


class Request(Step, ABC):
    """A step that asks for something from outside the run."""

    @property
    @abstractmethod
    def id(self) -> str:
        """What the answer is filed under. It is unique among the run's requests of this kind."""

    @property
    def deadline(self) -> float | None:
        return None


@dataclass(frozen=True)
class Wait(Generic[Answer]):
    """One kind of thing that a run can wait for, such as an approval or a child run."""

    name: str
    answer_type: type[Answer]
    phase: Phase = "working"
    """What a run shows while it waits for this."""
    on_expiry: Answer | None = None
    """The answer to a request whose deadline has passed."""

    async def look(self, context: RunContext, request: Request) -> Answer | Waiting:
        if answer := await self.find_answer(context.scope.table, context.run.run_id, request.id):
            return answer
        if self.on_expiry and request.deadline and request.deadline <= time.time():
            return await self.settle(context, request, self.on_expiry)
        return Waiting(self.phase, request.deadline)

    def stage_answer(self, batch: Batch, run_id: str, request_id: str, answer: Answer) -> None:
        """The transaction fails if the request has an answer already."""
        batch.add(self._put(run_id, request_id, answer))
        wake(batch, run_id)

    async def settle(self, context: RunContext, request: Request, answer: Answer) -> Answer:
        """Has a run answer its own request. Gives the answer that counts, which is another's if that got in first."""
        table, run_id = context.scope.table, context.run.run_id

        async def unless_answered(batch: Batch) -> None:
            if not await self.find_answer(table, run_id, request.id):
                batch.add(self._put(run_id, request.id, answer))

        await context.journal.commit(also=unless_answered)
        stored = await self.find_answer(table, run_id, request.id)
        if stored is None:  # the run has just been erased
            raise Superseded
        return stored

    async def find_answer(self, table: Table, run_id: str, request_id: str) -> Answer | None:
        item = await table.get(self._key(run_id, request_id))
        return self.answer_type.model_validate_json(item.value) if item else None

    async def answers(self, table: Table, run_id: str) -> list[tuple[Answer, Delete]]:
        """For a run with too many requests to look at each: every answer, with the write that takes it off the list."""
        return [
            (self.answer_type.model_validate_json(item.value), Delete(item.key, item.version))
            async for item in walk(table, run_partition(run_id), prefix=self._prefix)
        ]

    @property
    def _prefix(self) -> str:
        return f"answer#{self.name}#"

    def _key(self, run_id: str, request_id: str) -> Key:
        """A request's id may come from a model, so it may be too long for a key."""
        return run_key(run_id, self._prefix + hashlib.sha256(request_id.encode()).hexdigest())

    def _put(self, run_id: str, request_id: str, answer: Answer) -> Put:
        return Put(self._key(run_id, request_id), answer.encode(), ABSENT)


def wake(batch: Batch, run_id: str) -> None:
    """Makes a run look again at what it waits for, even one that is about to park."""
    batch.add(Put(inbox_key(run_id), b"{}"))
    batch.start(RUN_JOB, run_id)


async def inbox_version(table: Table, run_id: str) -> str:
    """Every wake-up changes it."""
    return version_of(await table.get(inbox_key(run_id)))


def sleeps_on(parked: Parked, inbox: str) -> bool:
    """Whether a parked run has neither been woken nor reached its time."""
    return parked.inbox == inbox and (parked.until is None or parked.until > time.time())


async def park(journal: Journal, waiting: Waiting, inbox: str, delivery: Delivery) -> None:
    """Gives the run's lease up. `inbox` is the version from before the program looked for its answers."""
    run = journal.run

    def rest() -> None:
        run.phase, run.parked = waiting.phase, Parked(inbox=inbox, until=waiting.until)

    async def unless_woken(batch: Batch) -> None:
        batch.add(Delete(run_key(run.run_id, "lease")), delivery.settle())
        stage_status(batch, journal.scope, run)
        batch.signal(halts_topic(run.run_id))
        batch.signal(events_topic(run.run_id))  # for a reader that ends its stream at a pause
        if waiting.until:
            batch.schedule(RUN_JOB, run.run_id, waiting.until)
        # A wake-up that came during this claim met a live lease, and would wait for that lease to run out.
        if await inbox_version(journal.scope.table, run.run_id) == inbox:
            batch.add(Check(inbox_key(run.run_id), inbox))
        else:
            batch.start(RUN_JOB, run.run_id)

    await journal.commit(rest, unless_woken)
