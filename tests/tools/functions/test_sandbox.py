import asyncio
import os

import psutil
import pytest

from chalicelib.platform.errors import Unavailable
from chalicelib.resources.functions import FunctionFields
from chalicelib.tools.functions.sandbox import LOG_CHARACTERS, PYTHON_SETTING, Sandbox
from chalicelib.tools.tool import ToolError
from tests.support.mcp_servers import is_gone
from tests.support.receiver import Receiver
from tests.support.server import eventually


async def run(engine, source, value=None, sandbox=None, **fields):
    function = FunctionFields(name="f", language="javascript" if engine == "js" else "python", source=source, **fields)
    return await (sandbox or Sandbox()).run(function, value, {**os.environ, PYTHON_SETTING: engine}, "default")


async def failure(*arguments, **fields):
    with pytest.raises(ToolError) as raised:
        await run(*arguments, **fields)
    return str(raised.value)


@pytest.mark.parametrize(
    ("engine", "source"),
    [
        ("js", "\ufeffconsole.log('hi');\r\nconst input2 = await Promise.resolve(input);\r\nreturn input2 // end"),
        ("monty", "\ufeffprint('hi')\r\nif input:\r\n    result = input # end"),
        ("cpython", "\ufeffprint('hi')\r\nif input:\r\n    result = input # end"),
    ],
)
async def test_a_value_goes_in_and_out_unchanged_however_the_source_was_saved(engine, source):
    value = {"text": "é😀\u0000\"'`${x}\\", "list": [1, 2.5, None, True, 2**40]}
    ending = await run(engine, source, value)
    assert (ending.result, ending.logs) == (value, "hi\n")


@pytest.mark.parametrize(
    ("engine", "source", "message"),
    [
        ("js", "const a = 1;\nnull.x", "TypeError: cannot read property 'x' of null (line 2)"),
        ("js", "\n\nlet x = ;", "SyntaxError: unexpected token in expression: ';' (line 3)"),
        ("js", "await 1;\n[1].map(() => JSON.parse('{'))", "(line 2)"),
        ("js", "throw 'plain'", "Uncaught plain"),
        ("js", "const f = () => f();\nf()", "Maximum call stack size exceeded (line 1)"),
        ("js", "await new Promise(() => {})", "nothing will settle"),
        ("js", "const a = {}; a.a = a; return a", "circular"),
        ("monty", "print('before')\n1 / 0", "ZeroDivisionError: division by zero (line 2)\nIt printed:\nbefore"),
        ("monty", "x = 1\ndef (:", "SyntaxError: Expected an identifier (line 2)"),
        ("js", "let a = []; for (let n = 0; n < 1500; n++) a = [a]; return a", "nested too deeply"),
        ("monty", "x = 1\nif x:\n", "(line 2)"),
        ("monty", "return 1 + 2", "SyntaxError: 'return' outside function"),
        ("monty", "result = {1}", "not JSON"),
        ("monty", "result = float('nan')", "not JSON"),
        ("monty", "def g():\n    yield 1", f"{PYTHON_SETTING}=cpython"),
        ("monty", "import numpy", f"{PYTHON_SETTING}=cpython"),
        ("cpython", "import json\njson.loads('{')", "(char 1) (line 2)"),
        ("cpython", "x = 1\ndef (:", "SyntaxError: invalid syntax (line 2)"),
        ("cpython", "import os; os._exit(3)", "status 3"),
    ],
)
async def test_a_failure_gives_the_languages_own_message_and_line(engine, source, message):
    assert message in await failure(engine, source)


