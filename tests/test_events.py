"""Every file in events/ is a test. docs/events.md describes them."""

import hmac
import json
import time
from contextlib import aclosing
from dataclasses import replace
from functools import reduce
from pathlib import Path

import pytest
import yaml

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.settings import Settings
from chalicelib.platform.table import Put
from chalicelib.runs.engine.journal import Journal
from chalicelib.runs.engine.records import run_key
from chalicelib.runs.engine.worker import _claim
from chalicelib.wiring import assemble
from skerry.app import app
from skerry.local.invoke import filled, invoke
from skerry.local.replay import replay_file
from tests.support.manual_queue import ManualQueue, drain
from tests.support.receiver import Receiver, Reply
from tests.support.vendors import ModelServer, Say

EVENTS = Path(__file__).parents[1] / "events"
FILES = sorted(EVENTS.rglob("*.json"))
RECORDINGS = [path for path in FILES if "format" in json.loads(path.read_bytes())]
KEYS = {"about", "model", "given", "status", "reply", "error", "modelCalls", "modelSaw", "posted", "then"}


def part_of(actual, expected):
    """`actual` without the keys that `expected` does not mention."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: part_of(actual.get(key), inner) for key, inner in expected.items()}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return [part_of(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


class Scene:
    def __init__(self, runtime):
        self.runtime = runtime
        self.values = {"apiToken": runtime.platform.secrets.api_token.get_secret_value()}

    async def play(self, steps):
        for written in steps:
            step = filled(written, self.values)
            await (self.claim(step) if "claimed" in step else self.request(step))

    async def claim(self, step):
        """Leaves a run as a worker does that has claimed it and done nothing more."""
        journal = await Journal.open(self.runtime.platform, step["claimed"])
        until = repr(time.time() + step["leaseSecondsLeft"]).encode()
        await _claim(self.runtime, journal, None)
        await self.runtime.platform.table.transact(Put(run_key(step["claimed"], "lease"), until))

    async def request(self, step):
        method, path = step["request"].split()
        headers = {"Host": "localhost", "Authorization": f"Bearer {self.values['apiToken']}"}
        event = {"httpMethod": method, "path": path, "headers": headers, "body": json.dumps(step.get("body", {}))}
        reply = await invoke(app, event)
        assert "status" in step or reply["statusCode"] < 300, reply
        self.check(reply, step)
        for name, where in step.get("keep", {}).items():
            self.values[name] = reduce(dict.get, where.split("."), json.loads(reply["body"]))

    def check(self, reply, expected):
        if "status" in expected:
            assert reply["statusCode"] == expected["status"], reply
        if "reply" in expected:
            wanted = filled(expected["reply"], self.values)
            assert part_of(json.loads(reply["body"]), wanted) == wanted

    def event(self, written):
        """`{{hmacOfBody}}` is the body's signature under the value kept as `secret`."""
        event = filled(written, self.values)
        if "secret" in self.values:
            signature = hmac.new(self.values["secret"].encode(), event.get("body", "").encode(), "sha256")
            return filled(event, {"hmacOfBody": signature.hexdigest()})
        return event


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
async def test_recording(path):
    await replay_file(path.read_bytes())


@pytest.mark.parametrize("path", [path for path in FILES if path not in RECORDINGS], ids=lambda path: path.stem)
async def test_event(path, platform, monkeypatch):
    written = json.loads(path.read_bytes())
    expected = yaml.safe_load(path.with_suffix(".expect.yaml").read_bytes())
    assert expected.keys() <= KEYS and expected.keys() & {"status", "error", "then"}

    with ModelServer() as model, Receiver() as receiver:
        receiver.script("/chat.postMessage", Reply(json={"ok": True}))
        model.script("", *map(Say, expected.get("model", ())))
        settings = Settings(model="openai-compatible/scripted", embeddings="off", environ=model.environment())
        runtime = assemble(replace(platform, settings=settings, queue=ManualQueue()))
        monkeypatch.setitem(vars(app), "runtime", runtime)
        async with aclosing(runtime.models), runtime.on_close:
            scene = Scene(runtime)
            scene.values["receiverUrl"] = receiver.url
            await scene.play(expected.get("given", ()))
            runtime.platform.queue.bodies.clear()
            if "error" in expected:
                with pytest.raises(SkerryError, match=expected["error"]):
                    await invoke(app, scene.event(written))
            else:
                scene.check(await invoke(app, scene.event(written)), expected)
            await drain(runtime)
            await scene.play(expected.get("then", ()))
        if "modelCalls" in expected:
            assert len(model.requests("")) == expected["modelCalls"]
        if "modelSaw" in expected:
            assert model.requests(expected["modelSaw"])
        if "posted" in expected:
            assert receiver.requests(expected["posted"])
