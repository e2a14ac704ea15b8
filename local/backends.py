"""The stores that the emulator can run on."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import SecretStr

from chalicelib.platform.format import FORMAT_KEY, open_format
from chalicelib.platform.ports import LOCAL, Platform
from chalicelib.platform.secrets import Secrets
from chalicelib.platform.settings import Settings
from chalicelib.platform.signals import Signals
from chalicelib.platform.spill import SpillingTable
from chalicelib.resources.credentials import read_secret

from .backend_names import BackendName
from .secrets import load_secrets, require_secrets, stored_secrets
from .storage.blobs import FileBlobs
from .storage.files import prepare_data_folder
from .storage.folder import BLOBS_FOLDER, DATABASE_FILE, doubt_about_new_database, require_database_not_lost
from .storage.queue import MemoryQueue
from .storage.stores import Stores
from .storage.table import SqliteTable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backend:
    platform: Platform
    note: str
    """One line for the start-up message."""
    receive: Callable[[], Awaitable[list[str]]]
    """Waits for the next messages. They are acknowledged at once, because the due index re-sends what is lost."""


@asynccontextmanager
async def open_backend(name: BackendName, data_dir: Path, settings: Settings) -> AsyncIterator[Backend]:
    if name != "postgres":
        prepare_data_folder(data_dir)
    with open_stores(name, data_dir, settings) as stores:
        if stores.secrets:
            while (secrets := await stores.secrets.read()) is None:
                await stores.secrets.create(Secrets())
        else:
            if name == "embedded" and await stores.table.get(FORMAT_KEY):  # it is stamped after the secrets are made
                require_secrets(data_dir)
            secrets = load_secrets(data_dir)
        table = await open_format(SpillingTable(stores.table, stores.blobs))
        platform = Platform(settings, table, stores.blobs, stores.queue, secrets, signals=stores.signals or Signals())
        platform.pace = replace(LOCAL, packs_events=name in ("embedded", "postgres"))  # the others are DynamoDB
        yield Backend(platform, stores.note, stores.receive)


async def read_token(name: BackendName, data_dir: Path, settings: Settings) -> SecretStr | None:
    """Upgrades nothing, so it is safe beside any server. None if there is no token yet."""
    if name != "postgres" and not (data_dir / DATABASE_FILE).exists():
        secrets = stored_secrets(data_dir)
        return settings.api_token or (secrets.api_token if secrets else None)
    with open_stores("postgres" if name == "postgres" else "embedded", data_dir, settings) as stores:
        if (secrets := await stores.secrets.read() if stores.secrets else stored_secrets(data_dir)) is None:
            return settings.api_token
        platform = Platform(settings, SpillingTable(stores.table, stores.blobs), stores.blobs, stores.queue, secrets)
        return SecretStr(await read_secret(platform, "api_token"))


def open_stores(name: BackendName, data_dir: Path, settings: Settings) -> AbstractContextManager[Stores]:
    """A backend's bare adapters. A driver or an emulator is imported only when it is chosen."""
    match name:
        case "embedded":
            return _embedded_stores(data_dir.resolve())
        case "postgres":
            from .postgres.stores import postgres_stores

            return postgres_stores(settings)
        case "moto":
            from .aws.moto import moto_stores

            return moto_stores()
        case "localstack":
            from .aws.localstack import localstack_stores

            return localstack_stores(settings)


@contextmanager
def _embedded_stores(data_dir: Path) -> Iterator[Stores]:
    require_database_not_lost(data_dir)
    if doubt := doubt_about_new_database(data_dir):
        log.warning("%s", doubt)
    queue = MemoryQueue()
    with closing(SqliteTable(data_dir / DATABASE_FILE)) as table:
        yield Stores(table, FileBlobs(data_dir / BLOBS_FOLDER), queue, queue.receive, f"Data is kept in {data_dir}")
