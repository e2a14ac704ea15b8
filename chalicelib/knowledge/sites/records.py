"""What is stored about a source: its settings, the progress of its sync, and what is known of each of its pages."""

import hashlib
from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

from pydantic import Field

from chalicelib.knowledge.index.state import IndexStore
from chalicelib.knowledge.sites.urls import MAX_URL
from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import parse
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import ABSENT, Item, Key, Put, erase
from chalicelib.resources.base import CamelModel, Time
from chalicelib.resources.repository import Record, Repository
from chalicelib.resources.schedules import Schedule
from chalicelib.resources.scope import Scope

SYNC_JOB = "sync-source"

Patterns = Annotated[list[Annotated[str, Field(min_length=1, max_length=500)]], Field(max_length=100)]


class CrawlSettings(CamelModel):
    url: str = Field(max_length=MAX_URL, description="A page to start from, or a sitemap.")
    include: Patterns = Field(default_factory=list, description="Only addresses that match one, such as `/docs/*`.")
    exclude: Patterns = Field(default_factory=list, description="No address that matches one.")
    max_pages: int = Field(2000, ge=1, le=10_000)


class SourceFields(CrawlSettings):
    schedule: Schedule | None = None


class StoredSource(SourceFields, Record):
    base_id: str
    next_run_at: Time | None = None
    zone: str | None = None
    """The profile's time zone when `next_run_at` was worked out."""


class Counts(CamelModel):
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0
    failed: int = 0


class PageFailure(CamelModel):
    url: str
    error: str


class SyncReport(CamelModel):
    status: Literal["syncing", "ready", "failed"] = "syncing"
    error: str | None = None
    warning: str | None = None
    last_run_at: Time = Field(description="When the latest sync began.")
    finished_at: Time | None = None
    counts: Counts = Field(default_factory=Counts, description="Pages, in the latest sync.")
    failures: list[PageFailure] = Field(default_factory=list, description="The first 20 pages that failed.")
    visited: int = Field(0, description="Addresses that the sync has dealt with.")
    queued: int = Field(0, description="Addresses that it knows of and has yet to visit.")


class Source(SyncReport, SourceFields, Record):
    base_id: str
    next_run_at: Time | None = None


class Part(CamelModel):
    """An item that is written only if it is still as it was read."""

    version: str = Field(ABSENT, exclude=True)

    def stage(self, batch: Batch, key: Key) -> None:
        batch.add(put := Put(key, self.encode(), self.version))
        self.version = put.version


class Sync(SyncReport, Part):
    """Every write of a sync is conditional on this item, so replacing it stops the worker that had it."""

    id: str
    scheduled: bool = False
    closed: bool = False
    """The source is deleted, and its pages are being removed."""


Verdict = Literal["kept", "elsewhere", "gone"]
"""`elsewhere` is for a redirect, an empty page or a copy of another, which is also how a site that is down may look."""


class Page(Part):
    """It is stored before its document is, so that no crash leaves a document that nothing would remove."""

    url: str
    sync_id: str | None = None
    """The sync that gave the verdict."""
    verdict: Verdict = "kept"
    digest: str | None = None
    """The hash of its document's title and text, once it has a document."""
    etag: str | None = None
    last_modified: str | None = None
    links: list[str] = Field(default_factory=list)
    """They stand in for the page's own when it has not changed, or cannot be read."""


class HeldChange(CamelModel):
    url: str
    digest: str


class Frontier(Part):
    """Where a sync has got to. It can be large, so it is kept apart from what the API shows."""

    sync_id: str
    phase: Literal["crawl", "recheck", "index", "remove"] = "crawl"
    urls: list[str]
    """In the order in which they were found. The first `Sync.visited` of them are dealt with."""
    starts: list[str]
    """The source's address, and those that it redirects to."""
    sitemaps: list[str] = Field(default_factory=list)
    from_sitemap: bool = False
    listing_is_partial: bool = False
    """A sitemap could not be read, or listed more than is followed, so a page that is not listed may still exist."""
    robots: dict[str, str] = Field(default_factory=dict)
    """The text of robots.txt, by origin."""
    digests: set[str] = Field(default_factory=set)
    """Those of the pages that the site gave or confirmed."""
    kept: int = 0
    changed_digests: set[str] = Field(default_factory=set)
    """Those of the pages that had another text before."""
    held: HeldChange | None = None
    """The first page, if it has changed. It is fetched again once the others have shown that the site is up."""
    seems_up: bool = False
    elsewhere: int = 0
    indexing: dict[str, Literal["added", "changed"]] = Field(default_factory=dict)
    """The addresses whose documents may not be indexed yet."""
    not_before: float = 0
    tries: int = 0
    """Failed requests for the next address."""
    failures_in_a_row: int = 0
    read_alone: int = 0
    """How many pages take a round each, because one of them stopped the reader."""
    removed_up_to: str | None = None


P = TypeVar("P", bound=Part)


def sources_of(base_id: str) -> Repository[StoredSource]:
    return Repository("source", StoredSource, f"knowledge#{base_id}#sources")


@dataclass(frozen=True)
class SourceStore:
    """Names and reads the items of one source."""

    base: IndexStore
    id: str

    @classmethod
    def of_subject(cls, platform: Platform, subject: str) -> "SourceStore":
        base, _, source_id = subject.rpartition("#")
        return cls(IndexStore(*Scope.of_subject(platform, base)), source_id)

    @property
    def subject(self) -> str:
        return f"{self.base.subject}#{self.id}"

    @property
    def scope(self) -> Scope:
        return self.base.scope

    @property
    def records(self) -> Repository[StoredSource]:
        return sources_of(self.base.base_id)

    def key(self, name: str) -> Key:
        return Key(self.base.partition("sites"), f"{self.id}/{name}")

    def page_key(self, url: str) -> Key:
        return self.key(f"pages/{hashlib.sha256(url.encode()).hexdigest()[:32]}")

    def external_id(self, url: str) -> str:
        return f"{self.id} {url}"

    async def read(self, key: Key, shape: type[P]) -> P | None:
        item = await self.scope.table.get(key)
        return _parsed(item, shape) if item else None

    async def sync(self) -> Sync | None:
        return await self.read(self.key("sync"), Sync)

    async def pages(self, after: str | None, limit: int) -> list[Page]:
        partition, prefix = self.key("pages/")
        items = await self.scope.table.query(partition, prefix=prefix, after=after, limit=limit)
        return [_parsed(item, Page) for item in items]


def _parsed(item: Item, shape: type[P]) -> P:
    part = parse(item, shape)
    part.version = item.version
    return part


async def erase_sources(base: IndexStore) -> None:
    """Erases the items of a deleted base's sources. Their documents go with the base's others."""
    for name in ("sources", "sources#tombstones", "sites"):
        await erase(base.scope.table, base.partition(name))
