"""The job that syncs a source. It works in short steps, and stores its progress after each.

A sync crawls, asks again for the pages that it did not come across, waits until its documents are indexed, and only
then removes the pages that are gone.
"""

import asyncio
import time
from contextlib import AsyncExitStack, aclosing, suppress
from itertools import islice

from chalicelib.knowledge.index.state import CLOSED, Lease
from chalicelib.knowledge.sites.crawl import Crawl, SyncFailed, count, note_failure
from chalicelib.knowledge.sites.documents import PageDocuments
from chalicelib.knowledge.sites.fetcher import Fetcher
from chalicelib.knowledge.sites.records import Frontier, Page, SourceStore, StoredSource, Sync
from chalicelib.knowledge.sites.sources import start_if_due
from chalicelib.knowledge.sites.urls import Bounds
from chalicelib.platform.errors import NotFound, Unauthorized
from chalicelib.platform.table import ABSENT, Check, ConditionFailed, Delete, erase
from chalicelib.resources.alerts import Alert, stage_alert
from chalicelib.resources.base import now

STEP_SECONDS = 600
"""What a step may need: robots.txt with its redirects, a page and the reader, each at its time limit."""
STEP_PAGES = 100
INDEX_POLL_SECONDS = 0.05


async def work_on_source(store: SourceStore, deadline: float | None) -> float | None:
    """Returns when to be called again. A job that meets the lease stays, in case the lease's holder dies."""
    early = await start_if_due(store)
    lease = Lease(store.base, store.id)
    if not await lease.take(store.scope.batch()):
        return time.time() + lease.seconds
    holding = asyncio.create_task(lease.hold())
    try:
        async with aclosing(Syncer(store)) as syncer:
            while (again_at := await syncer.step()) is not None:
                is_late = deadline and deadline - asyncio.get_running_loop().time() < STEP_SECONDS
                if lease.lost or is_late or again_at > time.time() + lease.seconds / 2:  # a long wait holds no worker
                    return again_at
                await asyncio.sleep(again_at - time.time())
    finally:
        lease.release()
        await holding
    # A sync that began as this one ended has met the lease, and need not wait for that job's next turn.
    return time.time() if (sync := await store.sync()) and sync.status == "syncing" and await _is_open(store) else early


async def _is_open(store: SourceStore) -> bool:
    return await store.scope.table.get(store.base.key(CLOSED)) is None


