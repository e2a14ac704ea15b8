"""A thread's placeholders and the values that they stand for.

The values are encrypted, in items of the thread's partition that are only ever added. Each item's key is the number of
values before it, so of two writers who would hand out the same placeholder, one fails and starts again.
"""

import asyncio
import json
import re
from collections import Counter
from itertools import islice
from typing import get_args

from chalicelib.platform.table import ABSENT, Item, Key, Put, walk
from chalicelib.resources.anonymization import (
    MOST_LISTED,
    PLACEHOLDERS_PREFIX,
    AnonymizerSnapshot,
    ListedPlaceholder,
    ValueKind,
)
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, thread_partition

PLACEHOLDER = re.compile(rf"\[(?:{'|'.join(get_args(ValueKind)).upper()})_[0-9]{{1,9}}\]")


class Placeholders:
    def __init__(self) -> None:
        self.values: dict[str, str] = {}
        """By placeholder, oldest first."""
        self._by_value: dict[str, ListedPlaceholder] = {}
        self._counts: Counter[ValueKind] = Counter()
        self._stored = 0

    @classmethod
    async def read(cls, scope: Scope, thread_id: str) -> "Placeholders":
        def opened(items: list[Item]) -> Placeholders:
            known = cls()
            for item in items:
                for kind, value in json.loads(scope.platform.vault.open(item.value.decode())):
                    known.of(kind, value)
            known._stored = len(known.values)
            return known

        items = [item async for item in walk(scope.table, thread_partition(thread_id), prefix=PLACEHOLDERS_PREFIX)]
        return await asyncio.to_thread(opened, items) if items else cls()

    def of(self, kind: ValueKind, value: str) -> str:
        """The value's placeholder, which is a new one if it has none yet."""
        if (listed := self._by_value.get(value)) is None:
            self._counts[kind] += 1
            listed = ListedPlaceholder(placeholder=f"[{kind.upper()}_{self._counts[kind]}]", kind=kind)
            self._by_value[value], self.values[listed.placeholder] = listed, value
        return listed.placeholder

    async def store(self, scope: Scope, thread_id: str) -> None:
        """Stores the new ones. Raises `ConditionFailed` if another writer came first."""
        if len(self.values) == self._stored:
            return
        new = [(listed.kind, value) for value, listed in islice(self._by_value.items(), self._stored, None)]
        sealed = await asyncio.to_thread(lambda: scope.platform.vault.seal(json.dumps(new)))
        if (thread := await THREADS.find(scope, thread_id)) is None:
            raise THREADS.missing(thread_id)
        first = list(islice(self._by_value.values(), MOST_LISTED))
        thread.anonymizer_snapshot = AnonymizerSnapshot(placeholders=first, total=len(self.values))
        batch, key = scope.batch(), Key(thread_partition(thread_id), f"{PLACEHOLDERS_PREFIX}{self._stored:09d}")
        batch.add(Put(key, sealed.encode(), ABSENT))
        THREADS.stage(batch, scope, thread)  # so nothing is stored for a thread that has been erased meanwhile
        await batch.commit()
