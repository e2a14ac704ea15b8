"""The first release's folders are migrated in the background, whatever interrupts it."""

import asyncio
import itertools
import json
import shutil
import sqlite3
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.format import PROGRESS_KEY, MigratingTable, open_format
from chalicelib.platform.settings import Settings
from chalicelib.platform.spill import SpillingTable
from chalicelib.runs.engine.records import RunSpec
from chalicelib.runs.engine.steps import Step
from skerry.local.backends import DATABASE_FILE, open_stores
from tests.stored import detour
from tests.support.oauth import OAuthVendors
from tests.support.server import Server, eventually
from tests.support.vendors import ModelServer

TESTS = Path(__file__).parents[1]
FOLDERS = {
    "at rest": TESTS / "stored/format-1/data",
    "unfinished": TESTS / "compatibility/release-0.1.0/unfinished/data",
}


def keys_in(data):
    with closing(sqlite3.connect(data / DATABASE_FILE)) as database:
        return database.execute("SELECT * FROM items").fetchall()


@pytest.fixture(params=FOLDERS)
def store(request, tmp_path):
    """Opens a new copy of the folder each time, and gives its table with a function that reads all of it."""
    copies = itertools.count()

    @asynccontextmanager
    async def store():
        data = shutil.copytree(FOLDERS[request.param], tmp_path / str(next(copies)))
        partitions = {row[0] for row in keys_in(data) if row[0].startswith(("run#", "thread#"))}
        with open_stores("embedded", data, Settings(environ={})) as stores:
            table = SpillingTable(stores.table, stores.blobs)

            async def contents():
                indexes = {row[0] for row in keys_in(data) if "#index#" in row[0]}
                return {item.key: item.value for name in partitions | indexes for item in await table.query(name)}

            yield table, contents

    return store


@pytest.fixture
async def migrated(store):
    async with store() as (table, contents):
        assert await (await open_format(table)).migrate(seconds=600)
        return await contents()


def values(contents, prefix):
    found = [value for key, value in contents.items() if key.sort.startswith(prefix)]
    assert found, prefix
    return found


def every_step_type(base=Step):
    return [each for direct in base.__subclasses__() for each in (direct, *every_step_type(direct))]


async def test_every_step_is_then_valid_as_the_kind_that_it_names(migrated):
    import chalicelib.wiring  # noqa: F401  (which imports every program)

    types = {each.model_fields["kind"].default: each for each in every_step_type()}
    for value in values(migrated, "step#"):
        stored = json.loads(value)
        assert stored.keys() <= types[stored["kind"]].model_validate_json(value).model_dump().keys()


async def test_every_run_then_has_the_principal_that_it_acted_for(migrated):
    for value in values(migrated, "brief"):
        stored, principal = json.loads(value), RunSpec.model_validate_json(value).principal
        assert principal.visitor_id == stored.get("visitorId")
        assert principal.can("delegate") == ("visitorId" not in stored)


async def test_every_users_message_then_has_an_author(migrated):
    for message in map(json.loads, values(migrated, "message#")):
        assert ("author" in message) == (message["message"]["role"] == "user")


async def test_no_answer_is_left_under_its_old_key(migrated):
    assert [key for key in migrated if key.sort.startswith(("decision#", "node-ended#"))] == []


async def test_a_restart_after_every_item_gives_the_same_store(store, migrated):
    async with store() as (table, contents):
        starts = 0
        while isinstance(opened := await open_format(table), MigratingTable):
            await opened.migrate(seconds=0)
            starts += 1
            assert starts < 1000

        assert starts > 10
        assert await contents() == migrated


@pytest.mark.parametrize("lands", [False, True], ids=["lost", "stored but unanswered"])
async def test_failing_writes_give_the_same_store(store, migrated, monkeypatch, lands):
    async with store() as (table, contents):
        opened, transact, writes_made = await open_format(table), table.transact, itertools.count(1)

        async def failing(*writes):
            fails = writes and next(writes_made) % 7 == 0
            if lands or not fails:
                await transact(*writes)
            if fails:
                raise StorageUnavailable("The disk failed.")

        monkeypatch.setattr(table, "transact", failing)
        failures = 0
        while await table.get(PROGRESS_KEY):
            try:
                await opened.migrate(seconds=600)
            except StorageUnavailable:
                failures += 1

        assert failures > 1
        assert await contents() == migrated


async def test_several_processes_at_once_give_the_same_store(store, migrated):
    async with store() as (table, contents):
        processes = [await open_format(table) for _ in range(3)]

        assert await asyncio.gather(*(each.migrate(seconds=600) for each in processes)) == [True] * 3
        assert await contents() == migrated


def test_the_server_ends_the_migration_by_itself(tmp_path):
    def store_items():
        return [row[1] for row in keys_in(data) if row[0] == "store"]

    data = shutil.copytree(FOLDERS["at rest"], tmp_path / "data")
    with ModelServer() as model, OAuthVendors() as vendors, Server(tmp_path, detour.environment(model, vendors)):
        eventually(lambda: store_items() == ["format"])
