from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.mcp_servers import add, is_gone, local, remote, rpc, said
from tests.support.server import eventually, ok


def start(client):
    return ok(client.api.post("/mcp-servers/small/start"))["process"]


def family(process):
    parent = psutil.Process(process["pid"])
    return [parent, *parent.children()]


def processes(client):
    return ok(client.api.get("/mcp-servers/processes"))["processes"]


def test_a_process_is_started_once_called_and_stopped(embedded):
    add(embedded, local())
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(start, [embedded] * 4)
    assert first["running"] and first["startedAt"] and others == [first] * 3 and processes(embedded) == [first]
    assert said(rpc(embedded, "small", "tools/call", name="echo"))["pid"] == first["pid"]
    assert ok(rpc(embedded, "small", "initialize"))["result"]["serverInfo"]["name"] == "small"
    assert "-32601" in ok(rpc(embedded, "small", "no/such"), 422)["error"]
    assert processes(embedded.new_profile()) == []
    stopped = ok(embedded.api.post("/mcp-servers/small/stop"))["process"]
    assert processes(embedded) == [stopped] == [first | {"running": False}] and not psutil.pid_exists(first["pid"])


def test_one_that_ignores_sigterm_is_killed_with_its_children(embedded):
    add(embedded, local("stubborn"))
    members = family(start(embedded))
    assert len(members) == 2 and not ok(embedded.api.post("/mcp-servers/small/stop"))["process"]["running"]
    eventually(lambda: all(map(is_gone, members)))


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_no_process_outlives_the_server(own_server, ending):
    server = own_server()
    add(server, local("stubborn"))
    start(server)
    members = psutil.Process(server.process.pid).children(recursive=True)
    assert len(members) >= 3
    getattr(server, ending)()
    eventually(lambda: all(map(is_gone, members)), 30)


def test_a_process_gets_nothing_of_the_servers_environment_but_path_and_home(embedded):
    add(embedded, local(env={"FOLDER": "/some/folder"}))
    environment = said(rpc(embedded, "small", "tools/call", name="environment"))
    set_by_python = {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"}
    assert environment.keys() - set_by_python == {"PATH", "HOME", "FOLDER"} and environment["FOLDER"] == "/some/folder"


def test_a_new_command_switching_off_and_deleting_each_stop_the_process(embedded):
    add(embedded, local())
    first = start(embedded)
    ok(embedded.api.patch("/mcp-servers/small", json={"name": "Renamed"}))
    assert processes(embedded) == [first]
    ok(embedded.api.patch("/mcp-servers/small", json={"env": {"A": "new"}}))
    assert not psutil.pid_exists(first["pid"])
    second = start(embedded)
    ok(embedded.api.post("/mcp-servers/small/toggle", json={"enabled": False}))
    ok(embedded.api.post("/mcp-servers/small/start"), 409)
    assert not psutil.pid_exists(second["pid"])
    ok(embedded.api.post("/mcp-servers/small/toggle", json={"enabled": True}))
    third = start(embedded)
    ok(embedded.api.delete("/mcp-servers/small"), 204)
    assert not psutil.pid_exists(third["pid"]) and processes(embedded) == []


def test_a_stop_ends_a_start_that_hangs(embedded):
    add(embedded, local("silent"))
    with ThreadPoolExecutor() as pool:
        starting = pool.submit(embedded.api.post, "/mcp-servers/small/start")
        eventually(lambda: processes(embedded))
        assert not ok(embedded.api.post("/mcp-servers/small/stop"))["process"]["running"]
        assert "stopped" in ok(starting.result(), 503)["error"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (local(command="no-such-program --flag"), 503, "No such file or directory. Give the program alone"),
        (local("dies", env={"API_KEY": "very-secret"}), 503, "status 1. It wrote: bad key [hidden]"),
        (remote("http://127.0.0.1:1", id="small"), 400, "has no process"),
    ],
)
def test_a_start_that_fails_says_why(embedded, body, status, cause):
    add(embedded, body)
    assert cause in ok(embedded.api.post("/mcp-servers/small/start"), status)["error"]


def test_a_call_ends_at_its_time_out_and_the_process_goes_on(embedded):
    add(embedded, local(timeoutMs=200))
    process = start(embedded)
    assert "0.2 s" in ok(rpc(embedded, "small", "tools/call", name="hang"), 503)["error"]
    assert processes(embedded) == [process]
