"""A round of crawling: fetch a few addresses, read them, and bring their documents up to date."""

import asyncio
import base64
import json
import mimetypes
import re
import time
from dataclasses import dataclass, field
from functools import cache

from pydantic import TypeAdapter

from chalicelib.knowledge.extraction.files import run_child
from chalicelib.knowledge.formats.document import Unreadable
from chalicelib.knowledge.formats.media_types import CSV, HTML, PDF, real_type
from chalicelib.knowledge.sites import reader
from chalicelib.knowledge.sites.documents import Content, PageDocuments
from chalicelib.knowledge.sites.fetcher import LONGEST_WAIT_SECONDS, Fetched, Fetcher, PageFailed, Unreachable
from chalicelib.knowledge.sites.reader import Markup, Reading, directives_in, is_sitemap
from chalicelib.knowledge.sites.records import (
    Frontier,
    HeldChange,
    Page,
    PageFailure,
    SourceStore,
    StoredSource,
    Sync,
    Verdict,
)
from chalicelib.knowledge.sites.urls import Bounds, origin_of
from chalicelib.platform.errors import TooLarge

ROUND_ADDRESSES = 24
ROUND_SECONDS = 5
ROUND_MARKUP_BYTES = 2 * 2**20
ADDRESSES_PER_PAGE, SPARE_ADDRESSES = 4, 200
"""Redirects, copies and missing pages are not pages, and a calendar has no end of them."""
START_REDIRECTS = 10
TRIES, TRIES_WHEN_ASKED_TO_WAIT = 2, 5
RETRY_SECONDS = 1
FAILURES_BEFORE_CHECKING = 5
FAILURES_SHOWN = 20

FILE_TYPES = (PDF, CSV, "text/plain", "text/markdown", "application/rtf", "text/rtf", "application/epub+zip")
OFFICE_TYPES = re.compile(r"application/vnd\.(openxmlformats-officedocument|oasis\.opendocument)\.[a-z.]{1,40}")
ASSET_TYPES = ("image/", "audio/", "video/", "text/css", "application/zip", "application/x-tar")


class SyncFailed(Exception):
    """The sync ends, and removes nothing. The message is a sentence that says why."""


@dataclass
class Visit:
    page: Page
    has_document: bool
    reply: Fetched | None = None
    reading: Reading = field(default_factory=Reading)
    error: str | None = None
    """With no reply and no error, robots.txt forbids the address."""

    @property
    def url(self) -> str:
        return self.page.url

    @property
    def media_type(self) -> str:
        assert self.reply
        return real_type(self.reply.body, self.reply.headers.get("content-type", ""), self.url.partition("?")[0])


