"""The child's life: what it is given, and that it ends with its parent."""

import asyncio
import os
import signal
import subprocess
import sys

import psutil
import pytest

from chalicelib.providers.messages import ModelError
from skerry.local.builtin.choices import SMALL
from tests.support.hub import tiny_model
from tests.support.model_process import model_processes, wait_until_gone

PARENT = """
import asyncio, contextlib, signal
from chalicelib.platform.settings import Settings
from skerry.local.builtin import BuiltinModel

async def main():
    model = BuiltinModel(Settings(), lambda line: print(line, flush=True))
    model.start()
    try:
        await asyncio.Event().wait()
    finally:
        await model.aclose()

signal.signal(signal.SIGINT, signal.default_int_handler)
with contextlib.suppress(KeyboardInterrupt):
    asyncio.run(main())
"""


async def test_one_child_listens_on_loopback_and_holds_no_secret_of_the_server(builtin, tiny_gguf):
    model = builtin(tiny_gguf, OPENAI_API_KEY="secret", HF_TOKEN="secret", SKERRY_API_TOKEN="secret")
    model.start()
    model.start()
    endpoint = await model.endpoint()
    [child] = model_processes(os.getpid())
    assert {connection.laddr.ip for connection in child.net_connections()} == {"127.0.0.1"}
    assert "secret" not in child.environ().values()
    assert endpoint.api_key not in repr((child.cmdline(), child.environ()))


async def test_a_dead_server_is_started_again(builtin, tiny_gguf):
    model = builtin(tiny_gguf)
    first = await model.endpoint()
    [child] = model_processes(os.getpid())
    child.kill()
    while child.is_running():  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    assert (await model.endpoint()).api_key != first.api_key


async def test_closing_mid_download_frees_waiters_and_starts_nothing_more(builtin, hub, tmp_path):
    hub.publish(SMALL.repo, tiny_model())
    hub.flowing.clear()
    model = builtin("small")
    waiter = asyncio.create_task(model.endpoint())
    assert await asyncio.to_thread(hub.stalled.wait, 120)
    await model.aclose()
    for call in (waiter, model.endpoint()):
        with pytest.raises(ModelError, match="shutting down"):
            await call
    assert model_processes(os.getpid()) == []
    assert list(tmp_path.rglob("*.incomplete")) == []


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["kill -9", "Ctrl-C"])
@pytest.mark.parametrize("moment", ["downloading", "serving"])
def test_the_child_ends_quietly_with_its_parent(environment, hub, ending, moment):
    hub.publish(SMALL.repo, tiny_model())
    if moment == "downloading":
        hub.flowing.clear()
    command = [sys.executable, "-c", PARENT]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, env=environment, start_new_session=True, **pipes) as parent:
        try:
            assert hub.stalled.wait(120) if moment == "downloading" else any("ready" in line for line in parent.stdout)
            [child] = model_processes(parent.pid)
        finally:
            os.killpg(parent.pid, ending)
        wait_until_gone(child)
        assert parent.stderr.read() == ""
