"""Damaging one item of a data folder, as a disk or a careless clean-up would."""

import asyncio
import sqlite3
from contextlib import closing

from chalicelib.platform.spill import blob_key
from chalicelib.platform.table import SPILLED, Key
from skerry.local.storage.blobs import FileBlobs

LONG = "long " * 10_000
"""Whatever holds it is kept in a blob."""


def sql(data_dir, statement, *parameters):
    with closing(sqlite3.connect(data_dir / "skerry.db", timeout=30, isolation_level=None)) as database:
        return database.execute(statement, parameters).fetchall()


def lose_blobs(data_dir, partition, sort="%"):
    """Deletes the blobs of the items that match these LIKE patterns."""
    wanted = "SELECT partition, sort, version FROM items WHERE partition LIKE ? AND sort LIKE ? AND version LIKE ?"
    rows = sql(data_dir, wanted, partition, sort, f"%{SPILLED}")
    assert rows, "no such item is kept in a blob"
    for *key, version in rows:
        asyncio.run(FileBlobs(data_dir / "blobs").delete(blob_key(Key(*key), version)))
