"""Erasing a profile with all that it owns.

One transaction removes the profile and stages the job, so the erasure outlives a crash. A pass first removes what has
blobs, or items outside the profile's partitions, and then scans for those partitions, which needs no list of them.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Set
from contextlib import suppress

from chalicelib.assistant.publishing import release_addresses
from chalicelib.automation.triggers import delete_trigger
from chalicelib.knowledge.documents import DISCARD_JOB, delete_base
from chalicelib.knowledge.index.state import CLOSED, INDEX_JOB, IndexStore
from chalicelib.platform.damage import parse_if_sound
from chalicelib.platform.errors import Conflict, NotFound
from chalicelib.platform.jobs import SHARDS, Job
from chalicelib.platform.locks import lock_for
from chalicelib.platform.table import Delete, erase, until_settled, walk
from chalicelib.resources.adapters import ADAPTERS
from chalicelib.resources.attachments import ATTACHMENTS, TIDY_JOB
from chalicelib.resources.evals import EVALS
from chalicelib.resources.keys import KEYS
from chalicelib.resources.knowledge import BASES
from chalicelib.resources.mcp_servers import MCP_SERVERS
from chalicelib.resources.profiles import PROFILES
from chalicelib.resources.repository import R, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import DEFAULT_PROFILE_ID, ServerSettings, settings_write
from chalicelib.resources.threads import THREADS
from chalicelib.resources.triggers import TRIGGERS
from chalicelib.resources.uploads import EXPIRE_UPLOAD_JOB
from chalicelib.runs.engine.erasure import ERASE_JOB, erase_thread
from chalicelib.runs.engine.index import list_key
from chalicelib.runs.runtime import Delivery, Runtime

ERASE_PROFILE_JOB = "erase-profile"
LATER_PASSES = (60, 2 * 3600)
"""Seconds after the request. They take what work that was under way wrote later, and an upload's URL lasts an hour."""
BLOB_JOBS = (TIDY_JOB, EXPIRE_UPLOAD_JOB, DISCARD_JOB)
"""Their rows alone name some blobs. They are run at once, and stay for a blob that is still being written."""


async def erase_profile(runtime: Runtime, profile_id: str, if_match: str | None = None) -> None:
    scope = Scope(runtime.platform, profile_id)

    def forget(settings: ServerSettings) -> ServerSettings:
        if settings.active_profile_id == profile_id:
            raise Conflict("This is the active profile. Switch to another first.", code="profile_active")
        settings.always_allowed_tools.pop(profile_id, None)
        return settings

    async def remove() -> Job:
        profile = await PROFILES.get(scope, profile_id)
        if profile.id == DEFAULT_PROFILE_ID:
            raise Conflict("The default profile cannot be erased.", code="default_profile")
        profile.require_etag(if_match)
        batch = scope.batch()
        PROFILES.stage_removal(batch, scope, profile)
        batch.add(await settings_write(scope.table, forget))
        for seconds in LATER_PASSES:
            batch.schedule(ERASE_PROFILE_JOB, profile_id, time.time() + seconds)
        backstop = batch.schedule(ERASE_PROFILE_JOB, profile_id, time.time() + scope.platform.pace.lease_seconds)
        await batch.commit()
        return backstop

    backstop = await until_settled(remove)
    await _erase_contents(runtime, scope)
    await scope.table.transact(Delete(backstop.key))


async def finish_erasing_profile(runtime: Runtime, delivery: Delivery) -> None:
    await _erase_contents(runtime, Scope(runtime.platform, delivery.job.subject))


async def _erase_contents(runtime: Runtime, scope: Scope) -> None:
    """It can be cut short and begun again, or run twice at once."""
    await _close(runtime, scope)
    run_ids = {row.key.sort async for row in walk(scope.table, list_key(scope, "").partition)}
    async for thread_id in _ids(scope, THREADS):
        await erase_thread(runtime, scope, thread_id)
    await _delete_all(scope, ATTACHMENTS)
    async for base_id in _ids(scope, BASES):
        with suppress(NotFound):
            await delete_base(IndexStore(scope, base_id), None)
    for job in await _jobs_of(scope, run_ids):
        if job.kind in (ERASE_JOB, *BLOB_JOBS):
            await runtime.jobs[job.kind](runtime, Delivery(job))
    partitions = await scope.table.partitions(scope.partition(""))
    await _finish_deleted_bases(runtime, scope, partitions)
    for job in await _jobs_of(scope, run_ids):
        if job.kind not in BLOB_JOBS:
            await scope.table.transact(Delete(job.key))
    for partition in partitions:
        await erase(scope.table, partition)


async def _close(runtime: Runtime, scope: Scope) -> None:
    """Removes every way in which new work could begin."""
    for key in await KEYS.all(scope):
        if key.profile_id == scope.profile_id:
            with suppress(NotFound):
                await KEYS.delete(scope, key.id)
    await release_addresses(scope)
    await _delete_all(scope, ADAPTERS)
    async for eval_id in _ids(scope, EVALS):
        async with lock_for(scope.subject(eval_id)):  # its job may be starting runs
            with suppress(NotFound):
                await EVALS.delete(scope, eval_id)
    async for trigger_id in _ids(scope, TRIGGERS):
        with suppress(NotFound):
            await delete_trigger(scope, trigger_id, None)
    async for server_id in _ids(scope, MCP_SERVERS):
        await runtime.mcp.stop(scope, server_id, forget=True)


async def _ids(scope: Scope, records: Repository[R]) -> AsyncIterator[str]:
    """Unlike a repository's own list, this includes damaged records."""
    async for row in walk(scope.table, records.key(scope, "").partition):
        yield row.key.sort


async def _delete_all(scope: Scope, records: Repository[R]) -> None:
    async for record_id in _ids(scope, records):
        with suppress(NotFound):
            await records.delete(scope, record_id)


async def _finish_deleted_bases(runtime: Runtime, scope: Scope, partitions: Set[str]) -> None:
    """Only a base's own items name its blobs, so its indexer must end before those items go."""
    for base_id in {name.split("#")[2] for name in partitions if name.startswith(scope.partition("knowledge#"))}:
        store = IndexStore(scope, base_id)
        while await scope.table.get(store.key(CLOSED)):
            await runtime.jobs[INDEX_JOB](runtime, Delivery(Job(kind=INDEX_JOB, subject=store.subject, due_at=0)))
            await asyncio.sleep(0.05)  # another worker may hold the base's lease


async def _jobs_of(scope: Scope, run_ids: Set[str]) -> list[Job]:
    jobs = [parse_if_sound(row, Job) for shard in range(SHARDS) async for row in walk(scope.table, f"due#{shard}")]
    return [job for job in jobs if job and (job.subject.startswith(scope.subject("")) or job.subject in run_ids)]
