import threading
from datetime import UTC, datetime, timedelta

import pytest

from chalicelib.platform.settings import Settings
from chalicelib.wiring import assemble
from skerry.local.backends import open_backend
from tests.support.server import eventually, ok
from tests.support.vendors import Call, Say


async def tick(server, days_later):
    """Runs the minute's duties on the server's data, as if so many days had passed."""
    async with open_backend("embedded", server.data_dir, Settings(environ={})) as backend:
        runtime = assemble(backend.platform)
        for duty in runtime.on_tick:
            await duty(runtime, datetime.now(UTC) + timedelta(days=days_later))


def is_kept(client, thread_id):
    return client.api.get(f"/threads/{thread_id}", params={"includeTrashed": "true"}).status_code == 200


@pytest.fixture
def server(own_server):
    return own_server()


async def test_idle_threads_go_with_their_runs_in_every_profile_but_only_once_it_is_set(server):
    other = server.new_profile()
    runs = [(client, client.ask("Hello.")) for client in (server, other, server)]
    ok(server.api.delete(f"/threads/{runs[2][1]['threadId']}"), 204)
    await tick(server, 10_000)
    ok(server.app.patch("/app/settings", json={"retentionDays": 30}))
    await tick(server, 29)
    assert [is_kept(client, run["threadId"]) for client, run in runs] == [True] * 3

    await tick(server, 31)
    assert [is_kept(client, run["threadId"]) for client, run in runs] == [False] * 3
    assert [client.api.get(f"/runs/{run['runId']}").status_code for client, run in runs] == [404] * 3


async def test_protected_and_working_threads_stay_until_they_are_neither(server, model, marker):
    hold = threading.Event()
    model.script(marker, Say(calls=[Call("sub_agent", {"agentId": "general", "message": "Help."})]), Say("Done."))
    model.script(f"wait-{marker[::-1]}", Say("Slow.", hold=hold))
    protected = server.ask(marker, agentId=server.agent(enabledTools={"sub_agent": True}))["threadId"]
    child = ok(server.api.patch(f"/threads/{protected}", json={"protected": True}))["thread"]["subAgentHistories"][0]
    working = server.submit(f"wait-{marker[::-1]}")
    threads = [protected, child["threadId"], working["threadId"]]
    ok(server.app.patch("/app/settings", json={"retentionDays": 1}))
    await tick(server, 2)
    assert [is_kept(server, thread) for thread in threads] == [True] * 3

    hold.set()
    eventually(lambda: server.run(working["runId"])["status"] == "completed")
    ok(server.api.patch(f"/threads/{protected}", json={"protected": False}))
    await tick(server, 2)
    assert [is_kept(server, thread) for thread in threads] == [False] * 3


async def test_a_protected_sub_agents_thread_stays_and_keeps_its_parent_until_it_is_released(server, model, marker):
    model.script(marker, Say(calls=[Call("sub_agent", {"agentId": "general", "message": "Help."})]), Say("Done."))
    parent = server.ask(marker, agentId=server.agent(enabledTools={"sub_agent": True}))["threadId"]
    child = ok(server.api.get(f"/threads/{parent}"))["thread"]["subAgentHistories"][0]["threadId"]
    ok(server.api.patch(f"/threads/{child}", json={"protected": True}))
    ok(server.app.patch("/app/settings", json={"retentionDays": 1}))
    await tick(server, 2)
    assert [is_kept(server, thread) for thread in (parent, child)] == [True, True]

    ok(server.api.patch(f"/threads/{child}", json={"protected": False}))
    await tick(server, 3)
    assert [is_kept(server, thread) for thread in (parent, child)] == [False, False]


@pytest.mark.parametrize("days", [0, -1, "soon"])
def test_a_period_that_would_erase_everything_is_refused(embedded, days):
    assert "retentionDays" in ok(embedded.app.patch("/app/settings", json={"retentionDays": days}), 400)["error"]
