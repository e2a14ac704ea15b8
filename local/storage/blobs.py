"""The blobs port on files."""

import asyncio
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.limits import BLOB_KEY_BYTES, check_blob_key, fits

from .files import staged, sync_folder

T = TypeVar("T")


class FileBlobs:
    """A file is named by its key's hash: no key can leave the folder, or clash with another in case or as a prefix."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def put(self, key: str, data: bytes) -> None:
        check_blob_key(key)
        await _in_thread(lambda: self._write(self._path(key), data))

    async def get(self, key: str) -> bytes | None:
        return await _in_thread(lambda: _read(self._path(key))) if fits(key, BLOB_KEY_BYTES) else None

    async def delete(self, key: str) -> None:
        if fits(key, BLOB_KEY_BYTES):
            await _in_thread(lambda: self._path(key).unlink(missing_ok=True))

    def has(self, key: str) -> bool:
        return self._path(key).is_file()

    def _path(self, key: str) -> Path:
        return self._folder / hashlib.sha256(key.encode()).hexdigest()

    def _write(self, path: Path, data: bytes) -> None:
        if not self._folder.is_dir():
            self._folder.mkdir(0o700, exist_ok=True)
            sync_folder(self._folder.parent)
        with staged(data, self._folder) as file:
            file.replace(path)


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


async def _in_thread(work: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(work)
    except OSError as error:
        raise StorageUnavailable(f"Cannot use the blobs in the data folder: {error.strerror}.") from error