class Crawl:
    """It changes `sync`, `frontier` and `pages` in memory. Until they are stored, the round can be done again."""

    def __init__(
        self, store: SourceStore, source: StoredSource, sync: Sync, frontier: Frontier, fetcher: Fetcher
    ) -> None:
        self._store, self._source, self._sync, self._frontier, self._fetcher = store, source, sync, frontier, fetcher
        self._bounds = Bounds(source.url, source.include, source.exclude)
        self._documents = PageDocuments(store, sync)
        self._seen = set(frontier.urls)
        self.pages: list[Page] = []

    async def round(self) -> None:
        frontier = self._frontier
        visits = await self._fetch_some()
        try:
            await self._read(visits)
        except Unreadable as error:
            if len(visits) > 1:
                frontier.read_alone = len(visits)
                return
            visits[0].error = str(error)
        frontier.read_alone = max(frontier.read_alone - len(visits), 0)
        for visit in visits:
            await self._take(visit)
            self._sync.visited += 1
        if frontier.failures_in_a_row >= FAILURES_BEFORE_CHECKING:
            await self._require_site_is_up()

    async def _fetch_some(self) -> list[Visit]:
        frontier, stop_at = self._frontier, time.time() + ROUND_SECONDS
        count = 1 if frontier.read_alone else min(ROUND_ADDRESSES, self._source.max_pages - frontier.kept)
        visits: list[Visit] = []
        size = 0
        for url in frontier.urls[self._sync.visited :][:count]:
            if max(frontier.not_before, time.time()) > stop_at or not (visit := await self._visit(url, stop_at)):
                break
            visits.append(visit)
            size += len(visit.reply.body) if visit.reply else 0
            if size > ROUND_MARKUP_BYTES or frontier.failures_in_a_row >= FAILURES_BEFORE_CHECKING:
                break
        return visits

    async def _visit(self, url: str, stop_at: float) -> Visit | None:
        """Returns None if the address must wait for a later round."""
        frontier, fetcher = self._frontier, self._fetcher
        page = await self._store.read(self._store.page_key(url), Page) or Page(url=url)
        document = await self._documents.find(url) if page.digest else None
        visit = Visit(page, has_document=document is not None and document.status != "failed")
        try:
            if origin_of(url) not in frontier.robots:
                await self._pause()
                await fetcher.read_robots(frontier, origin_of(url))
            if frontier.not_before > stop_at:
                return None
            if fetcher.is_allowed(frontier, url):
                await self._pause()
                visit.reply = await fetcher.get(frontier, url, page if visit.has_document else None)
                frontier.failures_in_a_row = 0
        except Unreachable as error:
            if self._will_retry(error):
                return None
            visit.error = str(error)
            frontier.failures_in_a_row += 1
        except PageFailed as error:
            visit.error = str(error)
        frontier.tries = 0
        return visit

    def _will_retry(self, error: Unreachable) -> bool:
        frontier, wait = self._frontier, error.retry_after
        if wait and wait > LONGEST_WAIT_SECONDS:
            raise SyncFailed(f"The site asked to be left alone for more than {LONGEST_WAIT_SECONDS // 60} minutes.")
        frontier.tries += 1
        frontier.not_before = max(frontier.not_before, time.time() + (RETRY_SECONDS if wait is None else wait))
        return frontier.tries < (TRIES if wait is None else TRIES_WHEN_ASKED_TO_WAIT)

    async def _pause(self) -> None:
        await asyncio.sleep(min(self._frontier.not_before - time.time(), ROUND_SECONDS))

    async def _require_site_is_up(self) -> None:
        """Tells a broken section from a site that is down, whose other pages are then spared their requests."""
        await self._pause()
        try:
            await self._fetcher.get(self._frontier, self._frontier.starts[-1])
        except PageFailed as error:
            raise SyncFailed(f"The site stopped answering. {error}") from None
        self._frontier.failures_in_a_row = 0

    async def _read(self, visits: list[Visit]) -> None:
        sent = [(visit, visit.reply) for visit in visits if visit.reply and self._is_markup(visit, visit.reply.body)]
        if sent:
            markup = [Markup(visit.url, reply.charset, base64.b64encode(reply.body).decode()) for visit, reply in sent]
            output = await run_child(reader.__name__, json.dumps(markup).encode(), self._store.scope.profile_id)
            for (visit, _), reading in zip(sent, _readings().validate_json(output), strict=True):
                visit.reading, visit.error = reading, reading.error

    def _is_markup(self, visit: Visit, body: bytes) -> bool:
        return bool(body) and (visit.media_type == HTML or (self._may_be_sitemap(visit.url) and is_sitemap(body)))

    def _may_be_sitemap(self, url: str) -> bool:
        return url in self._frontier.starts or url in self._frontier.sitemaps

    async def _take(self, visit: Visit) -> None:
        reply = visit.reply
        if visit.error:
            self._fail(visit, visit.error)
        elif reply is None:
            self._lose(visit, "The site's robots.txt does not allow it.", is_failure=False)
        elif reply.location:
            self._follow(visit, reply.location, is_temporary=reply.status in (302, 303, 307))
        elif reply.status in (404, 410):
            self._lose(visit, f"It answered {reply.status}.", is_failure=visit.page.digest is None)
        elif reply.status == 304 and visit.has_document:
            self._enqueue(visit.page.links)
            await self._keep(visit, None)
        elif not 200 <= reply.status < 300:
            self._fail(visit, f"It answered {reply.status}.")
        elif visit.reading.kind != "page":
            self._take_sitemap(visit.reading)
        elif visit.url in self._frontier.sitemaps:
            self._fail(visit, "It is not a sitemap.")
        else:
            await self._take_page(visit, reply)

    def _fail(self, visit: Visit, error: str) -> None:
        """A page that cannot be read stays as it was, and so do the pages behind it."""
        self._note_failure(visit.url, error)
        if visit.page.digest:
            self._frontier.kept += 1
        self._enqueue(visit.page.links)
        self._judge(visit.page, "kept" if visit.page.digest else "gone")

    def _lose(self, visit: Visit, why: str, *, is_failure: bool) -> None:
        if is_failure or self._may_be_sitemap(visit.url):
            self._note_failure(visit.url, why)
        self._judge(visit.page, "gone")

    def _note_failure(self, url: str, error: str) -> None:
        if url in self._frontier.starts:
            raise SyncFailed(f"{url} could not be read. {error}")
        if url in self._frontier.sitemaps:
            self._frontier.listing_is_partial = True
        note_failure(self._sync, url, error)

    def _follow(self, visit: Visit, target: str, *, is_temporary: bool) -> None:
        frontier, bounds = self._frontier, self._bounds
        if visit.url in frontier.starts:
            if not (bounds.is_in_folder(target) or bounds.admits(target)):
                self._note_failure(visit.url, f"It redirects to {target}, outside the source. Give that address.")
            if target in self._seen or len(frontier.starts) > START_REDIRECTS:
                self._note_failure(visit.url, "It redirects too many times.")
            frontier.starts.append(target)
            self._append(target)
        elif visit.url in frontier.sitemaps:
            self._add_sitemap(target)
        elif self._admits(target):
            self._enqueue([target], is_redirect=True)
        elif is_temporary and visit.page.digest:  # as to a sign-in page
            self._fail(visit, f"It redirects for now to {target}, outside the source.")
            return
        self._judge(visit.page, "elsewhere")

    def _take_sitemap(self, sitemap: Reading) -> None:
        self._frontier.from_sitemap = True
        for url in sitemap.links:
            if sitemap.kind == "sitemapindex":
                self._add_sitemap(url)
            elif self._admits(url):
                self._append(url)

    def _add_sitemap(self, url: str) -> None:
        if not self._bounds.is_on_site(url):
            self._frontier.listing_is_partial = True
            note_failure(self._sync, url, "The sitemap is on another site, so it was not fetched.")
        elif self._append(url):
            self._frontier.sitemaps.append(url)

    async def _take_page(self, visit: Visit, reply: Fetched) -> None:
        page, reading = visit.page, visit.reading
        directives = {*reading.directives, *directives_in(reply.headers.get_list("x-robots-tag"))}
        page.links = [] if "nofollow" in directives else list(filter(self._bounds.is_on_site, reading.links))
        page.etag = page.last_modified = None  # they may stand only for what the document holds
        self._enqueue(page.links)
        if "noindex" in directives:
            self._judge(page, "gone")
        elif content := _content_of(visit, reply):
            await self._keep(visit, content)
            if page.digest == content.digest:
                page.etag, page.last_modified = (_validator(reply, name) for name in ("etag", "last-modified"))
        else:
            self._judge(page, "elsewhere")

    async def _keep(self, visit: Visit, content: Content | None) -> None:
        """No content means that the page has not changed."""
        page, frontier = visit.page, self._frontier
        digest = content.digest if content else str(page.digest)
        if not self._admits(page.url):  # the start is read for its links, whatever the patterns say
            return self._judge(page, "gone")
        is_changed = visit.has_document and digest != page.digest
        if digest in frontier.digests:
            if not (is_changed and digest in frontier.changed_digests):
                return self._judge(page, "elsewhere")
            frontier.elsewhere += 1
            if frontier.held and frontier.held.digest == digest:
                frontier.held = None
            return self._fail(visit, "It has changed to the same text as another page, as a maintenance notice would.")
        if is_changed:
            frontier.changed_digests.add(digest)
        if is_changed and not frontier.digests and not frontier.seems_up:
            frontier.held = HeldChange(url=page.url, digest=digest)
            frontier.digests.add(digest)
            frontier.kept += 1
            return self._judge(page, "kept")
        if content and (is_changed or not visit.has_document):
            try:
                await self._put(page, content)
            except TooLarge as error:
                return self._fail(visit, str(error))
            frontier.indexing[page.url] = change = "changed" if visit.has_document else "added"
            count(self._sync, change, 1)
        else:
            self._sync.counts.unchanged += 1
        page.digest = digest
        frontier.digests.add(digest)
        frontier.kept += 1
        return self._judge(page, "kept")

    async def _put(self, page: Page, content: Content) -> None:
        """First stores that the document may differ from the page's digest, in case this round is cut short."""
        page.digest = page.digest and "unknown"
        page.stage(batch := self._documents.batch(), self._store.page_key(page.url))
        await batch.commit()
        await self._documents.put(page.url, content)

    def _judge(self, page: Page, verdict: Verdict) -> None:
        if page.version:  # an address that never had a document needs no record
            page.sync_id, page.verdict = self._sync.id, verdict
            self._frontier.elsewhere += verdict == "elsewhere"
            self.pages.append(page)

    def _admits(self, url: str) -> bool:
        return self._bounds.admits(url, any_folder=self._frontier.from_sitemap)

    def _enqueue(self, links: list[str], *, is_redirect: bool = False) -> None:
        if is_redirect or not self._frontier.from_sitemap:
            for url in links:
                if url not in self._seen and self._admits(url) and not _is_asset(url):
                    self._append(url)

    def _append(self, url: str) -> bool:
        if url in self._seen:
            return False
        if len(self._frontier.urls) >= (most := self._source.max_pages * ADDRESSES_PER_PAGE + SPARE_ADDRESSES):
            self._frontier.listing_is_partial = True
            self._sync.warning = f"The site has more than the {most} addresses that are visited for this maxPages."
            return False
        self._seen.add(url)
        self._frontier.urls.append(url)
        return True


