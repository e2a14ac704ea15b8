"""Finding out whether a data folder, or another store, is whole. Nothing here changes it."""

import logging
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from chalicelib.knowledge.index.state import MANIFEST
from chalicelib.platform.ports import Blobs
from chalicelib.platform.table import SPILLED, Item, Key, WholeTable, version_of
from chalicelib.wiring.blobs import blobs_of, spilled_blob

from .storage.blobs import FileBlobs
from .storage.database import LOCK_SECONDS, connect
from .storage.folder import BLOBS_FOLDER, DATABASE_FILE, has_blobs

log = logging.getLogger(__name__)

NAMED = 3
# SQLite's own check passes a value whose last page is zeroed, but JSON never holds a zero byte.
_GARBLED = "substr(value, 1, 1) = x'7b' AND instr(value, x'00')"
_SUSPECTS = f"""
SELECT partition, sort, value, version FROM items
WHERE version GLOB '*{SPILLED}' OR partition GLOB '*#attachments' OR sort = '{MANIFEST}' OR {_GARBLED}
"""
_UNCHANGED = "SELECT 1 FROM items WHERE partition = ? AND sort = ? AND version = ?"


def database_fault(folder: Path) -> str | None:
    """What SQLite finds wrong with the database's pages and indexes."""
    try:
        with closing(connect(folder / DATABASE_FILE, LOCK_SECONDS)) as database:
            [verdict] = database.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.Error as error:
        verdict = str(error)
    return None if verdict == "ok" else " ".join(verdict.split())


def damage_report(folder: Path) -> str | None:
    """A sentence on the records that are garbled or whose blobs are missing."""
    if not (keys := _damaged_records(folder)):
        return None
    cause = "are garbled or lack their blob" if has_blobs(folder) else f"lack their blob, as {BLOBS_FOLDER}/ is empty"
    return _report(keys, cause)


async def store_damage_report(table: WholeTable, blobs: Blobs) -> str | None:
    """The same for any backend. It reads every item, and every blob that one needs."""
    keys = []
    async for put in table.scan():
        item = Item(put.key, put.value, put.version)
        is_whole = not _is_garbled(item) and all([await blobs.get(key) is not None for key in _needed_blobs(item)])
        if not is_whole and version_of(await table.get(item.key)) == item.version:
            keys.append(item.key)
    return _report(keys, "are garbled or lack their blob") if keys else None


def _report(keys: list[Key], cause: str) -> str:
    named = ", ".join("/".join(key) for key in keys[:NAMED]) + (", …" if len(keys) > NAMED else "")
    return f"Some records {cause}: {len(keys)} ({named})."


def warn_if_blobs_are_gone(folder: Path) -> None:
    """It reads the whole table, so only where there is no blob at all. Start-up names any other fault."""
    database = folder / DATABASE_FILE
    with suppress(OSError, sqlite3.Error):
        if database.stat().st_size and not has_blobs(folder) and (report := damage_report(folder)):
            log.warning("%s Put %s back, or use `skerry restore` on a backup.", report, folder / BLOBS_FOLDER)


def _damaged_records(folder: Path) -> list[Key]:
    blobs, path = FileBlobs(folder / BLOBS_FOLDER), folder / DATABASE_FILE
    with closing(connect(path, LOCK_SECONDS)) as database:
        items = (Item(Key(partition, sort), *rest) for partition, sort, *rest in database.execute(_SUSPECTS))
        broken = [item for item in items if _is_garbled(item) or not all(map(blobs.has, _needed_blobs(item)))]
        # A server that is running may have replaced an item, and taken its blob away, since it was read.
        return [item.key for item in broken if database.execute(_UNCHANGED, (*item.key, item.version)).fetchone()]


def _is_garbled(item: Item) -> bool:
    return item.value.startswith(b"{") and b"\0" in item.value


def _needed_blobs(item: Item) -> list[str]:
    spilled = spilled_blob(item)
    return [spilled] if spilled else [blob.key for blob in blobs_of(item) if blob.is_needed]
