"""How a run's events are stored: several to an item, one on each line, under the seq of the last.

Each commit adds an item. A stream makes many small ones, so from time to time a commit puts one compressed item, a
pack, in the place of those before it. A reader asks for the items after its seq, and so finds its events either way.
"""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import Damaged
from chalicelib.platform.table import INLINE_BYTES, MAX_WRITES, Delete, Item, Key, Put
from chalicelib.runs.engine.records import run_key

EVENT_PREFIX = "event#"
PACK_EVERY, PACK_AT_END = 32, 4
"""So many items are worth a pack while it can still grow, and when it is full or the run ends."""
PACK_BYTES = INLINE_BYTES // 2
"""A pack grows until it passes this size before compression. So no item that it replaces has spilled into a blob."""
_ZLIB = zlib.compress(b"")[:1]


def event_key(run_id: str, seq: int) -> Key:
    return run_key(run_id, f"{EVENT_PREFIX}{seq:010d}")


def events_in(item: Item) -> tuple[int, list[bytes]]:
    """The seq of an item's first event, and the JSON of each."""
    try:
        lines = (zlib.decompress(item.value) if item.value.startswith(_ZLIB) else item.value).split(b"\n")
    except zlib.error:
        raise Damaged(item.key, "it cannot be decompressed") from None
    return int(item.key.sort.removeprefix(EVENT_PREFIX)) - len(lines) + 1, lines


class Unpacked(NamedTuple):
    """The latest items of one writer, which its next pack would replace, and their lines."""

    keys: Sequence[Key] = ()
    lines: bytes = b""

    def extended(self, batch: Batch, key: Key, lines: bytes, *, is_last: bool) -> "Unpacked":
        """Adds events to a transaction that is otherwise complete, and gives what is unpacked once it commits."""
        together = b"%b\n%b" % (self.lines, lines) if self.keys else lines
        is_full = len(together) > PACK_BYTES
        is_due = len(self.keys) >= (PACK_AT_END if is_last or is_full else PACK_EVERY)
        if not (is_due and len(batch.writes) + len(self.keys) < MAX_WRITES):
            batch.add(Put(key, lines))
            return Unpacked() if is_full else Unpacked([*self.keys, key], together)
        batch.add(Put(key, zlib.compress(together)), *map(Delete, self.keys))
        return Unpacked() if is_full else Unpacked([key], together)
