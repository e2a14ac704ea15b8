"""A runtime in the test's own process, whose queue the test delivers by hand and whose storage calls are counted."""

from collections import Counter

import pytest

from chalicelib.resources.scope import Scope
from tests.support.scripted import scripted_runtime


class CountingTable:
    def __init__(self, table):
        self._table, self.calls = table, Counter()
        self.count = table.count

    async def get(self, key):
        self.calls.update(get=1, items=1)
        return await self._table.get(key)

    async def query(self, partition, **bounds):
        items = await self._table.query(partition, **bounds)
        self.calls.update(query=1, items=len(items))
        return items

    async def transact(self, *writes):
        self.calls.update(transact=1)
        await self._table.transact(*writes)


@pytest.fixture
async def runtime(platform, model):
    async with scripted_runtime(platform, model, table=CountingTable(platform.table)) as runtime:
        yield runtime


@pytest.fixture
def scope(runtime):
    return Scope(runtime.platform, "default")
