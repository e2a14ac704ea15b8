"""A source in the test's own process. Each delivery has no time left, so it takes one step and hands the job on."""

import asyncio
import json
import time
from urllib.parse import urlsplit

import pytest

from chalicelib.knowledge.sites import crawl, reader
from chalicelib.knowledge.sites.records import SourceFields, SourceStore
from chalicelib.knowledge.sites.sources import add_source, change_source, request_sync
from chalicelib.platform.jobs import sweep
from chalicelib.resources.patch import Patch
from chalicelib.workers.queue import deliver
from tests.support.library import Library
from tests.support.site import html


class Follower(Library):
    async def add_source(self, url, **fields):
        source = await add_source(self.store, SourceFields(url=url, **fields))
        self.source = SourceStore(self.store, source.id)
        return source

    async def follow(self, url, **fields):
        await self.add_source(url, **fields)
        return await self.finish()

    async def sync(self):
        await request_sync(self.source)
        return await self.finish()

    async def change(self, **changes):
        return await change_source(self.source, Patch(SourceFields, changes), None)

    async def step(self):
        if not self.platform.queue.bodies:
            await asyncio.sleep(0.02)
            await sweep(self.platform, time.time())
        if self.platform.queue.bodies:
            await deliver(self.runtime, self.platform.queue.take(deadline=asyncio.get_running_loop().time()))

    async def finish(self):
        while ((sync := await self.source.sync()) and sync.status == "syncing") or self.platform.queue.bodies:
            await self.step()
        return sync

    async def work(self):
        await self.finish()

    async def paths(self):
        return sorted(urlsplit(document.source_url).path for document in await self.documents())

    async def leftovers(self):
        return await self.scope.table.partitions(self.store.partition(""))


@pytest.fixture
async def follower(platform, monkeypatch):
    async def read_here(module, sent, profile_id):
        return json.dumps([reader.read(reader.Markup(*markup)) for markup in json.loads(sent)])

    monkeypatch.setattr(crawl, "run_child", read_here)
    monkeypatch.setattr(crawl, "RETRY_SECONDS", 0)
    follower = Follower(platform)
    await follower.new_base()
    return follower


@pytest.fixture
def zoo(site):
    """Four pages, of which the last is linked only from the third."""
    site.pages |= {
        "/": html("Welcome in", "/otter", "/seal"),
        "/otter": html("Otters swim"),
        "/seal": html("Seals bark", "/pup"),
        "/pup": html("Pups sleep"),
    }
    return site
