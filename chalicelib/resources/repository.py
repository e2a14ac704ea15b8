"""Keeps any kind of record: conditional writes, vector clocks, ETags and tombstones, written once."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Generic, TypeVar, cast

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import Damaged, parse, unless_damaged
from chalicelib.platform.errors import Conflict, NotFound, Stale
from chalicelib.platform.table import ABSENT, Delete, Item, Key, Put, erase, until_settled, version_of, walk
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.resources.changes import log_record_change
from chalicelib.resources.indexes import Index, Indexes, Order, look_up, position, row_changes
from chalicelib.resources.paging import Page, Paging, take_page
from chalicelib.resources.scope import Scope

log = logging.getLogger(__name__)


class Record(CamelModel):
    """A reply shows the fields of the class that its route declares, so private fields go in a stored subclass."""

    id: str
    created_at: Time = Field(default_factory=now)
    updated_at: Time = Field(default_factory=now)
    vector_clock: dict[str, int] = Field(default_factory=dict)
    version: SkipJsonSchema[str] = Field(ABSENT, exclude=True)
    """The stored item's version when this was read."""
    stored: SkipJsonSchema[bytes] = Field(b"", exclude=True, repr=False)
    """The stored item's value when this was read, if its kind has indexes. It tells which of their rows exist."""

    @property
    def etag(self) -> str:
        return f'"{sum(self.vector_clock.values())}"'

    def require_etag(self, if_match: str | None) -> None:
        if if_match is None:
            return
        if not {"*", self.etag} & {tag.strip().removeprefix("W/") for tag in if_match.split(",")}:
            raise Stale("This has changed since the ETag in If-Match was read. Read it again, then retry.")


class Installable(Record):
    hub_package_id: str | None = Field(None, description="The hub package that brought it. A client cannot set it.")


class Owned(CamelModel):
    """A record that may be a user's. For any other user it does not exist."""

    user_id: str | None = None
    group_id: str | None = None

    @property
    def is_a_visitors(self) -> bool:
        return False


class OwnedQuery(Owned, Paging):
    """A page of one user's or one group's records."""


R = TypeVar("R", bound=Record)


