"""One transaction, with the wake-ups that follow it."""

import logging
import time

from chalicelib.platform.errors import StorageUnavailable, Unauthorized
from chalicelib.platform.jobs import Job
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import Check, ConditionFailed, Key, Write, nonce

log = logging.getLogger(__name__)


class Batch:
    def __init__(self, platform: Platform, fences: tuple[Check, ...] = ()) -> None:
        """`fences` hold until the writer's credential is revoked."""
        self.platform, self._fences = platform, fences
        self.made_at, self.nonce = time.time(), nonce(6)
        self.writes: dict[Key, Write] = {}
        self._jobs: list[Job] = []
        self._topics: dict[str, object] = {}

    def add(self, *writes: Write) -> None:
        """A later write to a key replaces an earlier one."""
        self.writes.update((write.key, write) for write in writes)

    def start(self, kind: str, subject: str) -> None:
        """Stages a job that starts as soon as the batch commits."""
        self._jobs.append(self.schedule(kind, subject, time.time() + self.platform.pace.lease_seconds))

    def schedule(self, kind: str, subject: str, due_at: float) -> Job:
        job = Job(kind=kind, subject=subject, due_at=due_at)
        self.add(job.put())
        return job

    def signal(self, topic: str, news: object = None) -> None:
        self._topics[topic] = news

    def copy(self) -> "Batch":
        other = Batch(self.platform, self._fences)
        other.writes, other._jobs, other._topics = dict(self.writes), list(self._jobs), dict(self._topics)
        return other

    async def commit(self) -> None:
        try:
            await self.platform.table.transact(*self.writes.values(), *self._fences)
        except ConditionFailed as failure:
            if any(fence.key in failure.keys for fence in self._fences):
                raise Unauthorized("The caller was revoked while this request was under way.") from None
            raise
        await self.announce()

    async def announce(self) -> None:
        """Announces writes, which must be stored already: a handler that finds nothing to do removes its job's row."""
        for topic, news in self._topics.items():
            self.platform.signals.send(topic, news)
        for job in self._jobs:
            try:
                await self.platform.queue.send(job.model_dump_json())
            except StorageUnavailable:
                log.warning("The queue refused a wake-up for a %s job; the sweep will send it.", job.kind)
