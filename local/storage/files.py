"""Private folders, and files that survive a crash whole or not at all."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chalicelib.platform.errors import StorageUnavailable


def prepare_data_folder(folder: Path) -> None:
    """Makes the folder if need be, for its owner alone."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        mode = folder.stat().st_mode
        if mode & stat.S_ISVTX:
            raise StorageUnavailable(f"The data folder {folder} is shared with other users. Choose a folder inside it.")
        tempfile.TemporaryFile(dir=folder).close()
        if mode & (stat.S_IRWXG | stat.S_IRWXO):
            folder.chmod(0o700)
    except FileExistsError:
        raise StorageUnavailable(f"The data folder {folder} is a file. Choose a folder.") from None
    except OSError as error:
        raise StorageUnavailable(f"Cannot write to the data folder {folder}: {error.strerror}.") from error


def sync_folder(folder: Path) -> None:
    """A file's name is durable only once its folder is."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def staged(data: bytes, folder: Path) -> Iterator[Path]:
    """A synced file, mode 0600, for the caller to give its real name in the same folder."""
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=".staged-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
    sync_folder(folder)
