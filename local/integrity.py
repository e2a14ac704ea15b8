"""Finding out whether a data folder is whole. Nothing here changes it."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from chalicelib.knowledge.index.state import MANIFEST, Manifest
from chalicelib.platform.spill import blob_key
from chalicelib.platform.table import SPILLED, Item, Key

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
    named = ", ".join("/".join(key) for key in keys[:NAMED]) + (", …" if len(keys) > NAMED else "")
    cause = "are garbled or lack their blob" if has_blobs(folder) else f"lack their blob, as {BLOBS_FOLDER}/ is empty"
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
        broken = [item for item in items if b"\0" in item.value or not all(map(blobs.has, _blobs_of(item)))]
        # A server that is running may have replaced an item, and taken its blob away, since it was read.
        return [item.key for item in broken if database.execute(_UNCHANGED, (*item.key, item.version)).fetchone()]


def _blobs_of(item: Item) -> Iterator[str]:
    match item.key.partition.split("#"), item.key.sort:
        case _ if item.version.endswith(SPILLED):
            yield blob_key(item.key, item.version)
        case [profile, "attachments"], attachment_id:
            yield f"attachments/{profile}/{attachment_id}/bytes"
        case [profile, "knowledge", base, "index"], _:
            for segment in Manifest.model_validate_json(item.value).segments:
                yield f"knowledge/{profile}/{base}/segments/{segment.id}"
