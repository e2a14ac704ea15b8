"""The receiving server dies between any two of its transactions."""

from dataclasses import replace
from itertools import count

import pytest

from chalicelib.automation.sync import ledger, threads
from chalicelib.automation.sync.receiving import receive
from chalicelib.platform.table import Key, Put
from chalicelib.resources.scope import Scope
from chalicelib.resources.skills import SKILLS
from chalicelib.resources.sync import Parcel, Ref
from chalicelib.resources.uploads import FileSource
from tests.support.belongings import attach, data_url
from tests.support.scripted import scripted_runtime
from tests.support.server import ok
from tests.support.syncing import listed, new_skill, said_in_threads, sync


class Died(BaseException):
    pass


class DyingTable:
    def __init__(self, table, transactions):
        self._table, self._left = table, transactions

    def __getattr__(self, name):
        return getattr(self._table, name)

    async def transact(self, *writes):
        self._left -= 1
        if self._left < 0:
            raise Died
        await self._table.transact(*writes)


def exported(client, kind, record_id, **files):
    [parcel] = ok(client.api.post("/sync/export", json={"records": [{"kind": kind, "id": record_id}]}))["parcels"]
    return Parcel.model_validate(
        parcel | {"files": {name: FileSource(data_url=data_url(text)) for name, text in files.items()}}
    )


@pytest.mark.parametrize("is_new", [True, False])
async def test_a_thread_shows_no_half_of_a_turn_and_the_next_sync_finishes_it(
    embedded, platform, model, monkeypatch, is_new
):
    monkeypatch.setattr(threads, "ARRIVING_SECONDS", -1)
    async with scripted_runtime(platform, model) as runtime:
        scope = Scope(runtime.platform, "default")
        for survived in count():
            thread = embedded.ask("one")["threadId"]
            if not is_new:
                await receive(runtime, scope, exported(embedded, "thread", thread))
            file = attach(embedded, thread, "figures")
            embedded.ask("two", threadId=thread)
            parcel = exported(embedded, "thread", thread, **{file: "figures"})
            dying = Scope(replace(runtime.platform, table=DyingTable(platform.table, survived)), "default")
            try:
                await receive(runtime, dying, parcel)
                break
            except Died:
                content = (await ledger.look(scope, parcel.version)).content
            assert len(content.turns if content else []) == (0 if is_new else 1)
            await receive(runtime, scope, parcel)
            assert (await ledger.look(scope, parcel.version)).entry.digest == parcel.version.digest, survived
            assert await ledger.conflict_copies(scope) == [], survived
        assert survived > 3


@pytest.fixture
def half_stored(embedded, other):
    """A thread that went on with two files, of which `other` has stored only the first."""
    thread = embedded.ask("one")["threadId"]
    sync(embedded, other)
    first, second = (attach(embedded, thread, text) for text in ("first", "second"))
    embedded.ask("two", threadId=thread)
    parcel = exported(embedded, "thread", thread, **{first: "first", second: "cut"})
    ok(other.api.post("/sync/import", json={"parcels": [parcel.to_json()]}))
    assert file_names(other, thread) == ["first.txt"]
    return thread


def file_names(client, thread_id):
    return [file["fileName"] for file in listed(client, f"threads/{thread_id}/attachments", "attachments")]


def test_half_of_a_threads_files_are_no_edit_wherever_they_go(embedded, other, third, half_stored):
    sync(other, third)
    embedded.ask("three", threadId=half_stored)
    for client in (third, other):
        assert sync(client, embedded) == {"here": 1}
        assert said_in_threads(client) == said_in_threads(embedded)
        assert file_names(client, half_stored) == ["first.txt", "second.txt"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda client, thread: client.ask("mine", threadId=thread),
        lambda client, thread: attach(client, thread, "mine"),
    ],
)
def test_an_edit_of_a_half_stored_thread_is_kept(embedded, other, half_stored, edit):
    edit(other, half_stored)
    assert sync(embedded, other)["conflicts"] == 1
    kept = [[*said, *file_names(embedded, thread)] for thread, said in said_in_threads(embedded).items()]
    assert sorted(("mine" in str(each), "two" in each) for each in kept) == [(False, True), (True, False)]


async def test_a_damaged_entry_makes_a_conflict_and_loses_no_edit(embedded, platform, model):
    skill = new_skill(embedded, "first")
    async with scripted_runtime(platform, model) as runtime:
        scope, ref = Scope(runtime.platform, "default"), Ref(kind="skill", id=skill)

        async def edit(prompt):
            await SKILLS.update(scope, skill, lambda record: record.model_copy(update={"prompt": prompt}))
            return (await ledger.export(scope, [ref])).parcels[0]

        await receive(runtime, scope, exported(embedded, "skill", skill))
        await edit("second")
        seen_elsewhere = await edit("third")
        await scope.table.transact(Put(Key(scope.partition("sync#skill"), skill), b"damaged"))
        await edit("fourth")
        assert (await receive(runtime, scope, seen_elsewhere)).conflict
        assert sorted(each.prompt for each in await SKILLS.all(scope)) == ["fourth", "third"]
