"""Leases say that a worker is alive. They keep others away; it is the run's version that fences its writes."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import ANY, ConditionFailed, Delete, Put
from chalicelib.runs.engine.records import run_key

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Held:
    run_id: str
    epoch: int
    lost: Callable[[], None]
    loop: asyncio.AbstractEventLoop
    renewed_at: float
    renewal: asyncio.Task[None] | None = None


def _version(epoch: int) -> str:
    """The same for all of an epoch's renewals, so one whose reply was lost can be sent again."""
    return f"epoch{epoch}i"


class Leases:
    """Renews this process's leases from a thread of its own, so neither a tool nor a busy event loop can delay it."""

    def __init__(self, platform: Platform) -> None:
        self._table = platform.table
        self._seconds = platform.pace.lease_seconds
        self._held: set[_Held] = set()
        self._ending: list[str] = []
        self._lock = threading.Lock()
        self._renewing = False

    async def expiry(self, run_id: str) -> float:
        """A worker in this process is alive even if its renewals are late, as after a full disk or a laptop's sleep."""
        item = await self._table.get(run_key(run_id, "lease"))
        if run_id in self._ending:
            return time.time() + self._seconds / 2
        if item is None:
            return 0
        here = any(held.run_id == run_id and _version(held.epoch) == item.version for held in self._held)
        return max(float(item.value), time.time() + self._seconds / 2) if here else float(item.value)

    def grant(self, run_id: str, epoch: int, expect: str = ANY) -> Put:
        until = time.time() + self._seconds
        return Put(run_key(run_id, "lease"), repr(until).encode(), expect, version=_version(epoch))

    async def release(self, run_id: str, epoch: int) -> None:
        with suppress(ConditionFailed):
            await self._table.transact(Delete(run_key(run_id, "lease"), _version(epoch)))

    async def withdraw(self, run_id: str) -> None:
        """Stops a worker in any process at its next renewal."""
        await self._table.transact(Delete(run_key(run_id, "lease")))

    @contextmanager
    def hold(self, run_id: str, epoch: int, lost: Callable[[], None]) -> Iterator[None]:
        """Keeps a granted lease alive. `lost` is called on this event loop, at most once, and only inside the block."""
        held = _Held(run_id, epoch, lost, asyncio.get_running_loop(), time.monotonic())
        with self._lock:
            self._held.add(held)
            if not self._renewing:
                self._renewing = True
                threading.Thread(target=lambda: asyncio.run(self._keep_renewing()), name="leases", daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                self._held.discard(held)

    @contextmanager
    def keep_workers_off(self, run_id: str) -> Iterator[None]:
        """For an ending that may take several transactions. No worker in this process takes the run over meanwhile."""
        self._ending.append(run_id)
        try:
            yield
        finally:
            self._ending.remove(run_id)

    def revoke(self, run_id: str) -> None:
        """Tells a worker in this process at once what its next write or renewal would."""
        for held in [held for held in self._held if held.run_id == run_id]:
            self._lose(held)

    def _lose(self, held: _Held) -> None:
        if held in self._held:
            with self._lock:
                self._held.remove(held)
            held.lost()

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(self._seconds / 12)
            with self._lock:
                if not self._held:
                    self._renewing = False
                    return
                ageing = [held for held in self._held if time.monotonic() - held.renewed_at > self._seconds / 4]
            for held in ageing:
                if held.renewal is None or held.renewal.done():  # not awaited: one that stalls must delay no other
                    held.renewal = asyncio.create_task(self._renew(held))

    async def _renew(self, held: _Held) -> None:
        began = time.monotonic()
        try:
            await self._table.transact(self.grant(held.run_id, held.epoch, _version(held.epoch)))
            held.renewed_at = began
        except ConditionFailed:
            with suppress(RuntimeError):  # its loop has closed
                held.loop.call_soon_threadsafe(self._lose, held)
        except StorageUnavailable:
            log.warning("The lease of %s could not be renewed; trying again.", held.run_id)
