"""From format 2 to format 3, which adds the rows of secondary indexes and changes no item.

Until it is over, lists do not use the indexes. Keys and fields are spelled out here, and not taken from the code that
uses them, because that code will change and these two formats will not.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from functools import partial
from typing import Any

from pydantic.alias_generators import to_camel
from pydantic_core import from_json

from chalicelib.platform.damage import Damaged
from chalicelib.platform.table import MAX_WRITES, Check, Key, Put, Table, Write, until_settled, walk

Stored = dict[str, Any]
Rows = Callable[[str, Stored], Iterator[Key]]
"""Gives a record's rows, in partitions that are named from its list's partition on."""

RECORDS_AT_ONCE = 50


def _row(order: str, field: str, value: object, sort: str) -> Key:
    return Key(f"{order}#{field}#{hashlib.sha256(str(value).encode()).hexdigest()[:32]}", sort)


def _thread_rows(thread_id: str, thread: Stored) -> Iterator[Key]:
    updated = f"{thread.get('updatedAt', '')}#{thread_id}"
    yield Key("updated", updated)
    yield _row("created", "mode_id", thread.get("modeId", "general"), thread_id)
    if not thread.get("visitorId", "vis_").startswith("vis_"):  # a signed visitor is a user
        thread.setdefault("userId", thread["visitorId"])
    for field in ("parent_thread_id", "visitor_id", "user_id", "group_id", "escalated", "archived"):
        if value := thread.get(to_camel(field)):
            yield _row("created", field, value, thread_id)
            yield _row("updated", field, value, updated)


def _run_rows(run_id: str, run: Stored) -> Iterator[Key]:
    for field in ("user_id", "phase", "trigger_id", "group_id", "status", "agent_id"):
        common = {"phase": ("queued", "working"), "status": ("completed",)}.get(field, ())
        if (value := run.get(to_camel(field))) not in (None, *common):
            yield _row("created", field, value, run_id)


async def _lists(table: Table) -> AsyncIterator[tuple[str, Rows]]:
    for profile in {"default", *[item.key.sort async for item in walk(table, "profiles")]}:
        yield f"{profile}#threads", _thread_rows
        yield f"{profile}#runs", _run_rows


async def _writes(table: Table, partition: str, rows: Rows, record_id: str) -> list[Write]:
    """The check keeps rows from being added for a record that has since changed or been erased."""
    item = await table.get(Key(f"run#{record_id}", "run") if rows is _run_rows else Key(partition, record_id))
    if item is None:
        return []
    try:
        record = from_json(item.value)
    except (Damaged, ValueError):
        record = {}
    puts = [Put(Key(f"{partition}#index#{row.partition}", row.sort), b"{}") for row in rows(record_id, record)]
    return [Check(item.key, item.version), *puts] if puts else []


async def _index(table: Table, partition: str, rows: Rows, record_ids: list[str]) -> None:
    """Takes ids off the list as their rows are stored, so that another attempt goes on with the rest."""
    ready = await asyncio.gather(*(_writes(table, partition, rows, record_id) for record_id in record_ids))
    while ready:
        writes: list[Write] = []
        while ready and len(writes) + len(ready[-1]) <= MAX_WRITES:
            writes += ready.pop()
        await table.transact(*writes)
        del record_ids[len(ready) :]


async def visit(table: Table, position: Sequence[str]) -> AsyncIterator[list[str]]:
    """A position is a list's partition, and the last id in it that is done."""
    for partition, rows in sorted([each async for each in _lists(table)]):
        if position and partition < position[0]:
            continue
        after = position[1] if position and partition == position[0] else None
        while items := await table.query(partition, after=after, limit=RECORDS_AT_ONCE):
            await until_settled(partial(_index, table, partition, rows, [item.key.sort for item in items]))
            after = items[-1].key.sort
            yield [partition, after]
