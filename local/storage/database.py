"""The SQLite file: its schema, and connections to it."""

import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Final

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.format import UnknownFormat

from .files import sync_folder
from .folder import WAY_FORWARD

SCHEMA_VERSION: Final = 1
APPLICATION_ID: Final = int.from_bytes(b"Skry")
LOCK_SECONDS: Final = 5.0

_SCHEMA: Final = f"""
BEGIN IMMEDIATE;
CREATE TABLE items (
    partition TEXT NOT NULL,
    sort TEXT NOT NULL,
    version TEXT NOT NULL,
    expires_at REAL,
    value BLOB NOT NULL,
    PRIMARY KEY (partition, sort)
);
CREATE INDEX items_by_expiry ON items (expires_at) WHERE expires_at IS NOT NULL;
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
        if not path.exists():
            _create(path)
        with closing(connect(path, lock_seconds)) as connection:
            _identify(connection, path)
            _use_write_ahead_log(connection, lock_seconds)
    except (sqlite3.Error, OSError) as error:
        raise StorageUnavailable(f"Cannot open the database {path}: {error}.") from error


def _create(path: Path) -> None:
    """The file appears whole, so an empty one is always a loss and never another process's first start."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".staged-") as folder:
        with closing(connect(Path(folder, path.name), LOCK_SECONDS)) as connection:
            connection.executescript(_SCHEMA)
        with suppress(FileExistsError):
            path.hardlink_to(Path(folder, path.name))
    sync_folder(path.parent)


def _identify(connection: sqlite3.Connection, path: Path) -> None:
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not tables:
        raise StorageUnavailable(f"The database {path} has no tables, so its data is lost. {WAY_FORWARD}")
    if application != APPLICATION_ID:
        raise StorageUnavailable(f"{path} is another program's database. Choose another data folder.")
    if version > SCHEMA_VERSION:
        raise UnknownFormat(
            f"The database {path} has schema {version}, and this Skerry reads schema {SCHEMA_VERSION}. "
            "Upgrade Skerry to use it. Nothing was changed."
        )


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
