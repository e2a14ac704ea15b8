"""The due index: work that must happen, stored with the write that calls for it.

A row says "look at this again by then". The queue only makes that sooner, so a lost message only costs time.
"""

import asyncio
import zlib
from contextlib import suppress

from pydantic import BaseModel, Field

from chalicelib.platform.damage import parse_if_sound
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import ConditionFailed, Delete, Item, Key, Put, nonce

SHARDS = 8
PATIENT_AFTER_SWEEPS = 4
LONGEST_PAUSE_SECONDS = 900


class Job(BaseModel):
    """A row of the index, and also the body of a queue message."""

    kind: str = Field(max_length=64)
    subject: str = Field(max_length=512)
    due_at: float = Field(ge=0, lt=1e12)
    nonce: str = Field(default_factory=lambda: nonce(6), max_length=32)
    sweeps: int = 0
    """How often it was sent again with no word from its handler."""

    @property
    def key(self) -> Key:
        return Key(f"due#{zlib.crc32(self.subject.encode()) % SHARDS}", f"{_position(self.due_at)}#{self.nonce}")

    def put(self) -> Put:
        return Put(self.key, self.model_dump_json().encode(), version=self._version)

    def take(self) -> Delete:
        return Delete(self.key, self._version)

    @property
    def _version(self) -> str:
        return f"{self.nonce}i"


def _position(seconds: float) -> str:
    return f"{int(seconds * 1000):015d}"


async def postpone(platform: Platform, job: Job, due_at: float, sweeps: int = 0) -> Job | None:
    """Moves a row. None means that it was moved or finished by someone else, who now answers for it."""
    moved = Job(kind=job.kind, subject=job.subject, due_at=due_at, sweeps=sweeps)
    with suppress(ConditionFailed):
        await platform.table.transact(job.take(), moved.put())
        return moved
    return None


async def sweep(platform: Platform, now: float) -> None:
    """Sends every overdue job to the queue again. A shard that fails holds up no other."""
    failure: StorageUnavailable | None = None
    for shard in range(SHARDS):
        try:
            while items := await platform.table.query(f"due#{shard}", before=_position(now + 0.001), limit=50):
                await asyncio.gather(*(_resend(platform, item, now) for item in items))
        except StorageUnavailable as error:
            failure = error
    if failure:
        raise failure


async def seconds_overdue(platform: Platform, now: float) -> float:
    """How long ago the oldest row fell due. While any server sweeps, it stays near zero."""
    firsts = await asyncio.gather(*(platform.table.query(f"due#{shard}", limit=1) for shard in range(SHARDS)))
    return max([0, *(now - int(row.key.sort.partition("#")[0]) / 1000 for rows in firsts for row in rows)])


async def _resend(platform: Platform, row: Item, now: float) -> None:
    """Keeps a row in case this message is lost too, further off each time for a job that keeps failing."""
    if (job := parse_if_sound(row, Job)) is None:  # it no longer says what to do, and would block its shard
        await platform.table.transact(Delete(row.key))
        return
    pause = platform.pace.lease_seconds * 2 ** min(max(job.sweeps - PATIENT_AFTER_SWEEPS, 0), 10)
    if moved := await postpone(platform, job, now + min(pause, LONGEST_PAUSE_SECONDS), job.sweeps + 1):
        await platform.queue.send(moved.model_dump_json())
