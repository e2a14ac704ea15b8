"""The table port: what DynamoDB does well."""

import asyncio
import os
import random
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple, Protocol, TypeVar

from chalicelib.platform.errors import StorageUnavailable

T = TypeVar("T")

MAX_WRITES: Final = 100
"""DynamoDB's limit on the actions in one transaction."""

INLINE_BYTES: Final = 36_000
"""A larger value spills into a blob, so that a full transaction always stays under DynamoDB's 4 MB."""

ANY: Final = "*"
ABSENT: Final = ""
"""`expect` is one of these two, or the version that the item must have. An expired item is absent."""

RETRY_PAUSE_SECONDS: Final = 0.2

SPILLED: Final = "b"
"""Ends the version of an item whose value is in a blob."""


_NONCES: Final = random.Random()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_NONCES.seed)


def nonce(size: int) -> str:
    """So many bytes in hex, unique but no secret. Asking the system for them would give up the GIL."""
    return _NONCES.randbytes(size).hex()


class Key(NamedTuple):
    partition: str
    sort: str


class Item(NamedTuple):
    key: Key
    value: bytes
    version: str


class Tally(NamedTuple):
    total: int
    expires_at: float


@dataclass(slots=True)
class Put:
    """Stores a value. Its version is chosen here, so the writer knows it without reading back."""

    key: Key
    value: bytes
    expect: str = ANY
    expires_at: float | None = None
    version: str = field(default="", kw_only=True)

    def __post_init__(self) -> None:
        self.version = self.version or nonce(8) + (SPILLED if len(self.value) > INLINE_BYTES else "i")


@dataclass(slots=True)
class Delete:
    key: Key
    expect: str = ANY


@dataclass(slots=True)
class Check:
    key: Key
    expect: str


Write = Put | Delete | Check


class ConditionFailed(Exception):
    """An item was not as expected, and nothing in the transaction was written."""

    def __init__(self, keys: Sequence[Key]) -> None:
        super().__init__(f"changed since it was read: {list(keys)}")
        self.keys = keys


class Table(Protocol):
    """Reads are consistent. Any event loop in any thread may call. A failing store raises `StorageUnavailable`."""

    async def get(self, key: Key) -> Item | None: ...

    async def query(
        self,
        partition: str,
        *,
        prefix: str = "",
        after: str | None = None,
        before: str | None = None,
        descending: bool = False,
        limit: int | None = None,
    ) -> list[Item]:
        """Items in the byte order of their sort keys; both bounds are exclusive. Fewer than `limit` means no more."""

    async def partitions(self, prefix: str) -> set[str]:
        """The partitions under a prefix that hold an item. DynamoDB reads the whole table for it: use it to erase."""

    async def transact(self, *writes: Write) -> None:
        """Makes all the writes durable, or none. At most `MAX_WRITES`, and one to a key; none is a no-op."""

    async def count(self, key: Key, amount: int, expires_at: float) -> Tally:
        """Adds to a counter, which keeps its first expiry. Counters are apart from items, and a crash may lose them."""


class WholeTable(Table, Protocol):
    """What an adapter gives beyond the port, for commands that check or move a store."""

    def scan(self) -> AsyncIterator[Put]:
        """Every item that has not expired, in any order, as the write that would store it with the same version."""


def version_of(item: Item | None) -> str:
    """What to `expect` so that a write succeeds only if the item is still as it was read."""
    return item.version if item else ABSENT


async def walk(
    table: Table,
    partition: str,
    *,
    prefix: str = "",
    after: str | None = None,
    before: str | None = None,
    descending: bool = False,
    batch: int = 200,
) -> AsyncIterator[Item]:
    """A query of any length, read a batch at a time."""
    while True:
        items = await table.query(
            partition, prefix=prefix, after=after, before=before, descending=descending, limit=batch
        )
        for item in items:
            yield item
        if len(items) < batch:
            return
        after, before = (after, items[-1].key.sort) if descending else (items[-1].key.sort, before)
        await asyncio.sleep(0)  # an adapter may read without yielding, and a long walk must not stall other requests


async def put_all(table: Table, puts: Sequence[Put], *checks: Check) -> None:
    """Stores any number of items, in as many transactions as that takes. Each is conditional on the checks."""
    room = MAX_WRITES - len(checks)
    for start in range(0, len(puts), room):
        await table.transact(*checks, *puts[start : start + room])


async def erase(table: Table, partition: str, prefix: str = "") -> None:
    """Deletes every item of a partition, or those under a prefix, with their spilled values."""

    async def delete_batch() -> int:
        items = await table.query(partition, prefix=prefix, limit=MAX_WRITES)
        await table.transact(*(Delete(item.key, item.version) for item in items))
        return len(items)

    while await until_settled(delete_batch) == MAX_WRITES:
        pass


async def until_settled(attempt: Callable[[], Awaitable[T]]) -> T:
    """Repeats a read-then-write until no other writer comes between the two."""
    for tries in range(200):
        try:
            return await attempt()
        except ConditionFailed:
            await asyncio.sleep(random.uniform(0, min(0.001 * tries**2, 0.1)))
    raise StorageUnavailable("Too many writers are changing this at once. Try again.")


async def retry_while_storage_is_down(
    attempt: Callable[[], Awaitable[T]], timeout: float, keep_trying: Callable[[], bool] = bool
) -> T:
    """Repeats something that is safe to repeat for `timeout` seconds, and beyond that while `keep_trying` holds."""
    give_up_at = time.monotonic() + timeout
    while True:
        try:
            return await attempt()
        except StorageUnavailable:
            if time.monotonic() > give_up_at and not keep_trying():
                raise
        await asyncio.sleep(RETRY_PAUSE_SECONDS)
