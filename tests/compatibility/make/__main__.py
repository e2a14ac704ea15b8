"""Writes a release's fixtures: `python -m tests.compatibility.make tests/compatibility/release-VERSION`.

Run it once, in the checkout that is released, and never again for that release: the files stand for what users have.
"""

import json
import shutil
import sqlite3
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path

from tests.compatibility import interface
from tests.compatibility.make import recordings, unfinished
from tests.support.receiver import Receiver
from tests.support.server import ROOT, Server, ok
from tests.support.vendors import ModelServer

PLUGINS = {"SKERRY_PLUGINS": "tests.compatibility.plugin,tests.compatibility.make.freezer", "PYTHONPATH": str(ROOT)}
LONG_AGO = (sys.executable, "-m", "tests.stored.long_ago")


def compact(value, levels):
    """JSON with a line for each entry of the first few levels, so that it is both short and easy to compare."""
    if not (levels and value and isinstance(value, dict | list)):
        return json.dumps(value, separators=(",", ":"))
    if isinstance(value, list):
        return "[\n" + ",\n".join(compact(item, levels - 1) for item in value) + "\n]"
    return "{\n" + ",\n".join(f"{json.dumps(key)}:{compact(item, levels - 1)}" for key, item in value.items()) + "\n}"


def write(path, value, levels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(compact(value, levels) + "\n")


def main(target):
    write(target / "commands.json", interface.commands(), 1)
    write(target / "variables.json", interface.variables(), 1)
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model, Receiver() as api:
        environment = model.environment() | PLUGINS
        with Server(Path(folder, "recordings"), environment) as server:
            write(target / "openapi.json", interface.openapi(server), 2)
            for name, run in recordings.runs(server, model, api):
                server.finished(run["runId"])
                recording = json.dumps(ok(server.api.get(f"/runs/{run['runId']}/recording")))
                recording = recording.replace(api.url, "http://stored.invalid")  # later, that port is someone else's
                write(target / "recordings" / f"{name}.json", json.loads(recording), 2)

        never = threading.Event()
        with Server(Path(folder, "unfinished"), environment, command=LONG_AGO) as server:
            write(target / "unfinished" / "runs.json", unfinished.leave(server, model, never), 2)
            server.kill()
        never.set()
        with closing(sqlite3.connect(server.data_dir / "skerry.db")) as database:
            database.execute("VACUUM")
        shutil.copytree(server.data_dir, target / "unfinished" / "data")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
