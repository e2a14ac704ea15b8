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

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.settings import Settings
from chalicelib.resources.profiles import PROFILES
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import DEFAULT_PROFILE_ID
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.index import RunQuery, list_runs
from chalicelib.wiring import assemble

from .backends import BLOBS_FOLDER, DATABASE_FILE, open_backend
from .secrets import SECRETS_FILE
from .storage.database import LOCK_SECONDS, connect
from .storage.files import sync_folder


def back_up(data_dir: Path, target: Path) -> None:
    """Safe beside a running server, whose writes wait only while the blobs are being linked."""
    if not (data_dir / DATABASE_FILE).is_file():
        raise SkerryError(f"There is no Skerry data in {data_dir}. Name its folder with --data-dir.")
    if target.exists():
        raise SkerryError(f"{target} exists. Choose another name.")
    try:
        with (
            tempfile.TemporaryDirectory(dir=data_dir, prefix=".backup-") as folder,
            tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as unfinished,
        ):
            _snapshot(data_dir, Path(folder))
            _pack(Path(folder), Path(unfinished, "backup"))
            Path(unfinished, "backup").replace(target)
        sync_folder(target.parent)
    except (OSError, sqlite3.Error) as error:
        raise SkerryError(f"Cannot back up to {target}: {error}") from None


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


def restore(source: Path, data_dir: Path, settings: Settings) -> int:
    """Fills a new folder, whole or not at all. Returns how many unfinished runs it cancelled."""
    try:
        _require_empty(data_dir)
        with tempfile.TemporaryDirectory(dir=data_dir.parent, prefix=".restore-") as unfinished:
            folder = Path(unfinished, "data")
            _unpack(source, folder)
            cancelled = asyncio.run(_cancel_unfinished(folder, settings))
            folder.replace(data_dir)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise SkerryError(f"{source} is damaged, or is no backup: {error}") from None
    except OSError as error:
        raise SkerryError(f"Cannot restore {source}: {error}") from None
    return cancelled


def _require_empty(data_dir: Path) -> None:
    if data_dir.exists() and any(data_dir.iterdir()):
        raise SkerryError(f"{data_dir} is not empty. Stop its server and move it aside, or give another --data-dir.")
    data_dir.parent.mkdir(parents=True, exist_ok=True)


def _unpack(source: Path, folder: Path) -> None:
    with zipfile.ZipFile(source) as archive:
        if not {DATABASE_FILE, SECRETS_FILE} <= set(archive.namelist()):
            raise zipfile.BadZipFile(f"it lacks {DATABASE_FILE} or {SECRETS_FILE}")
        archive.extractall(folder)
    (folder / SECRETS_FILE).chmod(0o600)


async def _cancel_unfinished(folder: Path, settings: Settings) -> int:
    """They may have acted after the backup was made, and going on from here would do that again."""
    async with open_backend("embedded", folder, settings) as backend:
        runtime, cancelled = assemble(backend.platform), 0
        for profile in await PROFILES.all(Scope(backend.platform, DEFAULT_PROFILE_ID)):
            scope = Scope(backend.platform, profile.id)
            for run in (await list_runs(scope, RunQuery(status="running"))).items:
                await cancel_run(runtime, scope, run.run_id)
                cancelled += 1
        return cancelled
