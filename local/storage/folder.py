"""What a data folder holds, and telling a new one from one that has lost its database."""

from pathlib import Path
from typing import Final

from chalicelib.platform.errors import StorageUnavailable

DATABASE_FILE: Final = "skerry.db"
BLOBS_FOLDER: Final = "blobs"
SECRETS_FILE: Final = "secrets.json"

WAY_FORWARD: Final = "Use `skerry restore` on a backup, or move the folder aside to start with no data."


def has_blobs(folder: Path) -> bool:
    return (folder / BLOBS_FOLDER).is_dir() and any((folder / BLOBS_FOLDER).iterdir())


def require_database_not_lost(folder: Path) -> None:
    """Call it before SQLite opens the file: SQLite takes an empty one for new, and deletes its write-ahead log."""
    database = folder / DATABASE_FILE
    # The database is made first, so it is looked for last: another process may be making the folder now.
    was_in_use = has_blobs(folder) or (folder / f"{DATABASE_FILE}-wal").exists()
    if not database.exists():
        if was_in_use:
            raise StorageUnavailable(f"The database {database} is missing, but other data is there. {WAY_FORWARD}")
    elif not database.stat().st_size:
        raise StorageUnavailable(f"The database {database} is an empty file, so its data is lost. {WAY_FORWARD}")


def doubt_about_new_database(folder: Path) -> str | None:
    """Secrets alone prove no loss: the other backends keep theirs here too."""
    if (folder / SECRETS_FILE).exists() and not (folder / DATABASE_FILE).exists():
        return f"{folder} has {SECRETS_FILE} but no {DATABASE_FILE}. If it held data, use `skerry restore` on a backup."
    return None
