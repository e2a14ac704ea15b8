"""The limits of DynamoDB and S3, which every adapter enforces so that what works locally works deployed."""

import math
from collections.abc import Sequence
from typing import Final

from chalicelib.platform.table import MAX_WRITES, Key, Put, Write

PARTITION_BYTES: Final = 2048
SORT_BYTES: Final = 1024
ITEM_BYTES: Final = 400 * 1024
TRANSACTION_BYTES: Final = 4 * 2**20
BLOB_KEY_BYTES: Final = 1024

# DynamoDB also counts an item's attribute names and expiry, and the condition on it.
_OVERHEAD_BYTES: Final = 256
_GREATEST_CHARACTER_OF_LENGTH: Final = ("", "\x7f", "\u07ff", "\uffff", "\U0010ffff")


def fits(text: str, most_bytes: int) -> bool:
    """Whether a text can be a key, or a part of one."""
    try:
        return 0 < len(text.encode()) <= most_bytes
    except UnicodeEncodeError:
        return False


def is_storable(key: Key) -> bool:
    return fits(key.partition, PARTITION_BYTES) and fits(key.sort, SORT_BYTES)


def check_key(key: Key) -> None:
    if not is_storable(key):
        raise ValueError(
            f"A key takes 1 to {PARTITION_BYTES} bytes of UTF-8 for its partition, "
            f"and 1 to {SORT_BYTES} for its sort key: {key!r:.200}"
        )


def check_blob_key(key: str) -> None:
    if not fits(key, BLOB_KEY_BYTES):
        raise ValueError(f"A blob's key takes 1 to {BLOB_KEY_BYTES} bytes of UTF-8: {key!r:.200}")


def check_transaction(writes: Sequence[Write]) -> None:
    if len(writes) > MAX_WRITES:
        raise ValueError(f"A transaction takes at most {MAX_WRITES} writes, not {len(writes)}.")
    if len({write.key for write in writes}) < len(writes):
        raise ValueError(f"A transaction takes one write to a key: {[write.key for write in writes]!r:.400}")
    if sum(map(_checked_size, writes)) > TRANSACTION_BYTES:
        raise ValueError(f"A transaction takes at most {TRANSACTION_BYTES} bytes.")


def _checked_size(write: Write) -> int:
    check_key(write.key)
    size = _OVERHEAD_BYTES + len(write.key.partition.encode()) + len(write.key.sort.encode())
    if isinstance(write, Put):
        size += len(write.value)
        if size > ITEM_BYTES:
            raise ValueError(f"An item takes at most {ITEM_BYTES} bytes: {write.key!r:.200} has {size}.")
        if write.expires_at is not None and not math.isfinite(write.expires_at):
            raise ValueError(f"An expiry must be a time, not {write.expires_at}.")
    return size


def sort_range(partition: str, prefix: str, after: str | None, before: str | None) -> tuple[str, str] | None:
    """Returns a query's least and greatest sort key, or None if it can find nothing.

    DynamoDB takes one condition on the sort key, and its ranges are inclusive: leave out `after` and `before` too.
    """
    if not fits(partition, PARTITION_BYTES) or any(b and not fits(b, SORT_BYTES) for b in (prefix, after, before)):
        return None
    whole, rest = divmod(SORT_BYTES - len(prefix.encode()), 4)
    last_with_prefix = prefix + _GREATEST_CHARACTER_OF_LENGTH[4] * whole + _GREATEST_CHARACTER_OF_LENGTH[rest]
    least = max(prefix, after or "\0")
    greatest = last_with_prefix if before is None else min(last_with_prefix, before)
    return (least, greatest) if least <= greatest else None
