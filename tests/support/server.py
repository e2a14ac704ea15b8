"""The real server, in a process of its own."""

import json
import os
import re
import secrets
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx2

from tests.support.environment import clean_environment

ROOT = Path(__file__).parents[2]
SKERRY = str(Path(sys.executable).with_name("skerry"))
TOKEN, RELAY_SECRET = "test-token", "test-relay-secret"


def unique(prefix="x"):
    """It has no digit and no vowel, so that nothing which reads text finds a figure or a word in it by chance."""
    return prefix + "".join(secrets.choice("bcdfghjklmnpqrtvwxz") for _ in range(12))


def eventually(look, seconds=60):
    """The first true value that `look` gives."""
    give_up_at = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < give_up_at, f"still {found!r} after {seconds} s"
        time.sleep(0.03)
    return found


def read_events(frames):
    """Yields a run's events, and fails unless the terminal frame ends them."""
    for frame in frames:
        if frame.event == "terminal":
            return
        event = frame.json()
        assert (frame.event, frame.id) == ("message", str(event["seq"]))
        yield event
    raise AssertionError("the stream ended with no terminal frame")


def text_of(events):
    """What a client shows after these events."""
    deltas = []
    for event in events:
        if event["type"] == "STREAMING_CONTENT":
            deltas.append(event)
        elif event["type"] == "STEP_RESTARTED":
            deltas = [delta for delta in deltas if delta["seq"] < event["discardFromSeq"]]
    return "".join(delta["delta"] for delta in deltas)


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


class Client:
    """`api` has the token and paths under /v1; `app` has the relay secret and paths from the root."""

    def connect(self, url, **headers):
        self.url = url
        options = {"timeout": 120, "trust_env": False, "verify": False}
        self.api = httpx2.Client(
            base_url=f"{url}/v1", headers={"Authorization": f"Bearer {TOKEN}", **headers}, **options
        )
        self.app = httpx2.Client(base_url=url, headers={"x-relay-auth": RELAY_SECRET, **headers}, **options)
        return self

    def disconnect(self):
        self.api.close()
        self.app.close()

    def new_profile(self):
        """A client that sees nothing that other tests made."""
        profile = ok(self.app.post("/app/profiles", json={"name": "Test"}), 201)["profile"]
        return Client().connect(self.url, **{"X-Profile-Id": profile["id"]})

    def agent(self, **settings):
        return ok(self.api.post("/agents", json={"id": unique("agent"), "defaultSettings": settings}), 201)["agent"][
            "id"
        ]

    def post_run(self, message, **fields):
        body = {"agentId": "general", **fields, "input": {"message": message, **fields.get("input", {})}}
        return self.api.post("/runs", json=body)

    def submit(self, message, **fields):
        return ok(self.post_run(message, **fields), 202)

    def ask(self, message, **fields):
        return ok(self.post_run(message, mode="sync", **fields))

    def stream(self, message, **fields):
        body = {"agentId": "general", "mode": "stream", "input": {"message": message}, **fields}
        with self.api.sse("/runs", method="POST", content=json.dumps(body), max_event_size=None) as frames:
            return list(read_events(frames))

    def follow(self, run_id, after=0):
        with self.api.sse(f"/runs/{run_id}/events", params={"after": after}, max_event_size=None) as frames:
            yield from read_events(frames)

    def events(self, run_id, after=0):
        return list(self.follow(run_id, after))

    def wait_for_event(self, run_id, kind):
        return next(event for event in self.follow(run_id) if event["type"] == kind)

    def run(self, run_id):
        return ok(self.api.get(f"/runs/{run_id}"))["run"]

    def finished(self, run_id):
        return eventually(lambda: (run := self.run(run_id))["status"] != "running" and run)

    def messages(self, thread_id):
        return ok(self.api.get(f"/threads/{thread_id}/messages"))["messages"]


class Server(Client):
    def __init__(self, folder, env=None, backend="embedded", command=(SKERRY,), data_dir=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data_dir = data_dir or self.folder / "data"
        self.command = [*command, "serve", "--data-dir", str(self.data_dir), "--backend", backend]
        self.port = 0
        defaults = {
            "SKERRY_API_TOKEN": TOKEN,
            "SKERRY_RELAY_SECRET": RELAY_SECRET,
            "SKERRY_READS_PER_MINUTE": "0",
            "SKERRY_WRITES_PER_MINUTE": "0",
            "SKERRY_EMBEDDINGS": "off",
            "SKERRY_LOG_REQUESTS": "false",
        }
        self.env = clean_environment(self.folder, **defaults | (env or {}))

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        """Also starts it again, on the same data and port."""
        with (self.folder / "server.log").open("ab") as log:
            seen = log.tell()
            self.process = subprocess.Popen(
                [*self.command, "--port", str(self.port)],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

        def listening():
            assert self.process.poll() is None, self.log()
            return re.search(rb"listening on http://localhost:(\d+)\n", self.log().encode()[seen:])

        self.port = int(eventually(listening, 120)[1])
        return self.connect(f"http://127.0.0.1:{self.port}")

    def kill(self):
        """kill -9 of the server alone: its children must notice by themselves."""
        self.process.kill()
        self.process.wait()
        self.disconnect()

    def stop(self):
        """Ctrl-C, which a terminal sends to the whole group. Returns the exit code."""
        self.disconnect()
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(30)
            self.process.kill()
        return self.process.wait()

    def log(self):
        return (self.folder / "server.log").read_text(errors="replace")

    def cli(self, *arguments, **options):
        env = self.env | {"SKERRY_URL": self.url, "SKERRY_DATA_DIR": str(self.data_dir)}
        return subprocess.run([SKERRY, *map(str, arguments)], env=env, capture_output=True, text=True, **options)
