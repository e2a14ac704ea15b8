"""The job that sends a run's spans once it has ended.

The spans are made from stored steps and nothing is buffered, so a crash or a frozen Lambda function loses none.
"""

import asyncio
import logging
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import Damaged, parse
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import ConditionFailed, Delete, Item, Key, Put
from chalicelib.platform.tracing import Span, TracingSettings, tracing_settings
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.runs.agent.sent_requests import Retelling
from chalicelib.runs.engine.context import read_only_context
from chalicelib.runs.engine.records import StoredRun, run_key
from chalicelib.runs.runtime import Delivery, Runtime
from chalicelib.runs.traces.content import content_of
from chalicelib.runs.traces.spans import spans_of

log = logging.getLogger(__name__)

EXPORT_JOB = "export-spans"
AT_ONCE = 4
PAUSE_SECONDS = 10
"""After a failure a process sends nothing for this long, so that a receiver that is down occupies few workers."""
GIVE_UP_SECONDS = 3600


class PendingExport(CamelModel):
    since: float
    claimed_until: float = 0
    """The claim keeps a second wake-up from sending the same spans, and lapses if its process dies."""


def _key(run_id: str) -> Key:
    return run_key(run_id, "export")


async def stage_export(batch: Batch, scope: Scope, run: StoredRun) -> None:
    if run.trace:
        batch.add(Put(_key(run.run_id), PendingExport(since=time.time()).encode()))
        batch.start(EXPORT_JOB, scope.subject(run.run_id))


class SpanExport:
    """The job's handler. It has threads of its own, so that a slow receiver takes none that a run needs."""

    def __init__(self, retellings: Mapping[str, Retelling]) -> None:
        self._retellings = retellings
        self._threads, self._room = ThreadPoolExecutor(AT_ONCE, "spans"), asyncio.Semaphore(AT_ONCE)
        self._paused_until = 0.0

    async def __call__(self, runtime: Runtime, delivery: Delivery) -> float | None:
        scope, run_id = Scope.of_subject(runtime.platform, delivery.job.subject)
        if (item := await scope.table.get(_key(run_id))) is None:
            return None
        with suppress(NotFound, Damaged):
            pending = parse(item, PendingExport)
            if pending.claimed_until > time.time():
                return pending.claimed_until
            settings = tracing_settings(scope.platform.settings)
            if settings and not await self._try(runtime, scope, run_id, item, settings):
                if (waited := time.time() - pending.since) < GIVE_UP_SECONDS:
                    return time.time() + max(PAUSE_SECONDS, waited / 2)
                log.warning("The spans of run %s are given up: the receiver has not taken them in an hour.", run_id)
        await scope.table.transact(Delete(item.key), delivery.settle())
        return None

    async def _try(self, runtime: Runtime, scope: Scope, run_id: str, item: Item, settings: TracingSettings) -> bool:
        """Says whether the receiver took the spans. It waits for room for less time than the sweep waits for it."""
        try:
            await asyncio.wait_for(self._room.acquire(), scope.platform.pace.lease_seconds / 2)
        except TimeoutError:
            return False
        try:
            if self._paused_until > time.time():
                return False
            spans, pending = await self._spans(runtime, scope, run_id, settings), parse(item, PendingExport)
            pending.claimed_until = time.time() + 2 * settings.timeout_seconds + PAUSE_SECONDS
            claim = Put(item.key, pending.encode(), item.version)
            await scope.table.transact(claim)
            if await asyncio.get_running_loop().run_in_executor(self._threads, _send, settings, spans):
                return True
            self._paused_until = time.time() + PAUSE_SECONDS
            await scope.table.transact(Put(item.key, item.value, claim.version))
        except ConditionFailed:  # another wake-up has the claim, or the run was erased
            pass
        finally:
            self._room.release()
        return False

    async def _spans(self, runtime: Runtime, scope: Scope, run_id: str, settings: TracingSettings) -> list[Span]:
        """A run that had secrets gives no content: they went with its ending, so no text can be searched for them."""
        context = await read_only_context(runtime, scope, run_id)
        spans = spans_of(context, context.run.trace) if context.run.trace else []
        if settings.captures_content and not context.run.secrets_of:
            content = await content_of(context, self._retellings.get(context.spec.program))
            for span in spans:
                span.attributes |= content.get(span.id, {})
        return spans


def _send(settings: TracingSettings, spans: list[Span]) -> bool:
    from chalicelib.platform import otel

    return otel.export(settings, spans)
