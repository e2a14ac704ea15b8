from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.mcp_servers import is_gone, run_tool
from tests.support.server import eventually, ok

SCHEMA = {"type": "object", "properties": {"n": {"type": "number"}}, "required": ["n"]}
DOUBLE = {"name": "double", "description": "Doubles.", "language": "javascript", "source": "return input.n * 2"}


def create(client, **fields):
    return client.api.post("/functions", json=DOUBLE | {"inputSchema": SCHEMA} | fields)


def made(client, **fields):
    return f"/functions/{ok(create(client, **fields), 201)['function']['id']}"


def test_a_function_is_kept_executed_changed_and_deleted(skerry):
    path = made(skerry)
    assert ok(skerry.api.post(f"{path}/execute", json={"input": {"n": 21}}))["result"] == 42
    assert ok(skerry.api.post(f"{path}/execute", json={"input": {"n": "x"}}), 422)["details"][0]["path"] == "n"
    changed = ok(skerry.api.patch(path, json={"language": "python", "source": "print(input['n'])"}))["function"]
    assert ok(skerry.api.post(f"{path}/execute", json={"input": {"n": 21}})) == {"result": None, "logs": "21\n"}
    assert ok(skerry.api.get("/functions"))["functions"] == [changed] == [ok(skerry.api.get(path))["function"]]
    ok(skerry.api.delete(path), 204)
    ok(skerry.api.post(f"{path}/execute", json={}), 404)


def test_a_name_belongs_to_one_function_at_a_time(skerry):
    with ThreadPoolExecutor(4) as pool:
        assert sorted(reply.status_code for reply in pool.map(create, [skerry] * 4)) == [201, 409, 409, 409]
    ok(create(skerry, name="calculator"), 409)
    other = made(skerry, name="other")
    ok(skerry.api.patch(other, json={"name": "double"}), 409)
    ok(skerry.api.patch(other, json={"name": "third"}))
    ok(create(skerry, name="other"), 201)
    ok(skerry.api.delete(other), 204)
    ok(create(skerry, name="third"), 201)


@pytest.mark.parametrize(
    "fields",
    [{"name": "two words"}, {"name": "a__b"}, {"language": "ruby"}, {"source": ""}, {"inputSchema": {"type": 5}}],
)
def test_a_wrong_field_is_named(embedded, fields):
    assert [ok(create(embedded, **fields), 400)["details"][0]["path"]] == list(fields)


def test_an_agent_calls_a_function_under_its_name_and_is_told_of_a_failure(embedded, model):
    function_id = made(embedded, source="if (!input.n) throw new Error('not zero'); return input.n * 2").split("/")[-1]
    assert run_tool(embedded, model, "double", "double", {"n": 21}) == "42"
    assert "not zero (line 1)" in run_tool(embedded, model, function_id, "double", {"n": 0})
    assert [tool["name"] for tool in ok(embedded.api.get("/tools?source=function"))["tools"]] == ["double"]
    assert ok(embedded.api.post("/tools/double/invoke", json={"input": {"n": 4}})) == {"result": 8}


@pytest.mark.parametrize(("language", "source"), [("javascript", "for (;;);"), ("python", "while True: pass")])
def test_the_server_answers_during_an_endless_loop(own_server, language, source):
    """It goes by the order of events. A count of answers would measure how much CPU this process was given."""
    server = own_server()
    path = made(server, language=language, source=source, timeoutMs=1500)

    def the_sandbox_outlives_an_answer():
        with ThreadPoolExecutor() as pool:
            endless, sandboxes = pool.submit(server.api.post, f"{path}/execute", json={"input": {"n": 1}}), []
            while not (sandboxes or endless.done()):
                sandboxes = psutil.Process(server.process.pid).children()
            ok(server.api.get(path))
            outlived = not all(map(is_gone, sandboxes))
        assert ok(endless.result(), 422)["error"] == "The function was stopped at its limit of 1.5 s."
        return outlived

    eventually(the_sandbox_outlives_an_answer)


def test_full_cpython_is_the_operators_choice_and_asks_before_it_runs(own_server):
    server = own_server({"SKERRY_PYTHON_FUNCTIONS": "cpython"})
    path = made(server, language="python", source="import os, socket\nresult = list(os.environ)")
    names = ok(server.api.post(f"{path}/execute", json={"input": {"n": 1}}))["result"]
    assert set(names) <= {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"}
    ok(server.api.post("/tools/double/invoke", json={"input": {"n": 1}}), 403)


def test_one_profiles_slow_functions_do_not_hold_up_anothers(own_server):
    server = own_server({"SKERRY_PYTHON_FUNCTIONS": "cpython"})
    other, release = server.new_profile(), server.folder / "release"
    source = f"import os, time\nwhile not os.path.exists({str(release)!r}): time.sleep(0.05)\nresult = 1"

    def executor(client, source):
        function = {"name": "f", "description": "For a test.", "language": "python", "source": source}
        path = f"/functions/{ok(client.api.post('/functions', json=function), 201)['function']['id']}/execute"
        return lambda: ok(client.api.post(path, json={"input": {}}))["result"]

    slow, quick = executor(server, source), executor(other, "result = 2")
    with ThreadPoolExecutor(6) as threads:
        sleepers = [threads.submit(slow) for _ in range(6)]
        eventually(lambda: len(psutil.Process(server.process.pid).children()) == 4)
        answer, finished_before = quick(), [each for each in sleepers if each.done()]
        release.touch()
    assert (answer, finished_before) == (2, [])
