"""A filtered page of threads or runs reads the same however much else is stored."""

import asyncio
import sqlite3
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from chalicelib.api.routes import threads as thread_routes
from chalicelib.api.routes.threads import ThreadQuery
from chalicelib.platform.format import FORMAT_KEY, open_format
from chalicelib.platform.table import Key, Put, erase
from chalicelib.resources.agents import Agent
from chalicelib.resources.principal import Principal
from chalicelib.resources.threads import THREADS
from chalicelib.runs.engine.context import Failed, Finished
from chalicelib.runs.engine.erasure import erase_thread
from chalicelib.runs.engine.index import RunQuery, list_runs
from chalicelib.runs.engine.journal import Journal
from chalicelib.runs.engine.records import RunInput, RunSpec
from skerry.local.backends import DATABASE_FILE
from tests.support.manual_queue import drain
from tests.support.reads import rows_read
from tests.support.starting import submit

ADA = Principal(kind="key", user_id="ada", group_id="acme")
THREAD_FILTERS = [
    {"escalated": True},
    {"archived": True},
    {"visitor_id": "vis_1"},
    {"mode_id": "rare"},
    {"user_id": "ada"},
    {"group_id": "acme"},
    {"escalated": True, "sort": "updated"},
    {"user_id": "ada", "sort": "updated"},
]
RUN_FILTERS = [
    {"status": "error"},
    {"agent_id": "rare"},
    {"agent_id": "rare", "status": "error"},
    {"trigger_id": "nightly"},
    {"user_id": "ada"},
    {"group_id": "acme"},
]


@pytest.fixture
def lease_seconds():
    return 60


@pytest.fixture(autouse=True)
def programs(runtime):
    async def answer(context):
        return Failed("No.", "refused") if context.spec.trigger_id else Finished("Yes.")

    runtime.programs["test"] = answer


def spec(**fields):
    return RunSpec(program="test", input=RunInput(message="go"), **fields)


async def change(scope, thread_id, **fields):
    await THREADS.update(scope, thread_id, lambda thread: thread.model_copy(update=fields))


@pytest.fixture
async def rare(runtime, scope):
    """A run that, with its thread, has every value that the filters ask for."""
    run = await submit(scope.acting_as(ADA), spec(agent=Agent(id="rare"), trigger_id="nightly"))
    await drain(runtime)
    await change(scope, run.thread_id, escalated=True, archived=True, visitor_id="vis_1")
    return run


async def add_others(runtime, scope, count):
    others = (Principal(kind="key", user_id=f"user{number}", group_id="other") for number in range(count))
    await asyncio.gather(*(submit(scope.acting_as(other), spec()) for other in others))
    await drain(runtime)


async def threads(scope, **query):
    page = await thread_routes.list_threads(SimpleNamespace(scope=scope), ThreadQuery(limit=5, **query))
    return [thread.id for thread in page.items]


async def runs(scope, **query):
    return [run.run_id for run in (await list_runs(scope, RunQuery(limit=5, **query))).items]


def index_rows(tmp_path):
    with closing(sqlite3.connect(tmp_path / "platform" / DATABASE_FILE)) as database:
        return {Key(*row[:2]) for row in database.execute("SELECT * FROM items") if "#index#" in row[0]}


async def test_every_filter_reads_only_the_record_that_it_finds(runtime, scope, rare):
    await add_others(runtime, scope, 10)

    for listing, filters, found in ((threads, THREAD_FILTERS, rare.thread_id), (runs, RUN_FILTERS, rare.run_id)):
        for query in filters:
            assert await listing(scope, **query) == [found], query
            assert await rows_read(scope.table, listing(scope, **query)) == 2, query


@pytest.mark.parametrize("listing", [threads, runs])
async def test_a_user_reads_only_their_own_rows_whomever_they_ask_for(runtime, scope, rare, listing):
    await add_others(runtime, scope, 10)

    for query in ({}, {"user_id": "user1"}, {"group_id": "other"}):
        assert await rows_read(scope.table, listing(scope.acting_as(ADA), **query)) == 2, query
        assert len(await listing(scope.acting_as(ADA), **query)) == (0 if query else 1), query


async def test_a_page_by_last_change_reads_one_record_more_than_it_shows(runtime, scope):
    await add_others(runtime, scope, 12)

    assert await rows_read(scope.table, threads(scope, sort="updated")) == 2 * 6


async def test_a_waiting_run_is_found_without_reading_those_that_are_queued(scope):
    waiting, *_ = [await submit(scope, spec()) for _ in range(6)]
    journal = await Journal.open(scope.platform, waiting.run_id)
    await journal.commit(lambda: setattr(journal.run, "phase", "awaiting_approval"))

    assert await runs(scope, phase="awaiting_approval") == [waiting.run_id]
    assert await rows_read(scope.table, runs(scope, phase="awaiting_approval")) == 2


async def test_a_record_leaves_the_index_of_a_value_that_it_no_longer_has(scope, rare):
    await change(scope, rare.thread_id, escalated=None)

    assert await rows_read(scope.table, threads(scope, escalated=True)) == 1
    assert await rows_read(scope.table, runs(scope, status="running")) == 1


async def test_a_search_that_finds_nothing_stops_with_a_cursor_that_leads_on(runtime, scope, rare, monkeypatch):
    await change(scope, rare.thread_id, title="Straße nach Rom")
    await add_others(runtime, scope, 5)
    monkeypatch.setattr(thread_routes, "MOST_PASSED_OVER", 3)
    call, query = SimpleNamespace(scope=scope), ThreadQuery(limit=2, q="rom STRASSE")

    first = await thread_routes.list_threads(call, query)
    second = await thread_routes.list_threads(call, query.model_copy(update={"cursor": first.next_cursor}))

    assert first.items == []
    assert [thread.id for thread in second.items] == [rare.thread_id]


async def test_erasure_leaves_no_row(runtime, scope, rare, tmp_path):
    await submit(scope, spec(), rare.thread_id)
    assert index_rows(tmp_path)

    await erase_thread(runtime, scope, rare.thread_id)

    assert index_rows(tmp_path) == set()


@pytest.fixture
async def from_format_2(runtime, scope, rare, tmp_path):
    """The same store as format 2 would have left it, just opened, and the rows that were taken out of it."""
    await add_others(runtime, scope, 3)
    await submit(scope, spec())
    rows = index_rows(tmp_path)
    for partition in {row.partition for row in rows}:
        await erase(scope.table, partition)
    await scope.table.transact(Put(FORMAT_KEY, b"2"))
    return replace(scope, platform=replace(scope.platform, table=await open_format(scope.table))), rows


async def test_the_migration_builds_the_rows_that_the_server_would_have_written(from_format_2, tmp_path):
    scope, rows = from_format_2
    while not await scope.table.migrate(seconds=0):
        pass

    assert index_rows(tmp_path) == rows


async def test_lists_are_whole_before_the_migration_has_built_the_rows(from_format_2, rare):
    scope, _ = from_format_2

    for query in THREAD_FILTERS:
        assert await threads(scope, **query) == [rare.thread_id], query
    for query in RUN_FILTERS:
        assert await runs(scope, **query) == [rare.run_id], query
    assert await threads(scope.acting_as(ADA)) == [rare.thread_id]
