"""The `postgres` backend: its variables, its adapters, and the installation's secrets, which it keeps sealed."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Final
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, SecretStr, field_validator

from chalicelib.platform.aws.blobs import S3Blobs
from chalicelib.platform.errors import SkerryError, StorageUnavailable, Unavailable
from chalicelib.platform.ports import Blobs
from chalicelib.platform.secrets import Secrets, Vault
from chalicelib.platform.settings import Settings, read_variables
from chalicelib.platform.table import ABSENT, ConditionFailed, Put, Table

from ..storage.queue import MemoryQueue
from ..storage.stores import INSTALLATION_KEY, Stores
from .database import Database
from .signals import SharedSignals
from .table import PostgresBlobs, PostgresTable

PURGE_SECONDS: Final = 30


class PostgresSettings(BaseModel):
    database_url: SecretStr
    encryption_key: SecretStr = Field(min_length=16)
    database_connections: int = Field(10, ge=1)
    blob_bucket: str | None = None

    @field_validator("database_url")
    @classmethod
    def _names_postgres(cls, url: SecretStr) -> SecretStr:
        with suppress(ValueError):  # whose text could quote a part of the password
            parts = urlsplit(url.get_secret_value())
            is_whole = "@" not in parts.path + parts.fragment  # or a password's end would be shown as the name
            if parts.scheme in ("postgres", "postgresql") and is_whole and ("," in parts.netloc or parts.port != 0):
                return url
        raise ValueError("it must be like postgresql://USER:PASSWORD@HOST:5432/NAME, with the password percent-encoded")


class _Installation(BaseModel):
    """What all the servers on a database must agree on."""

    sealed_secrets: str
    blob_bucket: str | None


@contextmanager
def postgres_stores(settings: Settings) -> Iterator[Stores]:
    given = read_variables(PostgresSettings, settings.environ)
    with closing(Database(given.database_url.get_secret_value(), given.database_connections)) as database:
        table, queue, signals = PostgresTable(database), MemoryQueue(), SharedSignals(database)
        blobs: Blobs = S3Blobs(given.blob_bucket) if given.blob_bucket else PostgresBlobs(database)
        note = f"Data is kept in PostgreSQL at {database.name}"
        note += f", and blobs in the bucket {given.blob_bucket}" if given.blob_bucket else ""
        chores = [asyncio.create_task(signals.exchange()), asyncio.create_task(_purge_often(table))]
        try:
            yield Stores(table, blobs, queue, queue.receive, note, SealedSecrets(table, given), signals)
        finally:
            for chore in chores:
                chore.cancel()


async def _purge_often(table: PostgresTable) -> None:
    while True:
        await asyncio.sleep(PURGE_SECONDS)
        with suppress(StorageUnavailable):
            await table.purge()


class SealedSecrets:
    """The operator's key seals the installation's own, so data that is migrated here needs no new encryption."""

    def __init__(self, table: Table, given: PostgresSettings) -> None:
        self._table, self._given, self._vault = table, given, Vault(given.encryption_key)

    async def read(self) -> Secrets | None:
        if (item := await self._table.get(INSTALLATION_KEY)) is None:
            return None
        stored = _Installation.model_validate_json(item.value)
        if stored.blob_bucket != self._given.blob_bucket:
            advice = (
                f"Set SKERRY_BLOB_BUCKET={stored.blob_bucket}" if stored.blob_bucket else "Unset SKERRY_BLOB_BUCKET"
            )
            raise SkerryError(f"This database keeps its blobs elsewhere. {advice}, or move them with `skerry migrate`.")
        try:
            return Secrets.model_validate_json(self._vault.open(stored.sealed_secrets))
        except Unavailable:
            raise SkerryError("SKERRY_ENCRYPTION_KEY is not the key that this database was first used with.") from None

    async def create(self, secrets: Secrets) -> None:
        sealed = self._vault.seal(json.dumps(secrets.revealed_values()))
        stored = _Installation(sealed_secrets=sealed, blob_bucket=self._given.blob_bucket)
        with suppress(ConditionFailed):
            await self._table.transact(Put(INSTALLATION_KEY, stored.model_dump_json().encode(), ABSENT))
