"""A knowledge base in the test's own process, whose jobs run when the test says and whose writes can be cut off."""

import time
from dataclasses import replace

from chalicelib.knowledge.documents import NewDocument, add_documents
from chalicelib.knowledge.index.state import IndexStore
from chalicelib.platform.jobs import sweep
from chalicelib.platform.ports import LOCAL
from chalicelib.platform.settings import Settings
from chalicelib.platform.table import erase
from chalicelib.providers.messages import ModelError
from chalicelib.resources.base import new_id
from chalicelib.resources.knowledge import BASES, KnowledgeBase, documents_of
from chalicelib.resources.scope import Scope
from chalicelib.wiring import assemble
from tests.support.knowledge import upload_of
from tests.support.manual_queue import ManualQueue, drain
from tests.support.vendors.listings import vector


class Crash(Exception):
    pass


class Stores:
    """The blobs, in memory, in front of the real table. After `writes_left` writes the process is as good as dead."""

    def __init__(self, table):
        self.blobs, self.read, self.writes_left = {}, [], float("inf")
        self._transact, table.transact = table.transact, self.transact

    def _write(self):
        self.writes_left -= 1
        if self.writes_left < 0:
            raise Crash

    async def transact(self, *writes):
        self._write()
        await self._transact(*writes)

    async def put(self, key, data):
        self._write()
        self.blobs[key] = data

    async def get(self, key):
        self.read.append(key)
        return self.blobs.get(key)

    async def delete(self, key):
        self._write()
        self.blobs.pop(key, None)


class Model:
    """Knows that a car is an automobile."""

    model_id, padding, broken = "builtin/first", 0, False

    def __init__(self):
        self.embedded = []

    async def embed(self, texts):
        if self.broken:
            raise ModelError("The model is down.")
        self.embedded += texts
        return [vector(text.replace("automobile", "car")) + [0.0] * self.padding for text in texts]


class Library:
    Crash = Crash

    def __init__(self, platform):
        self.stores, self.model, self.clock = Stores(platform.table), Model(), time.time()
        self.multilingual = Model()
        self.multilingual.model_id, self.multilingual.padding = "builtin/multilingual", 8
        pace = replace(LOCAL, lease_seconds=600)
        self.platform = replace(platform, blobs=self.stores, queue=ManualQueue(), pace=pace, settings=Settings())
        self.scope = Scope(self.platform, "default")
        self.new_process()

    def new_process(self):
        self.runtime = assemble(self.platform)
        self.runtime.knowledge.embedder.local = self.model
        self.runtime.knowledge.multilingual.local = self.multilingual

    async def new_base(self, language="auto", **fields):
        base = await BASES.create(self.scope, KnowledgeBase(id=new_id("kb"), name="Docs", language=language, **fields))
        self.store = IndexStore(self.scope, base.id)

    async def upload(self, contents, **fields):
        uploads = [NewDocument.model_validate(upload_of(name, text, **fields)) for name, text in contents.items()]
        return await add_documents(self.store, uploads)

    async def add(self, contents, **fields):
        added = await self.upload(contents, **fields)
        await self.work()
        return added

    async def work(self):
        await drain(self.runtime)

    async def recover(self):
        """A new process, once the queue's messages are lost and the lease has run out."""
        self.stores.writes_left = float("inf")
        self.platform.queue.bodies.clear()
        self.new_process()
        await erase(self.platform.table, self.store.partition("lease"))
        self.clock += 1e6
        await sweep(self.platform, self.clock)
        await self.work()

    async def search(self, query, limit=10, metadata=None):
        return await self.runtime.knowledge.search(self.scope, [self.store.base_id], query, limit, metadata)

    async def found(self, query):
        return [hit.file_name for hit in (await self.search(query)).documents]

    async def documents(self):
        return await documents_of(self.store.base_id).all(self.scope)

    async def segments(self):
        return (await self.store.read_state(1)).manifest.segments

    def holds(self, word):
        return any(word.encode() in blob for blob in self.stores.blobs.values())
