"""The installation's secrets, kept in the data folder."""

import json
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.secrets import Secrets

from .storage.files import prepare_data_folder, staged
from .storage.folder import SECRETS_FILE


def load_secrets(data_dir: Path) -> Secrets:
    """Makes the secrets on first use. `resources/credentials.py` says when a variable or a rotation overrides one."""
    while (stored := stored_secrets(data_dir)) is None:
        _create(data_dir, Secrets())
    return stored


class FolderSecrets:
    """The file, as a `SecretStore`."""

    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir

    async def read(self) -> Secrets | None:
        return stored_secrets(self._data_dir)

    async def create(self, secrets: Secrets) -> None:
        _create(self._data_dir, secrets)


def require_secrets(data_dir: Path) -> None:
    """For a folder that holds data, where a new key would silently make the saved credentials unreadable."""
    if stored_secrets(data_dir) is None:
        raise _damaged(data_dir / SECRETS_FILE, "it is missing, though the folder holds data")


def stored_secrets(data_dir: Path) -> Secrets | None:
    """Only reads. None if no server has started with this folder."""
    path = data_dir / SECRETS_FILE
    try:
        stored = Secrets.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StorageUnavailable(f"Cannot read {path}: {error.strerror}.") from error
    except (ValidationError, UnicodeError):
        raise _damaged(path, "it is not a JSON object of strings") from None  # the cause would quote the secrets
    for name, secret in stored:
        # A default would be a new secret at each start.
        if name not in stored.model_fields_set or not secret:
            raise _damaged(path, f"it has no {name}")
    return stored


def _create(data_dir: Path, secrets: Secrets) -> None:
    prepare_data_folder(data_dir)
    path = data_dir / SECRETS_FILE
    if path.is_symlink():
        raise _damaged(path, "it links to a file that is not there")
    text = json.dumps(secrets.revealed_values(), indent=2) + "\n"
    try:
        # Unlike a rename, a link fails if another process got there first; both then read the winner's file.
        with staged(text.encode(), data_dir) as file, suppress(FileExistsError):
            path.hardlink_to(file)
    except OSError as error:
        raise StorageUnavailable(f"Cannot write {path}: {error.strerror}.") from error


def _damaged(path: Path, reason: str) -> StorageUnavailable:
    return StorageUnavailable(
        f"Cannot use {path}: {reason}. Restore it from a backup. If you have none, start once without it, with "
        "`skerry serve --new-secrets`: you get a new token, and must enter saved keys again."
    )