class Syncer:
    """Each step reads what is stored, so it sees an edit or a deletion, and any worker can take the next."""

    def __init__(self, store: SourceStore) -> None:
        self._store = store
        self._fetchers: dict[str, Fetcher] = {}
        self._on_close = AsyncExitStack()
        self._index_polls = 0

    async def aclose(self) -> None:
        await self._on_close.aclose()

    async def step(self) -> float | None:
        """Returns when the next step is due, or None if there is none."""
        store = self._store
        sync = await store.sync()
        if not (sync and sync.status == "syncing" and await _is_open(store)):
            return None
        with suppress(ConditionFailed, Unauthorized, NotFound):  # the source or its base changed meanwhile
            if sync.closed:
                await self._erase_some(sync)
            else:
                return await self._advance(await store.records.get(store.scope, store.id), sync)
        return time.time()

    async def _advance(self, source: StoredSource, sync: Sync) -> float:
        frontier = await self._frontier(source, sync)
        if frontier.phase in ("crawl", "recheck") and frontier.not_before > time.time():
            return frontier.not_before
        pages: list[Page] = []
        again_at = time.time()
        try:
            if frontier.phase == "remove":
                await self._remove_some(sync, frontier)
            elif frontier.phase == "index":
                again_at += await self._watch_indexing(sync, frontier)
            elif sync.visited < len(frontier.urls) and frontier.kept < source.max_pages:
                crawl = Crawl(self._store, source, sync, frontier, self._fetcher(source))
                await crawl.round()
                pages = crawl.pages
            else:
                await self._end_crawl(source, sync, frontier)
        except SyncFailed as error:
            sync.status, sync.error = "failed", str(error)
        await self._save(source, sync, frontier, pages)
        return again_at

    async def _frontier(self, source: StoredSource, sync: Sync) -> Frontier:
        stored = await self._store.read(self._store.key("frontier"), Frontier)
        if stored and stored.sync_id == sync.id:
            return stored
        version = stored.version if stored else ABSENT
        return Frontier(sync_id=sync.id, urls=[source.url], starts=[source.url], version=version)

    def _fetcher(self, source: StoredSource) -> Fetcher:
        if source.url not in self._fetchers:
            fetcher = self._fetchers[source.url] = Fetcher(self._store.scope.platform, Bounds(source.url, [], []))
            self._on_close.push_async_callback(fetcher.aclose)
        return self._fetchers[source.url]

    async def _end_crawl(self, source: StoredSource, sync: Sync, frontier: Frontier) -> None:
        if frontier.phase == "crawl" and frontier.kept < source.max_pages:
            frontier.phase = "recheck"
            if not frontier.from_sitemap or frontier.listing_is_partial:
                frontier.urls += await self._unreached(source, frontier)
            return
        if not frontier.digests:
            raise SyncFailed(
                "No page with text was found. The patterns, robots.txt or noindex may leave them all out, "
                "or the site may need JavaScript to show its text."
            )
        if len(frontier.digests) == 1 and frontier.elsewhere > 1:
            raise SyncFailed("The site gives one and the same page for its addresses, so it seems to be down.")
        if held := frontier.held:
            frontier.held, frontier.seems_up = None, True
            frontier.digests.discard(held.digest)
            frontier.kept -= 1
            frontier.urls.insert(sync.visited, held.url)
            return
        if sync.visited < len(frontier.urls):
            sync.warning = f"The sync stopped at maxPages, which is {source.max_pages}. The site may have more pages."
        frontier.phase = "index"

    async def _unreached(self, source: StoredSource, frontier: Frontier) -> list[str]:
        """A link may be missing because the site is half down, so only a page's own answer says that it is gone."""
        bounds, seen = Bounds(source.url, source.include, source.exclude), set(frontier.urls)
        urls: list[str] = []
        after = None
        while pages := await self._store.pages(after, STEP_PAGES):
            urls += (page.url for page in pages if page.url not in seen)
            after = self._store.page_key(pages[-1].url).sort
        return [url for url in urls if bounds.admits(url, any_folder=frontier.from_sitemap)]

    async def _watch_indexing(self, sync: Sync, frontier: Frontier) -> float:
        """Counts the documents that are indexed, and returns how long to wait for the next."""
        documents = PageDocuments(self._store, sync)
        for url in list(islice(frontier.indexing, STEP_PAGES)):
            document = await documents.find(url)
            if document and document.status == "indexing":
                self._index_polls += 1
                return float(INDEX_POLL_SECONDS * 1.25**self._index_polls)
            change = frontier.indexing.pop(url)
            if document and document.status == "failed":
                count(sync, change, -1)
                note_failure(sync, url, document.error or "It could not be indexed.")
        if not frontier.indexing:
            frontier.phase = "remove"
        return 0

    async def _remove_some(self, sync: Sync, frontier: Frontier) -> None:
        documents, pages = PageDocuments(self._store, sync), await self._store.pages(frontier.removed_up_to, STEP_PAGES)
        for page in pages:
            if (page.sync_id, page.verdict) != (sync.id, "kept"):
                sync.counts.removed += await documents.remove(page)
            frontier.removed_up_to = self._store.page_key(page.url).sort
        if len(pages) < STEP_PAGES:
            sync.status = "ready"

    async def _save(self, source: StoredSource, sync: Sync, frontier: Frontier, pages: list[Page]) -> None:
        store = self._store
        batch = store.scope.batch()
        batch.add(Check(store.base.key(CLOSED), ABSENT))
        for page in pages:
            page.stage(batch, store.page_key(page.url))
        is_crawling = sync.status == "syncing" and frontier.phase in ("crawl", "recheck")
        sync.queued = len(frontier.urls) - sync.visited if is_crawling else 0
        if sync.status == "syncing":
            frontier.stage(batch, store.key("frontier"))
        else:
            sync.finished_at = now()
            batch.add(Delete(store.key("frontier"), frontier.version))
        if sync.error and sync.scheduled:
            message = f"The scheduled sync of {source.url} failed. {sync.error}"
            await stage_alert(batch, store.scope, Alert(id=f"failed-{source.id}", type="sync_failed", message=message))
        sync.stage(batch, store.key("sync"))
        await batch.commit()

    async def _erase_some(self, sync: Sync) -> None:
        store, documents = self._store, PageDocuments(self._store, sync)
        pages = await store.pages(None, STEP_PAGES)
        for page in pages:
            await documents.remove(page)
        if not pages:
            await erase(store.scope.table, *store.key(""))  # the sync's item sorts last
