"""The ways that people get Skerry, each ending in a real model's streamed answer to the curl line that it prints."""

import json
import os
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from chalicelib.automation.hub.source import SHIPPED
from tests.support.environment import clean_environment, download_variables
from tests.support.server import ROOT, eventually, text_of
from tests.support.user_code import OWN_APP, write

CACHE = ROOT / ".cache"
UV = Path(sys.executable).with_name("uv")


@pytest.fixture
def env(tmp_path):
    caches = {"HF_HOME": CACHE / "huggingface", "PIP_CACHE_DIR": CACHE / "pip", "UV_CACHE_DIR": CACHE / "uv"}
    (tmp_path / "home").mkdir()
    return clean_environment(tmp_path / "home", **download_variables(), **{k: str(v) for k, v in caches.items()})


def first_answer(command, folder, env):
    """Starts the server, runs the printed line in a shell, and stops the server as Ctrl-C does."""
    log = Path(env["HOME"]) / "output"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output, start_new_session=True)
    try:
        eventually(lambda: "curl " in log.read_text() or server.poll() is not None, 1200)
        curl = re.search(r"curl .*", log.read_text())
        assert curl, log.read_text()
        stream = subprocess.run(curl[0], shell=True, env=env, capture_output=True, text=True, check=True).stdout
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGINT)
        server.wait(60)
    eventually(lambda: "Stopped." in log.read_text())
    assert "Traceback" not in log.read_text() and stream.endswith("event: terminal\ndata: {}\n\n")
    events = [json.loads(line) for line in re.findall(r'^data: (\{"type".*)', stream, re.MULTILINE)]
    assert events[-1]["type"] == "GENERATION_COMPLETE", stream
    return curl[0], text_of(events)


def test_make_run_in_a_fresh_clone(tmp_path, env):
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    python = Path(sys.base_prefix) / "bin" / "python3"
    curl, answer = first_answer(["make", "run", f"PYTHON={python}"], tmp_path / "clone", env)
    assert "localhost:3847/v1/runs" in curl and "Paris" in answer


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_skerry_serve_installed_outside_the_checkout(tmp_path, env, source):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, env=env, check=True)

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(UV, "build", "--quiet", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
        with zipfile.ZipFile(package) as wheel:
            assert {re.split("[/-]", name)[0] for name in wheel.namelist()} == {"chalicelib", "skerry"}
            assert {file.relative_to(ROOT).as_posix() for file in SHIPPED.iterdir()} <= set(wheel.namelist())
    run(UV, "venv", "--quiet", "--python", sys.executable, "venv")
    run(UV, "pip", "install", "--quiet", "--python", "venv", "--constraint", ROOT / "requirements.lock", package)
    write(tmp_path, OWN_APP)
    env |= {"PYTHONPATH": str(tmp_path), "SKERRY_PLUGINS": "mine.py"}
    assert "Paris" in first_answer([tmp_path / "venv/bin/skerry", "serve", "--port", "0"], tmp_path, env)[1]
