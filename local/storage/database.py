"""The SQLite file: its schema, and connections to it."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Final

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.format import UnknownFormat

SCHEMA_VERSION: Final = 1
APPLICATION_ID: Final = int.from_bytes(b"Skry")
LOCK_SECONDS: Final = 5.0

_SCHEMA: Final = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS items (
    partition TEXT NOT NULL,
    sort TEXT NOT NULL,
    version TEXT NOT NULL,
    expires_at REAL,
    value BLOB NOT NULL,
    PRIMARY KEY (partition, sort)
);
CREATE INDEX IF NOT EXISTS items_by_expiry ON items (expires_at) WHERE expires_at IS NOT NULL;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""

_CONNECTION_SETTINGS: Final = f"""
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
PRAGMA temp_store = MEMORY;
PRAGMA journal_size_limit = {16 * 2**20};
"""


def connect(path: Path, lock_seconds: float) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=lock_seconds, isolation_level=None, check_same_thread=False)
    try:
        connection.executescript(_CONNECTION_SETTINGS)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def prepare(path: Path, lock_seconds: float) -> None:
    """Creates the database if need be. A file that is something else is refused, and left as it is."""
    try:
        with closing(connect(path, lock_seconds)) as connection:
            is_new = _identify(connection, path)
            _use_write_ahead_log(connection, lock_seconds)
            if is_new:
                connection.executescript(_SCHEMA)
    except sqlite3.Error as error:
        raise StorageUnavailable(f"Cannot open the database {path}: {error}.") from error


def _identify(connection: sqlite3.Connection, path: Path) -> bool:
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise StorageUnavailable(f"{path} is another program's database. Choose another data folder.")
    if version > SCHEMA_VERSION:
        raise UnknownFormat(
            f"The database {path} has schema {version}, and this Skerry reads schema {SCHEMA_VERSION}. "
            "Upgrade Skerry to use it. Nothing was changed."
        )
    return not tables


def _use_write_ahead_log(connection: sqlite3.Connection, lock_seconds: float) -> None:
    """When two processes change the journal mode at once, SQLite fails one without waiting for the lock."""
    deadline = time.monotonic() + lock_seconds
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchone()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
