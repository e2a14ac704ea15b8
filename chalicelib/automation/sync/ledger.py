"""The version that each shared record has here, and the tombstones of those that are gone.

Saving a record costs nothing more for it: a change is noticed, and its clock advanced, when a sync next looks.

This clock is not the record's own `vectorClock`. That one also counts writes that must not travel, such as entering a
key, and it names the installation, whose name a copy of the data folder shares. This one names the server's process,
so a copy, or a restored backup, can never repeat a count and pass for a version that its peers have seen.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from secrets import token_hex
from typing import Any

from pydantic import Field

from chalicelib.automation.sync.agents import AgentKind
from chalicelib.automation.sync.kind import Busy, Erased, Kind, NotShared, digest_of
from chalicelib.automation.sync.threads import ThreadKind
from chalicelib.automation.sync.tools import FunctionKind, McpServerKind, SkillKind
from chalicelib.platform.damage import Damaged, parse_if_sound
from chalicelib.platform.errors import SkerryError, StorageUnavailable
from chalicelib.platform.table import Key, Put, until_settled, version_of, walk
from chalicelib.resources.base import CamelModel, now
from chalicelib.resources.paging import Page, Paging
from chalicelib.resources.repository import Record
from chalicelib.resources.scope import Scope
from chalicelib.resources.sync import (
    BATCH_BYTES,
    ConflictCopy,
    Exported,
    KindName,
    Listed,
    Outcome,
    Parcel,
    Receipt,
    Ref,
    Version,
)

KINDS: dict[KindName, Kind[Any, Any]] = {
    "agent": AgentKind(),
    "function": FunctionKind(),
    "mcp-server": McpServerKind(),
    "skill": SkillKind(),
    "thread": ThreadKind(),
}
"""In the order of their names, which a cursor relies on."""
AT_ONCE = 20
PAGE_SIZE, PAGE_SECONDS = 1000, 20


class Entry(Version):
    stamp: str | None = None
    """The record's stamp when its digest was last worked out."""
    salt: str = Field(default_factory=lambda: token_hex(3))
    """It is part of each name in the clock that is given here, so an entry that was lost repeats no count."""


@dataclass(frozen=True)
class Held:
    """What this installation has under one id."""

    entry: Entry
    entry_version: str
    record: Record | None
    content: CamelModel | None


def _key(scope: Scope, kind: str, record_id: str) -> Key:
    return Key(scope.partition(f"sync#{kind}"), record_id)


def put_entry(scope: Scope, version: Version, held: Held) -> Put:
    entry = Entry(**dict(version.narrow_to(Version)), salt=held.entry.salt)
    return Put(_key(scope, version.kind, version.id), entry.encode(), held.entry_version)


async def look(scope: Scope, ref: Ref, *, with_content: bool = True) -> Held:
    """Brings the entry up to date with the record. Without its entry, a record is concurrent with every other."""
    kind, key = KINDS[ref.kind], _key(scope, ref.kind, ref.id)
    item = await scope.table.get(key)
    entry = (item and parse_if_sound(item, Entry)) or Entry(kind=ref.kind, id=ref.id)
    record = await kind.find(scope, ref.id)
    stamp = await kind.stamp(scope, record) if record else None
    if record and stamp == entry.stamp and not with_content:
        return Held(entry, version_of(item), record, None)
    content = await kind.share(scope, record) if record else None
    current = entry.model_copy(update={"stamp": stamp, "digest": digest_of(content) if content else None})
    if current.digest != entry.digest:
        current = current.advanced(scope.platform.process_id + entry.salt)
        unfinished = await kind.part_of(scope, record, content) if content else None
        current.part_of = unfinished if unfinished and not entry.has_seen(unfinished) else None
        current.changed_at, current.copy_of = record.updated_at if record else now(), None
    if current == entry or not current.clock:
        return Held(current, version_of(item), record, content)
    batch = scope.batch()
    batch.add(put := Put(key, current.encode(), version_of(item)))
    await batch.commit()
    return Held(current, put.version, record, content)


def held_up(ref: Ref, error: SkerryError) -> Receipt:
    """Trouble with one record does not stop a sync, but trouble with the storage or the caller does."""
    if isinstance(error, StorageUnavailable) or error.status == 401:
        raise error
    outcome: Outcome = "busy" if isinstance(error, Busy) else "erased" if isinstance(error, Erased) else "refused"
    return Receipt(kind=ref.kind, id=ref.id, outcome=outcome, notes=[str(error)])


async def _listed(scope: Scope, ref: Ref) -> Listed | None:
    try:
        entry = (await until_settled(partial(look, scope, ref, with_content=False))).entry
    except NotShared:
        return None
    except (Busy, Damaged) as error:
        return Listed(kind=ref.kind, id=ref.id, held_up=held_up(ref, error))
    return Listed(**dict(entry.narrow_to(Version))) if entry.clock else None


async def _refs(scope: Scope, after: str, threads: bool) -> AsyncIterator[list[Ref]]:
    """Those that have a record or an entry, in order, a few at a time."""
    last_kind, _, last_id = after.partition(" ")
    for name, kind in KINDS.items():
        position = last_id if name == last_kind else None
        while name >= last_kind and (threads or name != "thread"):
            partitions = (kind.partition(scope), _key(scope, name, "").partition)
            found = [await scope.table.query(each, after=position, limit=AT_ONCE) for each in partitions]
            if ids := sorted({item.key.sort for items in found for item in items})[:AT_ONCE]:
                yield [Ref(kind=name, id=each) for each in ids]
            if len(ids) < AT_ONCE:
                break
            position = ids[-1]


async def list_versions(scope: Scope, paging: Paging, threads: bool) -> Page[Listed]:
    """A page also ends when it has taken long, as the first look at many threads does."""
    listed: list[Listed] = []
    limit, stop_at = min(paging.limit or PAGE_SIZE, PAGE_SIZE), time.monotonic() + PAGE_SECONDS
    async for refs in _refs(scope, paging.position or "", threads):
        for ref, found in zip(refs, await asyncio.gather(*(_listed(scope, ref) for ref in refs)), strict=True):
            listed += [found] if found else []
            if paging.limit and (len(listed) == limit or time.monotonic() > stop_at):
                return Page(listed, ref.label.encode().hex())
    return Page(listed)


async def export(scope: Scope, refs: list[Ref]) -> Exported:
    exported, size = Exported(), 0
    for ref in refs:
        try:
            held = await until_settled(partial(look, scope, ref))
            parcel = Parcel(version=held.entry.narrow_to(Version))
            if held.content:
                parcel.content = held.content.encode().decode()
                KINDS[ref.kind].describe(scope, held.record, parcel)
            exported.parcels.append(parcel)
            if (size := size + len(parcel.content or "")) > BATCH_BYTES:
                break
        except SkerryError as error:
            exported.held_up.append(held_up(ref, error))
    return exported


async def conflict_copies(scope: Scope) -> list[ConflictCopy]:
    """Newest first."""
    copies = []
    for name, kind in KINDS.items():
        async for item in walk(scope.table, _key(scope, name, "").partition):
            if (entry := parse_if_sound(item, Entry)) and entry.copy_of:
                with suppress(Busy, Damaged, NotShared):
                    held = await until_settled(partial(look, scope, entry, with_content=False))
                    if held.record and held.entry.copy_of:
                        names = {"name": kind.name_of(held.record), "record_id": held.record.id}
                        copies.append(ConflictCopy(**dict(held.entry) | names))
    return sorted(copies, key=lambda copy: copy.changed_at, reverse=True)