class Repository(Generic[R]):
    """Records of one kind, ordered by id. A subclass extends `stage` and `stage_removal` to write more with them."""

    def __init__(self, noun: str, record: type[R], partition: str, *indexes: Index) -> None:
        self.noun = noun
        self._record = record
        self._partition = partition
        self.indexes = Indexes(partition, *indexes)

    def key(self, scope: Scope, record_id: str) -> Key:
        return Key(scope.partition(self._partition), record_id)

    def missing(self, record_id: str) -> NotFound:
        return NotFound(f"There is no {self.noun} with the id {record_id[:200]!r}.")

    async def find(self, scope: Scope, record_id: str) -> R | None:
        item = await scope.table.get(self.key(scope, record_id))
        record = self._read(item) if item else None
        return record if record and _is_visible(scope, record) else None

    async def get(self, scope: Scope, record_id: str) -> R:
        if record := await self.find(scope, record_id):
            return record
        raise self.missing(record_id)

    async def page(
        self,
        scope: Scope,
        query: Paging,
        keep: Callable[[R], bool] | None = None,
        *,
        newest_first: bool = False,
        order: Order = "created",
        most_passed_over: int | None = None,
    ) -> Page[R]:
        """The records that have the indexed values which the query asks for, and that `keep` admits."""

        def admits(record: R) -> bool:
            return self.indexes.admits(query, record) and (keep is None or keep(record))

        return await take_page(self._listed(scope, query, newest_first, order), query, admits, most_passed_over)

    async def _listed(
        self, scope: Scope, query: Paging, descending: bool, order: Order
    ) -> AsyncIterator[tuple[str, R]]:
        after, before = (None, query.position) if descending else (query.position, None)
        if index := self.indexes.partition_for(scope, query, order):
            async for at, found in look_up(
                scope,
                index,
                lambda record_id: unless_damaged(self.find(scope, record_id)),
                after=after,
                before=before,
                descending=descending,
                batch=query.batch,
            ):
                if at == position(found.id, found, order) or not found.stored:  # a damaged record has lost its time
                    yield at, found
        elif order == "created":
            partition = self.key(scope, "").partition
            async for item in walk(
                scope.table, partition, after=after, before=before, descending=descending, batch=query.batch
            ):
                if (record := self._read_listed(item)) and _is_visible(scope, record):
                    yield record.id, record
        else:  # only until a migration has built the index
            records = {position(each.id, each, order): each for each in await self.all(scope)}
            for at in sorted(records, reverse=descending):
                if (after is None or at > after) and (before is None or at < before):
                    yield at, records[at]

    async def all(self, scope: Scope) -> list[R]:
        return list((await self.page(scope, Paging())).items)

    async def create(self, scope: Scope, record: R) -> R:
        async def attempt() -> R:
            batch = scope.batch()
            created = await self.stage_new(batch, scope, record)
            await batch.commit()
            return created

        return await until_settled(attempt)

    async def update(self, scope: Scope, record_id: str, change: Callable[[R], R], if_match: str | None = None) -> R:
        """`change` runs again on the newer record if another writer gets in first, so both changes take effect."""

        async def attempt() -> R:
            record = await self.get(scope, record_id)
            record.require_etag(if_match)
            batch = scope.batch()
            changed = self.stage(batch, scope, change(record))
            await batch.commit()
            return changed

        return await until_settled(attempt)

    async def delete(self, scope: Scope, record_id: str, if_match: str | None = None) -> R:
        async def attempt() -> R:
            record = await self._get_for_removal(scope, record_id)
            record.require_etag(if_match)
            batch = scope.batch()
            await self.stage_deletion(batch, scope, record)
            await batch.commit()
            return record

        return await until_settled(attempt)

    async def was_deleted(self, scope: Scope, record_id: str) -> bool:
        return await scope.table.get(self._tombstone_key(scope, record_id)) is not None

    async def purge(self, scope: Scope, prefix: str) -> None:
        """Deletes the records whose ids begin so, and their tombstones too. It is for ids that tell of a person."""
        async for item in walk(scope.table, self.key(scope, "").partition, prefix=prefix):
            with suppress(NotFound):
                await self.delete(scope, item.key.sort)
        await erase(scope.table, self._tombstone_key(scope, "").partition, prefix)

    async def stage_new(self, batch: Batch, scope: Scope, record: R) -> R:
        """For an id that may be taken, or may have been used before: its clock goes on from the tombstone's."""
        if await self.find(scope, record.id):
            raise Conflict(f"The {self.noun} id {record.id!r} is taken.", code="id_taken")
        if tombstone := await scope.table.get(self._tombstone_key(scope, record.id)):
            batch.add(Delete(tombstone.key, tombstone.version))
            clock = Record.model_validate_json(tombstone.value).vector_clock
            record = record.model_copy(update={"vector_clock": clock})
        return self.stage(batch, scope, record)

    def stage(self, batch: Batch, scope: Scope, record: R) -> R:
        """Adds the record's next state to a transaction, which fails if the record has changed since it was read."""
        staged = record.model_copy(update={"updated_at": now(), "vector_clock": _advanced(scope, record)})
        put = Put(self.key(scope, record.id), staged.encode(), record.version)
        batch.add(put)
        self._log_change(batch, scope, record)
        staged.version = put.version
        if self.indexes:
            batch.add(*row_changes(self._stored_rows(scope, record), self.indexes.rows(scope, record.id, staged)))
            staged.stored = put.value
        return staged

    def stage_removal(self, batch: Batch, scope: Scope, record: R) -> None:
        tombstone = Record(id=record.id, created_at=record.created_at, vector_clock=_advanced(scope, record))
        batch.add(
            Delete(self.key(scope, record.id), record.version),
            Put(self._tombstone_key(scope, record.id), tombstone.encode()),
            *map(Delete, self._stored_rows(scope, record)),
        )
        self._log_change(batch, scope, record)

    async def stage_deletion(self, batch: Batch, scope: Scope, record: R) -> None:
        """Stages the removal of a record together with its belongings."""
        self.stage_removal(batch, scope, record)
        for key in self.belongings(scope, record):
            batch.add(Delete(key, version_of(await scope.table.get(key))))

    def belongings(self, scope: Scope, record: R) -> list[Key]:
        """Items that go with the record and may be large: only a deletion by version takes their blobs along."""
        return []

    def _stored_rows(self, scope: Scope, record: R) -> set[Key]:
        if record.version == ABSENT or not record.stored:
            return set()
        as_read = self._read(Item(self.key(scope, record.id), record.stored, record.version))
        return self.indexes.rows(scope, record.id, as_read)

    def _log_change(self, batch: Batch, scope: Scope, record: R) -> None:
        """Users' records, such as threads, change with every run, and are left to log what matters of that."""
        if not isinstance(record, Owned):
            in_profile = self.key(scope, record.id).partition.startswith(scope.partition(""))
            log_record_change(batch, scope, self._partition.rpartition("#")[2], in_profile=in_profile)

    def _tombstone_key(self, scope: Scope, record_id: str) -> Key:
        return Key(f"{self.key(scope, record_id).partition}#tombstones", record_id)

    def _read(self, item: Item) -> R:
        record = parse(item, self._record)
        record.version = item.version
        if self.indexes:
            record.stored = item.value
        return record

    def _read_listed(self, item: Item) -> R | None:
        try:
            return self._read(item)
        except Damaged as error:
            log.warning("%s", error)
            return None

    async def _get_for_removal(self, scope: Scope, record_id: str) -> R:
        """Of a damaged record this gives only the id, the version and the fields that have defaults."""
        try:
            return await self.get(scope, record_id)
        except Damaged:
            version = version_of(await scope.table.get(self.key(scope, record_id)))
            return cast(R, self._record.model_construct(id=record_id, version=version))


def _is_visible(scope: Scope, record: Record) -> bool:
    if not isinstance(record, Owned):
        return True
    return scope.sees(record.user_id) and (record.is_a_visitors or not scope.principal.sees_only_visitors)


def _advanced(scope: Scope, record: Record) -> dict[str, int]:
    node = scope.platform.secrets.node_id
    return {**record.vector_clock, node: record.vector_clock.get(node, 0) + 1}
