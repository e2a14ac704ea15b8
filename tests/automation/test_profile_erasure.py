"""Erasing a profile."""

import threading
import time

import pytest

from chalicelib.automation import profile_erasure
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.jobs import sweep
from chalicelib.resources.profiles import PROFILES, StoredProfile
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import ThreadFields, create_thread
from tests.stored import detour
from tests.stored.make import fill, leave_unfinished
from tests.support import knowledge
from tests.support.damage import sql
from tests.support.keys import with_key
from tests.support.manual_queue import drain
from tests.support.oauth import OAuthVendors
from tests.support.scripted import scripted_runtime
from tests.support.server import Server, eventually, ok
from tests.support.vendors import ModelServer, Say

OF_THE_INSTALLATION = ("audit", "due#", "keys#tombstones", "profiles", "server", "store")


def erase(client, status=204):
    return ok(client.app.delete(f"/app/profiles/{client.api.headers['X-Profile-Id']}"), status)


def left_in(data_dir):
    partitions = [name for [name] in sql(data_dir, "SELECT DISTINCT partition FROM items WHERE expires_at IS NULL")]
    blobs = [str(file) for file in (data_dir / "blobs").rglob("*") if file.is_file()]
    return [name for name in partitions if not name.startswith(OF_THE_INSTALLATION)] + blobs


def test_profiles_with_one_of_everything_and_work_under_way_leave_nothing(tmp_path):
    hold = threading.Event()
    with (
        ModelServer() as model,
        OAuthVendors() as vendors,
        Server(tmp_path, detour.environment(model, vendors)) as server,
    ):
        full = server.new_profile()
        fill(full, model, vendors)
        with_key(full, "viewer", profileId=full.api.headers["X-Profile-Id"])
        busy = leave_unfinished(server, model, vendors, hold)["profileId"]
        erase(full)
        ok(server.app.delete(f"/app/profiles/{busy}"), 204)
        hold.set()
    assert left_in(server.data_dir) == []
    assert "Traceback" not in server.log()


def test_an_eval_that_is_under_way_starts_no_more_runs(own_server, model, marker):
    server, hold = own_server(), threading.Event()
    doomed = server.new_profile()
    model.script(marker, Say("Held answer.", hold=hold))
    ok(doomed.api.post("/evals", json={"agentId": "general", "cases": [{"input": marker}], "repeat": 50}), 201)
    eventually(lambda: len(model.requests(marker)) == 8)
    erase(doomed)
    hold.set()
    server.stop()
    assert (len(model.requests(marker)), left_in(server.data_dir)) == (8, [])


def test_its_neighbour_keeps_everything(skerry):
    doomed = skerry.new_profile()
    bases = [knowledge.new_base(client) for client in (skerry, doomed)]
    for client, base in zip((skerry, doomed), bases, strict=True):
        knowledge.add(client, base, "kettle.md", "Descale the kettle with vinegar.")
    thread_id = skerry.ask("Hello")["threadId"]
    erase(doomed)
    assert len(skerry.messages(thread_id)) == 2
    assert knowledge.found(skerry, bases[0], "kettle")


def test_nothing_opens_it_afterwards(embedded):
    bound = with_key(embedded, "editor", profileId=embedded.api.headers["X-Profile-Id"])
    erase(embedded)
    assert [client.api.get("/agents").status_code for client in (embedded, bound)] == [404, 401]


def test_the_default_and_the_active_profile_stay(own_server):
    server = own_server()
    active = server.new_profile()
    ok(server.api.put("/profiles/active", json={"profileId": active.api.headers["X-Profile-Id"]}))
    assert erase(active, 409)["code"] == "profile_active"
    assert ok(server.app.delete("/app/profiles/default"), 409)["code"] == "default_profile"


async def test_a_job_finishes_an_erasure_that_was_cut_short(platform, model, monkeypatch):
    async def crash(*_):
        raise StorageUnavailable("The power failed.")

    async with scripted_runtime(platform, model) as runtime:
        scope = Scope(runtime.platform, "prf_1")
        await PROFILES.create(scope, StoredProfile(id="prf_1", name="Doomed"))
        await create_thread(scope, ThreadFields())
        with monkeypatch.context() as patch, pytest.raises(StorageUnavailable):
            patch.setattr(profile_erasure, "_erase_contents", crash)
            await profile_erasure.erase_profile(runtime, "prf_1")
        await sweep(runtime.platform, time.time() + platform.pace.lease_seconds)
        await drain(runtime)
        assert await platform.table.partitions("prf_1#") == set()
