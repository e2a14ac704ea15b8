import json
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.environment import clean_environment
from tests.support.server import SKERRY, TOKEN, eventually, ok
from tests.support.vendors import Call, Fail, Say


def test_ask_prints_only_the_answer_and_can_go_on(own_server, model, marker):
    server = own_server()
    model.script(
        marker, Say(calls=[Call("calculator", {"expression": "6*7"})]), Say("It is [b]42[/b]."), Fail(400, "no")
    )
    first = server.cli("ask", marker, "--agent", "shopping")
    assert (first.returncode, first.stdout) == (0, "It is [b]42[/b].\n") and "calculator" in first.stderr
    thread_id = first.stderr.split()[-1]
    assert server.cli("ask", "more", "--thread", thread_id).stdout == "echo: more\n"
    assert [run["agentId"] for run in ok(server.api.get("/runs"))["runs"]] == ["shopping"] * 2
    assert server.cli("ask", marker).returncode == 1
    assert "no agent with the id 'ghost'" in server.cli("ask", "hi", "--agent", "ghost").stderr
    server.stop()
    assert "No server answers" in server.cli("ask", "hi").stderr


def test_the_first_start_makes_a_token_and_prints_a_request_that_works(own_server):
    server = own_server({"SKERRY_API_TOKEN": ""})
    token, body = re.search(r"""curl -N \S+ -H "Authorization: Bearer (\S+)" -d '(.*)'""", server.log()).groups()
    assert "openai-compatible/scripted answers" in server.log()
    server.stop()
    server.start()
    reply = server.api.post("/runs", content=body, headers={"Authorization": f"Bearer {token}"})
    assert "GENERATION_COMPLETE" in reply.text and json.loads(body)["mode"] == "stream"
    assert server.cli("token").stdout.strip() == token
    assert server.cli("ask", "hi").stdout == "echo: hi\n"


def test_ctrl_c_stops_cleanly_with_clients_waiting_and_their_runs_go_on_later(own_server, model, marker):
    server = own_server()
    model.script(marker, Say("never ends", hold=threading.Event()))
    client = server.new_profile()
    run_id = client.submit(marker)["runId"]
    with ThreadPoolExecutor() as pool, client.api.stream("GET", f"/runs/{run_id}/events") as stream:
        waiting = pool.submit(client.post_run, marker, mode="sync")
        eventually(lambda: len(model.requests(marker)) == 2)
        assert server.stop() == 0
        assert "stopping" in ok(waiting.result(), 503)["error"] and b"terminal" not in stream.read()
    assert server.log().endswith("Ctrl-C stops it.\nStopped.\n") and TOKEN not in server.log()
    model.script(marker, Say("the end"))
    server.start()
    assert client.finished(run_id)["content"] == "the end"


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("SKERRY_READS_PER_MINUTE", "many"),
        ("SKERRY_MODEL", "gpt"),
        ("SKERRY_PUBLIC_URL", "x"),
        ("SKERRY_PLUGINS", "ghost"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, variable, value):
    env = clean_environment(tmp_path, **{variable: value})
    result = subprocess.run([SKERRY, "serve", "--port", "0"], env=env, capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.startswith(f"skerry: {variable}")


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("serve --port 0 --relay-port 3847", "need --relay USER@HOST"),
        ("serve --port 0 --relay-ssh-config file", "need --relay USER@HOST"),
        ("serve --port 0 --backend postgres --new-secrets", "--new-secrets is for a data folder"),
        ("sync {url} --url {url} --token secret --interval 5", "--interval needs --watch"),
        ("eval file --url {url} --add run_1 --junit out.xml", "--add tries nothing"),
        ("migrate old prod --region eu-west-1", "--region is for a stage"),
        ("deploy --show url --restored", "--show deploys nothing"),
        ("deploy --dry-run --new-secrets", "--dry-run calls no AWS"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(model, tmp_path, command, said):
    (tmp_path / "file").touch()
    url = f"http://127.0.0.1:{model.port}"
    env = clean_environment(tmp_path, AWS_ENDPOINT_URL=url)
    arguments = [SKERRY, *command.format(url=url).split()]
    result = subprocess.run(arguments, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert said in result.stderr


def test_a_server_on_a_data_folder_warns_that_it_does_not_use_the_database(own_server, model):
    server = own_server({"SKERRY_DATABASE_URL": f"postgresql://127.0.0.1:{model.port}/skerry"})
    assert "SKERRY_DATABASE_URL is not used" in server.log()


def test_a_taken_port_is_named(model, tmp_path):
    command = [SKERRY, "serve", "--port", str(model.port)]
    result = subprocess.run(command, env=clean_environment(tmp_path), capture_output=True, text=True)
    assert result.returncode == 1 and "--port" in result.stderr and "Traceback" not in result.stderr
