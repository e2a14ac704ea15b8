"""Erasing the threads that have been idle for longer than the setting `retentionDays`."""

import time
from datetime import datetime, timedelta

from chalicelib.platform.table import Key, Put, walk
from chalicelib.resources.base import iso
from chalicelib.resources.paging import Paging
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import read_settings
from chalicelib.resources.threads import THREADS, StoredThread
from chalicelib.runs.engine.children import children_of
from chalicelib.runs.engine.erasure import erase_thread
from chalicelib.runs.runtime import Runtime

RECHECK_SECONDS = 24 * 3600


async def erase_idle_threads(runtime: Runtime, scope: Scope, now: datetime, seconds: float) -> None:
    """Works for about so long. It remembers how far it came today, so threads that must stay are read once a day."""
    days = (await read_settings(scope.table)).retention_days
    index = THREADS.indexes.partition_for(scope, Paging(), "updated")
    if days is None or index is None:
        return
    stop_at, cutoff = time.monotonic() + seconds, now - timedelta(days=days)
    bookmark_key = Key(scope.partition("state"), f"retention#{now.date()}")
    bookmark = await scope.table.get(bookmark_key)

    def is_idle(thread: StoredThread) -> bool:
        """A run that still waits, as for an approval, keeps its thread."""
        return thread.updated_at < cutoff and not (thread.protected or thread.pending)

    def has_expired(thread: StoredThread) -> bool:
        return is_idle(thread) and not thread.parent_thread_id

    async def is_idle_below(thread_id: str) -> bool:
        """Sub-agents' threads go with their parent's, so one that must stay keeps it."""
        for child in await children_of(scope, thread_id):
            thread = await THREADS.find(scope, child.thread_id)
            if thread and not (is_idle(thread) and await is_idle_below(thread.id)):
                return False
        return True

    kept = None
    async for row in walk(scope.table, index, after=bookmark.value.decode() if bookmark else None, before=iso(cutoff)):
        if time.monotonic() > stop_at:
            break
        thread_id = row.key.sort.rpartition("#")[2]
        if not (await is_idle_below(thread_id) and await erase_thread(runtime, scope, thread_id, has_expired)):
            kept = row.key.sort
    if kept:
        await scope.table.transact(Put(bookmark_key, kept.encode(), expires_at=time.time() + RECHECK_SECONDS))
