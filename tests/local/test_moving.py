import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from chalicelib.platform.errors import SkerryError, StorageUnavailable
from chalicelib.platform.settings import Settings
from chalicelib.platform.table import Delete, Key, Put
from skerry.local.backends import open_backend, open_stores
from skerry.local.moving import Store, move, open_store
from skerry.local.secrets import FolderSecrets
from tests.support.knowledge import add, new_base
from tests.support.server import ok

FOLDERS = sorted(Path(__file__).parents[1].glob("stored/format-*"))
SETTINGS = Settings(environ={})


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FOLDERS[0] / "data", tmp_path / "old")


@asynccontextmanager
async def both(old, new):
    async with (
        open_store(str(old), SETTINGS, is_target=False) as source,
        open_store(str(new), SETTINGS, is_target=True) as target,
    ):
        yield source, target


async def contents(store):
    return sorted([repr(put) async for put in store.table.scan() if put.key != Key("store", "format")])


def blob_files(folder):
    return {path.name: path.read_bytes() for path in (folder / "blobs").iterdir()}


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
async def test_every_item_blob_and_secret_goes_to_aws_and_back(folder, tmp_path):
    old, new = shutil.copytree(folder / "data", tmp_path / "old"), tmp_path / "new"
    with open_stores("moto", tmp_path, SETTINGS) as stores:
        aws = Store("aws", stores.table, stores.blobs, FolderSecrets(tmp_path / "aws"))
        async with both(old, new) as (source, target):
            assert await move(source, aws, print) == await move(aws, target, print)
            assert await contents(target) == await contents(source)
            assert await target.secrets.read() == await source.secrets.read()
    assert blob_files(new) == blob_files(old)


def test_the_command_takes_every_blob_that_todays_server_writes(own_server, tmp_path):
    server = own_server()
    add(server, new_base(server), "Long.md", "A sentence about parcels. " * 4000)
    thread = server.ask("x" * 50_000)["threadId"]
    ok(server.api.post("/attachments", json={"threadId": thread, "fileName": "a.txt", "dataUrl": "data:,Milk"}), 201)
    server.stop()
    result = server.cli("migrate", server.data_dir, tmp_path / "new")
    assert (result.returncode, result.stderr) == (0, "")
    assert blob_files(tmp_path / "new") == blob_files(server.data_dir)
    assert "already holds an installation" in server.cli("migrate", server.data_dir, tmp_path / "new").stderr
    assert "no Skerry data" in server.cli("migrate", tmp_path / "none", tmp_path / "other").stderr
    assert not (tmp_path / "other").exists()


async def test_a_copy_that_was_cut_off_is_not_served_and_can_be_made_again(old, tmp_path, monkeypatch):
    deleted_since = Put(Key("a", "first"), b"{}")
    async with both(old, tmp_path / "new") as (source, target):
        await source.table.transact(deleted_since)
        with monkeypatch.context() as patch, pytest.raises(StorageUnavailable):
            patch.setattr("skerry.local.moving.MAX_WRITES", 1)
            patch.setattr(target.blobs, "put", _fail)
            await move(source, target, print)
        assert await target.table.get(deleted_since.key)
        with pytest.raises(SkerryError, match="Run `skerry migrate` into it again"):
            async with open_backend("embedded", tmp_path / "new", SETTINGS):
                pass
        await source.table.transact(Delete(deleted_since.key))
        await move(source, target, print)
        assert await contents(target) == await contents(source)


async def _fail(*_):
    raise StorageUnavailable("The disk is full.")


async def test_a_source_that_is_still_being_written_is_noticed(old, tmp_path, monkeypatch):
    async with both(old, tmp_path / "new") as (source, target):
        monkeypatch.setattr(target.blobs, "put", lambda *_: source.table.transact(Put(Key("a", "new"), b"{}")))
        with pytest.raises(SkerryError, match="Stop its servers"):
            await move(source, target, print)
