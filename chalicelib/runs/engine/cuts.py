"""Messages that a later run has replaced. They stay stored, so that the runs which wrote or read them stay whole."""

from collections.abc import Iterable
from typing import NamedTuple

from chalicelib.platform.table import Key, Put, Table
from chalicelib.resources.threads import thread_partition

CUT_PREFIX = "cut#"


class Cut(NamedTuple):
    """A range of sort keys: from the first message that is replaced, up to the message that replaces it."""

    start: str
    end: str


def put_cut(thread_id: str, cut: Cut) -> Put:
    return Put(Key(thread_partition(thread_id), CUT_PREFIX + cut.end), cut.start.encode())


async def read_cuts(table: Table, thread_id: str) -> list[Cut]:
    items = await table.query(thread_partition(thread_id), prefix=CUT_PREFIX)
    return [Cut(item.value.decode(), item.key.sort.removeprefix(CUT_PREFIX)) for item in items]


def is_cut(cuts: Iterable[Cut], key: Key) -> bool:
    return any(cut.start <= key.sort < cut.end for cut in cuts)
