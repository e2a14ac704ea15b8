"""Adding, changing and deleting sources, and starting their syncs."""

import time
from datetime import datetime
from functools import partial

from chalicelib.knowledge.index.state import IndexStore
from chalicelib.knowledge.sites.records import (
    SYNC_JOB,
    CrawlSettings,
    Source,
    SourceFields,
    SourceStore,
    StoredSource,
    Sync,
    SyncReport,
    sources_of,
)
from chalicelib.knowledge.sites.urls import normalise
from chalicelib.platform.batch import Batch
from chalicelib.platform.egress import check_url
from chalicelib.platform.errors import Conflict, Invalid
from chalicelib.platform.table import Check, until_settled, version_of
from chalicelib.resources.base import new_id, now
from chalicelib.resources.knowledge import BASES
from chalicelib.resources.patch import Patch
from chalicelib.resources.profiles import profile_zone
from chalicelib.resources.schedule_times import next_time
from chalicelib.resources.scope import Scope

CLOCK_SKEW_SECONDS = 300


def checked_source(fields: SourceFields) -> SourceFields:
    check_url(fields.url.strip(), "url")
    if not (url := normalise(fields.url)):
        raise Invalid.field("url", "this must be an address with no user name or password in it")
    return fields.model_copy(update={"url": url, "schedule": fields.schedule and fields.schedule.complete()})


async def with_progress(base: IndexStore, source: StoredSource) -> Source:
    sync = await SourceStore(base, source.id).sync()
    if not sync:
        raise sources_of(base.base_id).missing(source.id)
    return Source(**dict(source), **dict(sync.narrow_to(SyncReport)))


async def add_source(base: IndexStore, fields: SourceFields) -> StoredSource:
    fields, store = checked_source(fields), SourceStore(base, new_id("src"))

    async def attempt() -> StoredSource:
        batch = await _batch_in(base)
        for other in await store.records.all(base.scope):
            if (other.url, other.include, other.exclude) == (fields.url, fields.include, fields.exclude):
                raise Conflict(f"The base follows this address already, as {other.id}.", code="source_exists")
        source = StoredSource(id=store.id, base_id=base.base_id, **dict(fields))
        source = store.records.stage(batch, base.scope, await _timed(batch, store, source))
        await _stage_sync(batch, store)
        await batch.commit()
        return source

    return await until_settled(attempt)


async def change_source(store: SourceStore, patch: Patch[SourceFields], if_match: str | None) -> StoredSource:
    """A change to what is crawled starts a sync, in place of any that is under way."""

    async def attempt() -> StoredSource:
        batch = await _batch_in(store.base)
        old = await store.records.get(store.scope, store.id)
        old.require_etag(if_match)
        new = old.model_copy(update=dict(checked_source(patch.merged(old))))
        if new.schedule != old.schedule:
            new = await _timed(batch, store, new)
        if new.narrow_to(CrawlSettings) != old.narrow_to(CrawlSettings):
            await _stage_sync(batch, store)
        new = store.records.stage(batch, store.scope, new)
        await batch.commit()
        return new

    return await until_settled(attempt)


async def request_sync(store: SourceStore) -> StoredSource:
    """Starts a sync, unless one is under way."""

    async def attempt() -> StoredSource:
        batch = await _batch_in(store.base)
        source = await store.records.get(store.scope, store.id)
        batch.add(Check(store.records.key(store.scope, store.id), source.version))
        await _stage_sync_if_idle(batch, store)
        await batch.commit()
        return source

    return await until_settled(attempt)


async def delete_source(store: SourceStore, if_match: str | None) -> None:
    """A job then removes its documents."""

    async def attempt() -> None:
        batch = await _batch_in(store.base)
        source = await store.records.get(store.scope, store.id)
        source.require_etag(if_match)
        store.records.stage_removal(batch, store.scope, source)
        await _stage_sync(batch, store, closed=True)
        await batch.commit()

    await until_settled(attempt)


async def start_if_due(store: SourceStore) -> float | None:
    """Starts a scheduled sync. Returns the time to come back, if this server's clock is just short of it."""

    async def attempt() -> float | None:
        source = await store.records.find(store.scope, store.id)
        if not (source and source.next_run_at):
            return None
        if (due_at := source.next_run_at.timestamp()) > time.time():
            return due_at if due_at < time.time() + CLOCK_SKEW_SECONDS else None
        batch = store.scope.batch()
        store.records.stage(batch, store.scope, await _timed(batch, store, source, last=source.next_run_at))
        await _stage_sync_if_idle(batch, store, scheduled=True)
        await batch.commit()
        return None

    return await until_settled(attempt)


async def retime_sources(scope: Scope) -> None:
    """Moves the schedules that follow the profile's time zone, if that has changed."""
    zone = await profile_zone(scope)

    async def retime(store: SourceStore) -> None:
        source = await store.records.find(scope, store.id)
        schedule = source and source.schedule
        if source and schedule and not (schedule.timezone or schedule.minutes) and source.zone != zone:
            batch = scope.batch()
            store.records.stage(batch, scope, await _timed(batch, store, source))
            await batch.commit()

    for base in await BASES.all(scope):
        for source in await sources_of(base.id).all(scope):
            await until_settled(partial(retime, SourceStore(IndexStore(scope, base.id), source.id)))


async def _batch_in(base: IndexStore) -> Batch:
    """Makes a batch that fails if the base is deleted first."""
    record, batch = await BASES.get(base.scope, base.base_id), base.scope.batch()
    batch.add(Check(BASES.key(base.scope, record.id), record.version))
    return batch


async def _timed(batch: Batch, store: SourceStore, source: StoredSource, last: datetime | None = None) -> StoredSource:
    """The job of an earlier schedule stays, and finds nothing due when its time comes."""
    zone = await profile_zone(store.scope)
    next_run_at = next_time(source.schedule, zone, now(), last) if source.schedule else None
    if next_run_at:
        batch.schedule(SYNC_JOB, store.subject, next_run_at.timestamp())
    return source.model_copy(update={"next_run_at": next_run_at, "zone": zone})


async def _stage_sync_if_idle(batch: Batch, store: SourceStore, *, scheduled: bool = False) -> None:
    if (sync := await store.sync()) and sync.status != "syncing":
        _stage(batch, store, Sync(id=new_id("sync"), last_run_at=now(), scheduled=scheduled, version=sync.version))


async def _stage_sync(batch: Batch, store: SourceStore, *, closed: bool = False) -> None:
    version = version_of(await store.scope.table.get(store.key("sync")))
    _stage(batch, store, Sync(id=new_id("sync"), last_run_at=now(), closed=closed, version=version))


def _stage(batch: Batch, store: SourceStore, sync: Sync) -> None:
    sync.stage(batch, store.key("sync"))
    batch.start(SYNC_JOB, store.subject)
