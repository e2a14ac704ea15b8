"""Connections, loading the HTTP library, and the process's own environment."""

import asyncio
import random
import subprocess
import sys
import threading

import pytest
from yarl import URL

from chalicelib.providers.messages import ModelError
from chalicelib.providers.transport.http import proxy_for
from tests.support.environment import clean_environment
from tests.support.vendors import Fail, Say, key_of
from tests.support.vendors.conversation import ONE_FOR_EACH_PROTOCOL, ask

every_protocol = pytest.mark.parametrize("name", ONE_FOR_EACH_PROTOCOL)

LOADING = """
import asyncio, sys, threading
from pathlib import Path
from chalicelib.platform.settings import Settings
from chalicelib.providers.messages import ModelRequest
from chalicelib.providers.models import Models
from skerry.local.backends import open_backend

HEAVY = ("openai", "anthropic", "httpx2", "aiohttp")

def note(event, arguments):
    if event == "import" and arguments[0].partition(".")[0] in HEAVY:
        if threading.current_thread() is threading.main_thread():
            print(arguments[0], "on the loop")
        elif arguments[0] in HEAVY:
            print(arguments[0], "aside")

async def main():
    async with open_backend("embedded", Path(sys.argv[1]), Settings()) as backend:
        models = Models(backend.platform)
        await models.warm_up()
        assert len((await models.all_models()).models) > 30
        print("warm")
        await models.complete(ModelRequest(models=[sys.argv[2]], messages=[]))
        await models.aclose()

assert not set(HEAVY) & set(sys.modules)
sys.addaudithook(note)
asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("provider", "libraries"),
    [
        ("openai-compatible", []),
        ("openai", ["httpx2", "openai"]),
        ("anthropic", ["anthropic", "httpx2"]),
        ("bedrock", ["anthropic", "httpx2"]),
    ],
)
def test_a_library_is_loaded_only_when_needed_never_on_the_event_loop_and_logs_nothing(
    vendors, tmp_path, request, provider, libraries
):
    """Listing every provider's models needs no SDK."""
    variables = {"SKERRY_BEDROCK_API_KEY": "", "OPENAI_LOG": "debug", "ANTHROPIC_LOG": "debug"}
    done = subprocess.run(
        [sys.executable, "-c", LOADING, tmp_path / "data", f"{provider}/scripted"],
        env=clean_environment(tmp_path, **vendors.environment() | variables),
        cwd=request.config.rootpath,
        capture_output=True,
        text=True,
    )

    before, _, after = done.stdout.partition("warm\n")
    assert (before, done.stderr) == ("aiohttp aside\n", "")
    assert sorted(after.splitlines()) == [f"{name} aside" for name in libraries]


@every_protocol
async def test_a_redirect_is_not_followed(models, vendors, name):
    vendors.script("go", Fail(307, "", {"Location": vendors.url("elsewhere")}))

    with pytest.raises(ModelError) as caught:
        await models.complete(ask(name, "go"))

    assert (caught.value.code, len(vendors.everything())) == ("provider_bad_reply", 1)


@every_protocol
async def test_the_variables_of_the_vendors_sdks_are_ignored(models, vendors, monkeypatch, name):
    for variable in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{variable}", "ambient")
        monkeypatch.setenv(f"ANTHROPIC_{variable}", "ambient")
    for vendor in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(
            f"{vendor}_CUSTOM_HEADERS", "X-Extra: ambient\nAuthorization: Bearer ambient\nanthropic-beta: ambient"
        )
        monkeypatch.setenv(f"{vendor}_BASE_URL", vendors.url("ambient"))
    monkeypatch.setenv("ANTHROPIC_PROFILE", "ambient")
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", vendors.url("ambient"))
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "ambient")

    await models.complete(ask(name, "go"))

    [seen] = vendors.everything()
    assert "ambient" not in str([seen.headers, seen.body])
    assert key_of(name.partition("/")[0]) in str(seen.headers)


@every_protocol
async def test_one_connection_serves_call_after_call(models, vendors, name):
    vendors.script("go", Say("ok"), Fail(500), Say("ok"))

    for _ in range(3):
        await models.complete(ask(name, "go"))

    assert [seen.connection for seen in vendors.requests()] == [1] * 4


async def test_200_streams_are_open_at_once_and_their_connections_are_used_again(models, vendors):
    for wave in ("first", "second"):
        hold, started = threading.Event(), asyncio.Queue()
        vendors.script(wave, lambda seen, hold=hold: Say(seen.prompt, hold=hold))
        calls = asyncio.gather(*(models.complete(ask(None, f"{wave} {n}"), started.put_nowait) for n in range(200)))
        for _ in range(200):
            await started.get()
        hold.set()

        assert [reply.message.text for reply in await calls] == [f"{wave} {n}" for n in range(200)]

    assert len({seen.connection for seen in vendors.requests()}) == 200


@pytest.mark.parametrize("name", [None, "openai/scripted", "anthropic/scripted"])
async def test_calls_cancelled_at_any_moment_leave_no_connection_stuck(models, vendors, name):
    rng = random.Random(1)
    await models.complete(ask(name, "first"))

    for number in range(150):
        task = asyncio.create_task(models.complete(ask(name, "a few more words")))
        for _ in range(rng.choice([1, 2])):
            for _ in range(rng.randrange(30)):
                await asyncio.sleep(0)
            task.cancel()
        await asyncio.wait([task])

        assert task.cancelled() or task.result().message.text == "echo: a few more words"
        assert (await models.complete(ask(name, f"after {number}"))).message.text == f"echo: after {number}"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://vendor.invalid", "http://proxy.invalid:3128"),
        ("https://models.inside.invalid:8443", None),
        ("http://vendor.invalid", None),
        ("https://localhost", None),
        ("https://127.0.0.1", None),
    ],
)
def test_the_usual_proxy_variables_apply_except_to_loopback(url, expected):
    environ = {"HTTPS_PROXY": "proxy.invalid:3128", "no_proxy": ".inside.invalid"}

    assert proxy_for(URL(url), environ) == (expected and URL(expected))
