"""A data folder in one zip file, and back."""

import asyncio
import os
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.settings import Settings
from chalicelib.resources.base import now
from chalicelib.wiring import assemble
from chalicelib.wiring.restoring import skip_repeats

from .backend_names import BackendName
from .backends import open_backend
from .integrity import damage_report, database_fault
from .secrets import require_secrets
from .storage.database import LOCK_SECONDS, connect
from .storage.files import sync_folder
from .storage.folder import BLOBS_FOLDER, DATABASE_FILE, SECRETS_FILE, require_database_not_lost


class Restored(NamedTuple):
    skipped: list[str]
    damage: str | None


def back_up(data_dir: Path, target: Path) -> str | None:
    """Safe beside a running server, whose writes wait only while the blobs are being linked.

    It writes no file that `restore` would refuse. Single damaged records do not stop it, and it returns word of them.
    """
    require_database_not_lost(data_dir)
    if not (data_dir / DATABASE_FILE).is_file():
        raise SkerryError(f"There is no Skerry data in {data_dir}. Name its folder with --data-dir.")
    require_secrets(data_dir)
    if target.exists():
        raise SkerryError(f"{target} exists. Choose another name.")
    try:
        with (
            tempfile.TemporaryDirectory(dir=data_dir, prefix=".backup-") as folder,
            tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as unfinished,
        ):
            _snapshot(data_dir, Path(folder))
            if fault := database_fault(Path(folder)):
                raise sqlite3.DatabaseError(fault)
            damage = damage_report(Path(folder))
            _pack(Path(folder), Path(unfinished, "backup"))
            Path(unfinished, "backup").replace(target)
        sync_folder(target.parent)
    except (OSError, sqlite3.OperationalError, zipfile.BadZipFile, zlib.error) as error:
        raise SkerryError(f"Cannot back up to {target}: {error}") from None
    except sqlite3.Error as error:
        raise SkerryError(
            f"No backup was made: the database in {data_dir} is damaged ({error}). "
            "Keep your earlier backups, and use `skerry restore` on the latest."
        ) from None
    return damage


def _snapshot(data_dir: Path, folder: Path) -> None:
    database = data_dir / DATABASE_FILE
    with closing(connect(database, LOCK_SECONDS)) as reader, closing(sqlite3.connect(folder / DATABASE_FILE)) as copy:
        # A blob is deleted only after a commit, so with writers held off none that the reader can see will go.
        with closing(connect(database, LOCK_SECONDS)) as lock:
            lock.execute("BEGIN IMMEDIATE")
            reader.execute("BEGIN")
            reader.execute("SELECT 1 FROM items LIMIT 1").fetchall()
            for parent, _, names in os.walk(data_dir / BLOBS_FOLDER):
                (linked := folder / Path(parent).relative_to(data_dir)).mkdir()
                for name in names:
                    with suppress(FileNotFoundError):
                        (linked / name).hardlink_to(Path(parent, name))
        reader.backup(copy)
    shutil.copy(data_dir / SECRETS_FILE, folder)


def _pack(folder: Path, target: Path) -> None:
    target.touch(0o600)
    with target.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in folder.rglob("*"):
                archive.write(path, path.relative_to(folder))
        file.flush()
        os.fsync(file.fileno())
    with zipfile.ZipFile(target) as archive:
        if name := archive.testzip():
            raise zipfile.BadZipFile(f"{name} does not read back as it was written")


def restore(source: Path, data_dir: Path, settings: Settings) -> Restored:
    """Fills a new folder, whole or not at all."""
    try:
        _require_empty(data_dir)
        with tempfile.TemporaryDirectory(dir=data_dir.parent, prefix=".restore-") as unfinished:
            folder = Path(unfinished, "data")
            _unpack(source, folder)
            if fault := database_fault(folder):
                raise zipfile.BadZipFile(f"its database cannot be read ({fault})")
            restored = Restored(skip_repeats_in("embedded", folder, settings), damage_report(folder))
            folder.replace(data_dir)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise SkerryError(f"{source} is damaged, or is no backup: {error}") from None
    except OSError as error:
        raise SkerryError(f"Cannot restore {source}: {error}") from None
    return restored


def _require_empty(data_dir: Path) -> None:
    if data_dir.exists() and any(data_dir.iterdir()):
        raise SkerryError(f"{data_dir} is not empty. Stop its server and move it aside, or give another --data-dir.")
    data_dir.parent.mkdir(parents=True, exist_ok=True)


def _unpack(source: Path, folder: Path) -> None:
    with zipfile.ZipFile(source) as archive:
        if not {DATABASE_FILE, SECRETS_FILE} <= set(archive.namelist()):
            raise zipfile.BadZipFile(f"it lacks {DATABASE_FILE} or {SECRETS_FILE}")
        if not archive.getinfo(DATABASE_FILE).file_size:
            raise zipfile.BadZipFile("its database is empty")
        archive.extractall(folder)
    (folder / SECRETS_FILE).chmod(0o600)


def skip_repeats_in(name: BackendName, folder: Path, settings: Settings) -> list[str]:
    async def skip() -> list[str]:
        async with open_backend(name, folder, settings) as backend:
            return await skip_repeats(assemble(backend.platform), now())

    return asyncio.run(skip())
