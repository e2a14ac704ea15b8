"""Secondary indexes, which let a filtered list read only the records that it shows.

An index has a partition for each value of a field, and in it an empty row for each record with that value. Rows are
written in their record's transaction. A list checks each record against its query, so a row left over is harmless.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from chalicelib.platform.format import holds_format
from chalicelib.platform.table import Delete, Key, Put, Write
from chalicelib.resources.base import iso
from chalicelib.resources.scope import Scope

T = TypeVar("T")

Order = Literal["created", "updated"]
BOTH_ORDERS: tuple[Order, ...] = ("created", "updated")
INDEXED_SINCE_FORMAT = 3


def digest(value: object) -> str:
    """Stands for a value in a key, as the value can be long or private."""
    return hashlib.sha256(str(value).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Index:
    """Finds records by an attribute, for a query with an attribute of that name. With no field it holds them all."""

    field: str | None = None
    common: tuple[str, ...] = ()
    """Values that get no rows, as None and False get none. A list finds them by passing over the other records."""
    orders: tuple[Order, ...] = ("created",)

    def value(self, source: object) -> object:
        return getattr(source, self.field, None) if self.field else None

    def partition(self, value: object, order: Order) -> str | None:
        """Where the rows for a value are."""
        if self.field is None:
            return order
        if value in (None, False, *self.common):
            return None
        return f"{order}#{self.field}#{digest(value)}"


def position(record_id: str, record: Any, order: Order) -> str:
    """A row's sort key, which ends in its record's id."""
    return f"{iso(record.updated_at)}#{record_id}" if order == "updated" else record_id


class Indexes:
    """The indexes of one list. A query uses the first that fits it, so those that narrow it most come first."""

    def __init__(self, name: str, *indexes: Index) -> None:
        self._name = name
        self._indexes = indexes

    def __bool__(self) -> bool:
        return bool(self._indexes)

    def values(self, record: object) -> list[object]:
        """A record whose values stay the same keeps its rows in the order of creation."""
        return [getattr(record, index.field) for index in self._indexes if index.field]

    def rows(self, scope: Scope, record_id: str, record: object) -> set[Key]:
        return {
            Key(self._within(scope, partition), position(record_id, record, order))
            for index in self._indexes
            for order in index.orders
            if (partition := index.partition(index.value(record), order))
        }

    def admits(self, query: object, record: object) -> bool:
        """Whether the record has every indexed value that the query asks for. An unset flag counts as False."""
        for field in (index.field for index in self._indexes if index.field):
            wanted = getattr(query, field, None)
            if wanted is not None and wanted != (value := getattr(record, field)) and (wanted, value) != (False, None):
                return False
        return True

    def partition_for(self, scope: Scope, query: object, order: Order = "created") -> str | None:
        """None means that the whole list must be read: no index fits, or a migration is still building them.

        A user's query counts as asking for their own records, as they see no others.
        """
        if not holds_format(scope.table, INDEXED_SINCE_FORMAT):
            return None
        user_id = None if scope.principal.visitor_id else scope.principal.user_id
        for index in self._indexes:
            wanted = user_id if user_id and index.field == "user_id" else index.value(query)
            if order in index.orders and (partition := index.partition(wanted, order)):
                return self._within(scope, partition)
        return None

    def _within(self, scope: Scope, partition: str) -> str:
        return scope.partition(f"{self._name}#index#{partition}")


def row_changes(old: set[Key], new: set[Key]) -> list[Write]:
    return [*map(Delete, old - new), *(Put(key, b"{}") for key in new - old)]


async def look_up(
    scope: Scope,
    partition: str,
    find: Callable[[str], Awaitable[T | None]],
    *,
    after: str | None,
    before: str | None,
    descending: bool,
    batch: int,
) -> AsyncIterator[tuple[str, T]]:
    """Each row's sort key with its record. A batch of records is read at once."""
    while True:
        rows = await scope.table.query(partition, after=after, before=before, descending=descending, limit=batch)
        records = await asyncio.gather(*(find(row.key.sort.rpartition("#")[2]) for row in rows))
        for row, record in zip(rows, records, strict=True):
            if record is not None:
                yield row.key.sort, record
        if len(rows) < batch:
            return
        after, before = (after, rows[-1].key.sort) if descending else (rows[-1].key.sort, before)
        batch = max(batch, 50)  # the first batch was not enough, so other filters are passing records over
