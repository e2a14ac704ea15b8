"""Random histories give the same results on each adapter, behind the spilling wrapper, as on a dictionary."""

import random
import time

import pytest

from chalicelib.platform.spill import SpillingTable
from chalicelib.platform.table import ABSENT, ANY, INLINE_BYTES, Check, ConditionFailed, Delete, Item, Key, Put

SORTS = ["a", "a\0", "aa", "ab", "b", "bé", "b😀", "é", "\uffff", "😀"]
KEYS = [Key(partition, sort) for partition in "pq" for sort in SORTS]


class Model:
    def __init__(self):
        self.items = {}

    def version(self, key):
        return self.items[key].version if key in self.items else ABSENT

    def transact(self, writes):
        failed = [write.key for write in writes if write.expect not in (ANY, self.version(write.key))]
        for write in [] if failed else writes:
            if not isinstance(write, Check):
                self.items.pop(write.key, None)
            if isinstance(write, Put) and (write.expires_at is None or write.expires_at > time.time()):
                self.items[write.key] = Item(write.key, write.value, write.version)
        return failed

    def query(self, partition, prefix, after, before, descending, limit):
        found = [
            item
            for key, item in self.items.items()
            if key.partition == partition
            and key.sort.startswith(prefix)
            and (after is None or key.sort.encode() > after.encode())
            and (before is None or key.sort.encode() < before.encode())
        ]
        return sorted(found, key=lambda item: item.key.sort.encode(), reverse=descending)[:limit]


def random_write(rng, key, model):
    expect = rng.choices([model.version(key), ANY, ABSENT, "stale"], [12, 4, 1, 1])[0]
    value = rng.randbytes(rng.choices([0, 9, INLINE_BYTES + 1], [1, 8, 1])[0])
    expires_at = rng.choice([None, None, time.time() - 60, time.time() + 86_400])
    return rng.choices([Put(key, value, expect, expires_at), Delete(key, expect), Check(key, expect)], [5, 1, 1])[0]


@pytest.mark.parametrize("seed", range(3))
async def test_a_table_behaves_as_a_dictionary(stores, seed):
    rng, model, table = random.Random(seed), Model(), SpillingTable(stores.table, stores.blobs)
    for _ in range(60):
        writes = [random_write(rng, key, model) for key in rng.sample(KEYS, rng.randint(1, 4))]
        try:
            await table.transact(*writes)
            failed = []
        except ConditionFailed as failure:
            failed = list(failure.keys)
        assert failed == model.transact(writes)
        assert await table.get(writes[0].key) == model.items.get(writes[0].key)
        query = {
            "partition": rng.choice("pq"),
            "prefix": rng.choice(["", "", "a", "b"]),
            "after": rng.choice([None, None, rng.choice(SORTS)]),
            "before": rng.choice([None, None, rng.choice(SORTS)]),
            "descending": rng.random() < 0.5,
            "limit": rng.choice([None, 1, 3]),
        }
        assert await table.query(**query) == model.query(**query)
