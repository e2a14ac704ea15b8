"""Copying a whole installation from one backend to another."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from chalicelib.platform.errors import Conflict, NotFound
from chalicelib.platform.format import FORMAT_KEY, MOVING, require_readable
from chalicelib.platform.ports import Blobs
from chalicelib.platform.secrets import Secrets
from chalicelib.platform.settings import Settings
from chalicelib.platform.table import MAX_WRITES, Delete, Item, Put, WholeTable
from chalicelib.wiring.blobs import blobs_of, spilled_blob

from .backends import open_stores
from .secrets import FolderSecrets
from .storage.files import prepare_data_folder
from .storage.folder import DATABASE_FILE
from .storage.stores import INSTALLATION_KEY, SecretStore

BLOBS_AT_ONCE = 8
REPORT_EVERY = 20_000


class Store(NamedTuple):
    name: str
    table: WholeTable
    blobs: Blobs
    secrets: SecretStore


@dataclass
class Moved:
    items: int = 0
    blobs: int = 0
    lost_blobs: int = 0
    """Those that the source needed and lacked."""


@asynccontextmanager
async def open_store(place: str, settings: Settings, *, is_target: bool) -> AsyncIterator[Store]:
    """`place` is `postgres`, or a data folder."""
    folder = Path(place)
    if place != "postgres" and not (folder / DATABASE_FILE).exists():
        if not is_target:
            raise NotFound(f"There is no Skerry data in {folder}. Give a data folder, `postgres` or `aws:STAGE`.")
        prepare_data_folder(folder)
    with open_stores("postgres" if place == "postgres" else "embedded", folder, settings) as stores:
        yield Store(place, stores.table, stores.blobs, stores.secrets or FolderSecrets(folder))


async def read_source(source: Store) -> tuple[Item, Secrets]:
    stamp, secrets = await source.table.get(FORMAT_KEY), await source.secrets.read()
    if stamp is None or secrets is None:
        raise NotFound(f"{source.name} holds no installation, or has lost its secrets. Nothing was copied.")
    require_readable(stamp.value)
    return stamp, secrets


async def move(source: Store, target: Store, say: Callable[[str], None]) -> Moved:
    """It changes nothing in the source. Until the last write no server opens the target, and it can be run again."""
    stamp, secrets = await read_source(source)
    await _claim(target, secrets)
    moved, fingerprint = Moved(), 0
    async for puts in _batches(source.table):
        await _copy_blobs(puts, source.blobs, target.blobs, moved)
        await target.table.transact(*puts)
        moved.items, fingerprint = moved.items + len(puts), fingerprint + _fingerprint(puts)
        if moved.items % REPORT_EVERY == 0:
            say(f"{moved.items:,} items so far.")
    if fingerprint != sum([_fingerprint(puts) async for puts in _batches(source.table)]):
        raise Conflict(f"{source.name} changed while it was copied. Stop its servers, and run this again.")
    await target.table.transact(Put(FORMAT_KEY, stamp.value))
    return moved


async def _claim(target: Store, secrets: Secrets) -> None:
    stamp, held = await target.table.get(FORMAT_KEY), await target.secrets.read()
    if (stamp and stamp.value != MOVING) or (held and held.encryption_key != secrets.encryption_key):
        raise Conflict(f"{target.name} already holds an installation. Give an empty one. Nothing was changed.")
    await target.table.transact(Put(FORMAT_KEY, MOVING))
    await target.secrets.create(secrets)
    async for puts in _batches(target.table):  # what an earlier try left may have been deleted since
        await target.table.transact(*(Delete(put.key) for put in puts))


async def _batches(table: WholeTable) -> AsyncIterator[list[Put]]:
    """All items but those that describe the store itself."""
    puts: list[Put] = []
    async for put in table.scan():
        if put.key not in (FORMAT_KEY, INSTALLATION_KEY):
            puts.append(put)
        if len(puts) == MAX_WRITES:
            yield puts
            puts = []
    if puts:
        yield puts


def _fingerprint(puts: list[Put]) -> int:
    """Every write makes a new version. Items that expire are left out, as they go with no write."""
    return sum(zlib.crc32(f"{put.key}{put.version}".encode()) for put in puts if put.expires_at is None)


async def _copy_blobs(puts: list[Put], source: Blobs, target: Blobs, moved: Moved) -> None:
    turns = asyncio.Semaphore(BLOBS_AT_ONCE)

    async def copy(key: str, is_needed: bool) -> bytes:
        if (data := await source.get(key)) is None:
            moved.lost_blobs += is_needed
            return b""
        await target.put(key, data)
        moved.blobs += 1
        return data

    async def copy_for(item: Item) -> None:
        async with turns:
            if spilled := spilled_blob(item):
                item = item._replace(value=await copy(spilled, True))
            for blob in blobs_of(item):
                await copy(*blob)

    await asyncio.gather(*(copy_for(Item(put.key, put.value, put.version)) for put in puts))