def count(sync: Sync, name: str, amount: int) -> None:
    setattr(sync.counts, name, getattr(sync.counts, name) + amount)


def note_failure(sync: Sync, url: str, error: str) -> None:
    sync.counts.failed += 1
    if len(sync.failures) < FAILURES_SHOWN:
        sync.failures.append(PageFailure(url=url, error=error))


def _content_of(visit: Visit, reply: Fetched) -> Content | None:
    if (media_type := visit.media_type) == HTML:
        text = visit.reading.text
        return Content(visit.reading.title, "text/markdown; charset=utf-8", text.encode()) if text else None
    if reply.body and (media_type in FILE_TYPES or OFFICE_TYPES.fullmatch(media_type)):
        is_declared = re.fullmatch(r"[\w-]{1,40}", reply.charset or "", re.ASCII)
        return Content("", f"{media_type}; charset={reply.charset}" if is_declared else media_type, reply.body)
    return None


def _validator(reply: Fetched, name: str) -> str | None:
    value = reply.headers.get(name)
    return value if value and value.isascii() else None


def _is_asset(url: str) -> bool:
    """Tells from its name that an address holds no text, which spares the site a request."""
    path = url.partition("?")[0]
    media_type, packing = _types().guess_type(path)
    return bool(packing) or (media_type or "").startswith(ASSET_TYPES)


@cache
def _types() -> mimetypes.MimeTypes:
    return mimetypes.MimeTypes()


@cache
def _readings() -> TypeAdapter[list[Reading]]:
    return TypeAdapter(list[Reading])
