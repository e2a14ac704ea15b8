"""A site on loopback gains, changes and loses a page, and its knowledge base is synced after each change."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.chaos.audit import Audit
from bench.chaos.client import Json
from bench.chaos.features.feature import Feature
from bench.chaos.load import Load
from tests.support.site import Site, html

PATHS = [f"/page{number}" for number in range(6)]
EVERYWHERE = "lighthouse"
POLL_SECONDS = 0.3


@dataclass
class Followed:
    site: Site
    base: str = ""
    source: str = ""
    texts: dict[str, str] = field(default_factory=dict)
    """By path."""

    def write(self, tag: str, path: str) -> None:
        self.texts[path] = f"{tag}{path} is about a {EVERYWHERE}."

    def publish(self) -> None:
        self.site.pages = {path: html(text, *self.texts) for path, text in self.texts.items()}


class Sites(Feature):
    WORK = "a site sync"
    PROMISE = "a sync ends, with exactly the site's pages searchable"
    COUNTS = ("site syncs",)

    def __init__(self, load: Load, sites: Sequence[Site]) -> None:
        super().__init__(load)
        self._all = [Followed(site) for site in sites]
        self._idle: list[Followed] = []

    async def prepare(self) -> None:
        for followed in self._all:
            for path in ("/", *PATHS[::2]):
                followed.write("first", path)
            followed.publish()
            base = await self.send("POST", "/knowledge/bases", [201], json={"name": "Site", "language": "en"})
            followed.base = f"/knowledge/bases/{base['base']['id']}"
            source = await self.send("POST", f"{followed.base}/sources", [201], json={"url": f"{followed.site.url}/"})
            followed.source = f"{followed.base}/sources/{source['source']['id']}"
            await self._wait(followed)
            self._idle.append(followed)

    async def scenario(self, tag: str, dice: random.Random) -> None:
        """It does nothing while every site is being synced. A site whose sync fails is left as it is."""
        if not self._idle:
            return
        followed = self._idle.pop(0)
        removed, changed = dice.sample([path for path in PATHS if path in followed.texts], 2)
        added = dice.choice([path for path in PATHS if path not in followed.texts])
        del followed.texts[removed]
        followed.write(tag, changed)
        followed.write(tag, added)
        followed.publish()
        with self.in_flight():
            await self._sync(followed)
        self.counts["site syncs"] += 1
        await self._check(followed)
        self._idle.append(followed)

    async def _sync(self, followed: Followed) -> None:
        """A page whose indexing was cut off several times in a row is reported as failed, and the next sync has it."""
        while True:
            await self.send("POST", f"{followed.source}/sync", [202])
            failures = (await self._wait(followed))["failures"]
            if not failures or not all("Indexing was interrupted" in str(failure) for failure in failures):
                return
            self.counts["site syncs repeated for a page reported as interrupted"] += 1

    async def _wait(self, followed: Followed) -> Json:
        while (source := (await self.send("GET", followed.source))["source"])["status"] == "syncing":  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
        return source

    async def _check(self, followed: Followed) -> None:
        source = (await self.send("GET", followed.source))["source"]
        self.require(source["status"] == "ready" and not source["failures"], source["status"], source["failures"])
        pages = {followed.site.url + path: text for path, text in followed.texts.items()}
        documents = (await self.send("GET", f"{followed.base}/documents"))["documents"]
        listed = sorted((document["sourceUrl"], document["status"]) for document in documents)
        self.require(listed == sorted((url, "ready") for url in pages), "for", list(followed.texts), "lists", listed)
        hits = await self.send("POST", f"{followed.base}/search", json={"query": EVERYWHERE, "limit": 100})
        found = [(hit["sourceUrl"], passage["text"]) for hit in hits["documents"] for passage in hit["passages"]]
        self.require(sorted(found) == sorted(pages.items()), "a search differs in", {*found} ^ {*pages.items()}, found)

    async def audit(self, audit: Audit) -> None:
        await audit.each(self._check, self._all, self.PROMISE)
