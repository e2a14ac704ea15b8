"""The Dockerfile and the compose file, with no container: they are linted, and their steps are run in a folder."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.environment import clean_environment, free_port, installer_environment
from tests.support.npm import npm_install
from tests.support.server import RELAY_SECRET, ROOT, TOKEN, Client, eventually, ok

SECRETS = {"POSTGRES_PASSWORD": "hush", "SKERRY_ENCRYPTION_KEY": "k" * 64}
SECRETS |= {"SKERRY_API_TOKEN": TOKEN, "SKERRY_RELAY_SECRET": RELAY_SECRET}


@pytest.fixture
def compose(tmp_path):
    """The file as Compose itself checks and reads it."""
    shutil.copy(ROOT / "compose.yaml", tmp_path)
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in SECRETS.items()))
    environment = clean_environment(tmp_path, DOCKER_HOST=f"unix://{tmp_path}/no-docker")
    command = ["docker-compose", "--file", "compose.yaml", "config"]
    return yaml.safe_load(
        subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True).stdout
    )


def test_the_dockerfile_passes_its_linter(tmp_path):
    linter = npm_install("dockerfile-utils@0.16.3") / "node_modules/.bin/dockerfile-utils"
    linted = subprocess.run([linter, "lint", ROOT / "Dockerfile"], env=clean_environment(tmp_path), capture_output=True)
    assert (linted.returncode, linted.stdout) == (0, b"")


def follow_dockerfile(root, port):
    """Runs its steps with `root` for `/` and loopback for every address. Returns the other instructions."""
    text = re.sub(r"(?m)^#.*|\\\n", "", (ROOT / "Dockerfile").read_text())
    text = re.sub(r"/(src|opt/skerry|var/lib/skerry)\b", rf"{root}/\1", text)
    text = text.replace("0.0.0.0", "127.0.0.1").replace("3847", str(port)).replace("-o 10001 -g 10001 ", "")
    environment, others = installer_environment(root), {}
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    for name, rest in re.findall(r"(?m)^([A-Z]+) (.*)", text):
        if name == "WORKDIR":
            (folder := Path(rest)).mkdir(exist_ok=True)
            others[name] = rest
        elif name == "COPY" and not rest.startswith("--from"):
            *sources, target = rest.split()
            for source in sources:
                (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, folder / target)
        elif name == "RUN" and "compileall" not in rest:  # which takes a minute, and whose failure is allowed
            subprocess.run(["sh", "-c", rest], cwd=folder, env=environment, check=True)
        else:
            others[name] = rest
    shutil.rmtree(root / "src")
    return others


def test_its_steps_give_a_healthy_server_that_stops_in_order(compose, postgres, model, tmp_path):
    port = free_port()
    image = follow_dockerfile(tmp_path, port)
    assert image["USER"] == "10001:10001"
    given = compose["services"]["skerry"]["environment"]
    assert given["SKERRY_DATABASE_URL"] == "postgresql://skerry:hush@postgres:5432/skerry"
    environment = clean_environment(tmp_path, **model.environment(), **given, SKERRY_EMBEDDINGS="off")
    environment |= dict(pair.split("=") for pair in image["ENV"].replace("$PATH", environment["PATH"]).split())
    environment["SKERRY_DATABASE_URL"] = postgres.new_database()["SKERRY_DATABASE_URL"]

    def is_healthy():
        check = json.loads(image["HEALTHCHECK"].partition("CMD")[2])
        return subprocess.run(check, env=environment, capture_output=True).returncode == 0

    assert not is_healthy()
    with subprocess.Popen(json.loads(image["CMD"]), env=environment, cwd=image["WORKDIR"]) as server:
        try:
            eventually(lambda: server.poll() is not None or is_healthy(), 180)
            client = Client().connect(f"http://127.0.0.1:{port}")
            assert client.ask("Hello")["content"] == "echo: Hello"
            for kind in ("discord", "slack"):  # each is refused without its extra, and has no trigger to connect for
                socket = {"transport": "socket", "botToken": "b", "appToken": "a", "apiUrl": "http://127.0.0.1:1"}
                ok(client.api.post("/messaging-adapters", json={"id": kind, "type": kind, **socket}), 201)
            client.disconnect()
        finally:
            server.terminate()
    assert server.returncode == 0
