"""The `postgres` backend, on a real PostgreSQL."""

import asyncio
import json
import re
import shutil
import subprocess
import sys
import threading
import time

import pytest

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.settings import Settings
from chalicelib.platform.table import Key, Put
from skerry.local.aws.localstack import connect_to
from skerry.local.backends import open_backend, open_stores
from tests.stored import detour
from tests.stored.test_stored_data import only_as_much_as
from tests.support.documents import attach
from tests.support.ministack import running_ministack
from tests.support.oauth import OAuthVendors
from tests.support.postgres import Postgres
from tests.support.server import ROOT, Server, eventually, ok, text_of
from tests.support.table_races import TableRaces
from tests.support.vendors import Say


@pytest.fixture
def variables(postgres):
    return postgres.new_database()


@pytest.fixture
async def table(variables, tmp_path):
    with open_stores("postgres", tmp_path, Settings(environ=variables)) as stores:
        yield stores.table


class TestRaces(TableRaces):
    pass


def test_every_test_that_tries_each_backend_passes_on_it():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--postgres", "--ignore", "tests/e2e"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 150


async def test_expired_rows_are_removed(table, postgres, variables):
    await table.transact(Put(Key("p", "old"), b"", expires_at=time.time() - 1), Put(Key("p", "kept"), b""))
    await table.count(Key("p", "old"), 1, time.time() - 1)
    await table.purge()
    counts = "SELECT (SELECT count(*) FROM skerry_items), (SELECT count(*) FROM skerry_counters)"
    assert postgres.sql(counts, variables["SKERRY_DATABASE_URL"]) == "1|0"


async def test_a_signal_reaches_other_servers_also_after_their_connections_were_cut(postgres, variables, tmp_path):
    settings, topics = Settings(environ=variables), [f"{n}{'x' * 100}" for n in range(200)]
    async with open_backend("postgres", tmp_path, settings) as a, open_backend("postgres", tmp_path, settings) as b:
        for _ in range(2):
            with b.platform.signals.listen(topics[-1], 600) as listener:
                heard = asyncio.create_task(listener.wait())
                async with asyncio.timeout(60):
                    while not heard.done():
                        for topic in topics:
                            a.platform.signals.send(topic)
                        await asyncio.wait([heard], timeout=0.1)
            others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
            postgres.sql(f"SELECT pg_terminate_backend(pid) {others}", variables["SKERRY_DATABASE_URL"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"SKERRY_ENCRYPTION_KEY": "another long key, never used here"}, "is not the key"),
        ({"SKERRY_ENCRYPTION_KEY": "short"}, "SKERRY_ENCRYPTION_KEY is wrong"),
        ({"SKERRY_DATABASE_URL": ""}, "SKERRY_DATABASE_URL is wrong"),
        ({"SKERRY_DATABASE_URL": "postgresql://u:hush/hush@127.0.0.1:1/db"}, "percent-encoded"),
        ({"SKERRY_DATABASE_URL": "postgresql://u:hush@127.0.0.1:1/db"}, "Cannot use PostgreSQL at 127.0.0.1:1/db"),
        ({"SKERRY_BLOB_BUCKET": "elsewhere"}, "Unset SKERRY_BLOB_BUCKET"),
    ],
)
async def test_a_wrong_variable_stops_the_start_and_shows_no_password(variables, tmp_path, change, cause):
    async with open_backend("postgres", tmp_path, Settings(environ=variables)):
        pass
    with pytest.raises(SkerryError, match=cause) as refusal:
        async with open_backend("postgres", tmp_path, Settings(environ=variables | change)):
            pass
    assert "hush" not in str(refusal.value)


def test_servers_share_everything_but_a_disk(own_server, variables, model, marker):
    first, second = (own_server(variables | {"SKERRY_API_TOKEN": ""}, backend="postgres") for _ in range(2))
    token = first.cli("token", "--backend", "postgres").stdout.strip()
    for server in (first, second):
        server.api.headers["Authorization"] = f"Bearer {token}"
    file, hold = attach(first, b"Tides. " * 20_000, "tides.txt"), threading.Event()
    model.script(marker, Say("Half an answer", hold=hold), Say("A whole answer."))
    run_id = first.submit(marker)["runId"]
    second.wait_for_event(run_id, "STREAMING_CONTENT")
    first.kill()
    hold.set()
    assert text_of(second.events(run_id)) == "A whole answer."
    assert second.api.get(f"/attachments/{file['id']}/content").content == b"Tides. " * 20_000
    assert not first.data_dir.exists()


def test_a_server_is_not_ready_while_its_database_is_away(own_server):
    with Postgres() as postgres:
        server = own_server(postgres.new_database(), backend="postgres")
        postgres.stop()
        assert [server.app.get(path).status_code for path in ("/health", "/ready", "/v1/agents")] == [200, 503, 503]
        postgres.start()
        eventually(lambda: server.app.get("/ready").status_code == 200)
        assert server.ask("Hello.")["status"] == "completed"
        server.stop()


def test_blobs_can_go_in_a_bucket_and_doctor_misses_one(own_server, variables, postgres, tmp_path):
    with running_ministack(tmp_path) as endpoint:
        (s3 := connect_to(endpoint)("s3")).create_bucket(Bucket="files")
        bucket = {"SKERRY_BLOB_BUCKET": "files", "AWS_ENDPOINT_URL_S3": endpoint, "SKERRY_BACKEND": "postgres"}
        server = own_server(variables | bucket, backend="postgres")
        file = attach(server, b"Tides.", "tides.txt")
        assert server.api.get(f"/attachments/{file['id']}/content").content == b"Tides."
        assert postgres.sql("SELECT count(*) FROM skerry_blobs", variables["SKERRY_DATABASE_URL"]) == "0"
        assert "It is sound." in server.cli("doctor").stdout
        s3.delete_object(Bucket="files", Key=f"attachments/default/{file['id']}/bytes")
        assert f"lack their blob: 1 (default#attachments/{file['id']})" in server.cli("doctor").stdout


def test_a_database_that_was_put_back_repeats_no_run(own_server, variables, model, marker):
    server, hold = own_server(variables | {"SKERRY_BACKEND": "postgres"}, backend="postgres"), threading.Event()
    model.script(marker, Say("Half an answer", hold=hold))
    run_id = server.submit(marker)["runId"]
    eventually(lambda: model.requests(marker))
    server.kill()
    hold.set()
    assert "pg_dump" in server.cli("backup").stderr
    assert f"The unfinished run {run_id} was cancelled" in server.cli("restore").stdout
    assert server.start().run(run_id)["status"] == "cancelled"


def test_the_first_releases_folder_migrates_and_reads_the_same(variables, model, tmp_path):
    fixture = ROOT / "tests/stored/format-1"
    old, kept = shutil.copytree(fixture / "data", tmp_path / "old"), json.loads((fixture / "expected.json").read_text())
    with OAuthVendors() as vendors:
        server = Server(
            tmp_path, detour.environment(model, vendors) | variables | {"SKERRY_POE_API_KEY": ""}, "postgres"
        )
        server.url = "http://127.0.0.1:1"
        assert server.cli("migrate", old, "postgres").returncode == 0
        shutil.rmtree(old)
        with server:
            for path, expected in kept["replies"].items():
                assert only_as_much_as(expected, ok(server.app.get(path))) == expected, path
            assert server.events(kept["runId"]) == kept["events"]
            assert server.api.get(f"/attachments/{kept['fileId']}/content").text == "Buy milk."