@pytest.mark.parametrize(
    ("engine", "source", "refusal"),
    [
        ("js", "return require('fs').readFileSync(input.file, 'utf8')", "require is not defined"),
        ("js", "return (await import('qjs:std')).loadFile(input.file)", "could not load module"),
        ("js", "return (await import(input.file)).default", "could not load module"),
        ("js", "return (() => {}).constructor('return process.env')()", "process is not defined"),
        ("js", "return await fetch(input.url)", "fetch is not defined"),
        ("monty", "result = open(input['file']).read()", "PermissionError"),
        ("monty", "import pathlib\nresult = pathlib.Path(input['file']).read_text()", "PermissionError"),
        ("monty", "import os\nresult = os.getenv('AWS_SECRET_ACCESS_KEY')", "not supported"),
        ("monty", "import socket\nsocket.create_connection(('127.0.0.1', input['port']))", "No module"),
        ("monty", "import urllib.request\nurllib.request.urlopen(input['url'])", "No module"),
    ],
)
async def test_sandboxed_code_reaches_no_file_variable_or_listener(engine, source, refusal, tmp_path):
    (tmp_path / "scratch.js").write_text("export default 'private words'")
    with Receiver() as listener:
        value = {"file": str(tmp_path / "scratch.js"), "url": listener.url, "port": listener.port}
        message = await failure(engine, source, value)
        assert refusal in message and "private words" not in message and not listener.requests()


@pytest.mark.parametrize(
    ("engine", "source", "limit"),
    [
        ("js", "const a = []; for (;;) a.push(new Array(1e6).fill(1))", "128 MB of memory"),
        ("js", "let a = null; for (;;) a = {a}", "128 MB of memory"),
        ("monty", "a = []\nwhile True: a.append('x' * 10**7)", "128 MB of memory"),
        ("cpython", "a = bytearray(2**31)", "1024 MB of memory"),
        ("js", "return 'x'.repeat(2 ** 21)", "1 MB for a result"),
        ("monty", "result = []\nfor _ in range(24): result = [result, result]", "1 MB for a result"),
        ("monty", "result = 'x' * 2**21", "1 MB for a result"),
    ],
)
async def test_a_hog_is_stopped_at_a_limit_that_is_named(engine, source, limit):
    assert await failure(engine, source) == f"The function was stopped at its limit of {limit}."


@pytest.mark.parametrize(
    ("engine", "source"),
    [
        ("js", "for (;;) try { await 1 } catch {}"),
        ("js", "/(a+)+$/.test('a'.repeat(60) + '!')"),
        ("monty", "import time\ntime.sleep(9)"),
        ("cpython", "while True: pass"),
    ],
)
async def test_no_way_of_taking_time_gets_past_the_limit(engine, source):
    assert "limit of 0.2 s" in await failure(engine, source, timeout_ms=200)


def test_the_limits_are_ten_and_thirty_seconds_and_cannot_be_raised():
    for language, seconds in (("javascript", 10), ("python", 30)):
        for timeout_ms in (None, 10**9):
            assert FunctionFields(name="f", language=language, source="1", timeout_ms=timeout_ms).seconds == seconds


async def test_output_is_capped_and_says_so():
    logs = (await run("js", "for (let n = 0; n < 1000; n++) console.log('x'.repeat(1000))")).logs
    assert len(logs) < LOG_CHARACTERS + 100 and logs.endswith("[later output was dropped]")


async def test_only_so_many_run_at_once_and_a_cancel_kills_the_processes():
    sandbox, before = Sandbox(at_once=1, queue_seconds=0.1), set(psutil.Process().children(recursive=True))

    def sandbox_and_worker():
        new = set(psutil.Process().children(recursive=True)) - before
        return len(new) == 2 and new

    endless = asyncio.create_task(run("monty", "while True: pass", sandbox=sandbox))
    processes = await asyncio.to_thread(eventually, sandbox_and_worker)
    with pytest.raises(Unavailable, match="Too many"):
        await run("js", "return 1", sandbox=sandbox)
    endless.cancel()
    await asyncio.wait([endless])
    await asyncio.to_thread(eventually, lambda: all(map(is_gone, processes)), 20)
    assert (await run("js", "return 1", sandbox=sandbox)).result == 1
