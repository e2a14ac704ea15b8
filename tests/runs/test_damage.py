"""One damaged record spoils only itself."""

import asyncio
import time

import pytest

from chalicelib.platform.jobs import Job, sweep
from chalicelib.platform.table import Key, Put
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.messages import LOST
from chalicelib.runs.engine.records import RunInput, RunSpec
from tests.support.damage import LONG, lose_blobs, sql
from tests.support.manual_queue import drain
from tests.support.server import Server, ok
from tests.support.starting import submit
from tests.support.vendors import Say


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    """Not the shared server, whose data `doctor` must find sound."""
    with Server(tmp_path_factory.mktemp("damage"), model.environment()) as server:
        yield server


@pytest.fixture
def client(server):
    client = server.new_profile()
    yield client
    client.disconnect()


@pytest.fixture
def long_run(client, model, marker):
    model.script(marker, Say(LONG), Say("again"))
    return client.ask(marker)


def listed(client, kind, field="id"):
    return [each[field] for each in ok(client.api.get(f"/{kind}"))[kind]]


def erase(client, thread_id):
    ok(client.api.delete(f"/threads/{thread_id}"), 204)
    return ok(client.api.post("/threads/trash/empty"))["deletedCount"]


def test_a_run_whose_blob_is_missing_is_left_out_of_the_list(server, client, long_run):
    other = client.ask("hi")["runId"]
    lose_blobs(server.data_dir, f"run#{long_run['runId']}")
    assert listed(client, "runs", "runId") == [other]


def test_a_garbled_run_is_left_out_too(server, client):
    garbled, other = client.ask("one")["runId"], client.ask("two")["runId"]
    sql(server.data_dir, "UPDATE items SET value = x'7b0000' WHERE partition = ? AND sort = 'run'", f"run#{garbled}")
    assert listed(client, "runs", "runId") == [other]


def test_reading_the_damaged_run_names_the_cause(server, client, long_run):
    lose_blobs(server.data_dir, f"run#{long_run['runId']}")
    assert "its blob is missing" in ok(client.api.get(f"/runs/{long_run['runId']}"), 500)["error"]


def test_a_thread_with_damaged_runs_and_messages_is_erased_whole(server, client, long_run):
    partitions = f"run#{long_run['runId']}", f"thread#{long_run['threadId']}"
    for partition in partitions:
        lose_blobs(server.data_dir, partition)
    assert erase(client, long_run["threadId"]) == 1
    assert sql(server.data_dir, "SELECT sort FROM items WHERE partition IN (?, ?)", *partitions) == []


def test_a_thread_shows_a_note_for_a_lost_message_and_goes_on(server, client, long_run, marker):
    lose_blobs(server.data_dir, f"thread#{long_run['threadId']}")
    assert [message["content"] for message in client.messages(long_run["threadId"])] == [marker, LOST]
    assert client.ask("and now?", threadId=long_run["threadId"])["status"] == "completed"


def test_a_thread_whose_own_record_is_lost_keeps_its_messages_and_can_be_erased(server, client):
    thread_id = client.ask("one")["threadId"]
    ok(client.api.patch(f"/threads/{thread_id}", json={"threadVariables": {"text": LONG}}))
    lose_blobs(server.data_dir, "%#threads", thread_id)
    assert listed(client, "threads") == [thread_id]
    client.ask("two", threadId=thread_id)
    assert [message["content"] for message in client.messages(thread_id)][::2] == ["one", "two"]
    assert erase(client, thread_id) == 1


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("agents", {"id": "wordy", "defaultSettings": {"systemPrompt": LONG}}),
        ("skills", {"name": "wordy", "description": "Wordy.", "prompt": LONG}),
        ("triggers", {"name": "wordy", "modeId": "general", "prompt": LONG, "schedule": {"type": "manual"}}),
    ],
)
def test_a_damaged_resource_spoils_no_list_and_can_be_deleted(server, client, kind, fields):
    others = listed(client, kind)
    made = ok(client.api.post(f"/{kind}", json=fields), 201)[kind.removesuffix("s")]["id"]
    lose_blobs(server.data_dir, f"%#{kind}", made)
    assert listed(client, kind) == others
    ok(client.api.delete(f"/{kind}/{made}"), 204)
    ok(client.api.get(f"/{kind}/{made}"), 404)


async def test_a_queued_run_whose_request_is_lost_fails_with_the_cause(runtime, scope, tmp_path):
    run = await submit(scope, RunSpec(input=RunInput(message=LONG), callback_url="http://127.0.0.1:1/"))
    await asyncio.to_thread(lose_blobs, tmp_path / "platform", f"run#{run.run_id}")
    await drain(runtime)
    assert (await get_run(scope, run.run_id)).error_code == "damaged_record"


async def test_the_sweep_goes_past_a_garbled_row(runtime):
    platform, job = runtime.platform, Job(kind="run", subject="any", due_at=1)
    await platform.table.transact(Put(Key(job.key.partition, "0"), b"\0\0"), job.put())
    await sweep(platform, time.time())
    assert platform.queue.take().job.subject == "any"
