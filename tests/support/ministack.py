"""ministack, an AWS emulator that needs no Docker, in a venv of its own: its dependencies are not Skerry's."""

import os
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil
from uv import find_uv_bin

from skerry.infra.libraries import PYTHON
from tests.support.environment import cached_folder, clean_environment, free_port, installer_environment

REQUIREMENTS = ("ministack==1.5.33", "aws-sam-translator==1.115.0")
START_SECONDS = 120


def lambda_python():
    """ministack runs functions on its own interpreter, and the bundle's wheels fit only Lambda's version."""
    command = [find_uv_bin(), "python", "find", "--no-project", "--no-python-downloads", PYTHON]
    found = subprocess.run(command, env=os.environ | {"PYENV_VERSION": PYTHON}, capture_output=True, text=True)
    assert found.returncode == 0, f"These tests need python{PYTHON} on PATH or in pyenv.\n{found.stderr}"
    return Path(found.stdout.strip())


def install_ministack(home):
    """Returns the command that starts it. Installs on first use, and again when the pins change."""
    python = lambda_python()
    with cached_folder("ministack") as venv:
        receipt, wanted = venv / "installed.txt", "\n".join([*REQUIREMENTS, str(python)])
        if not receipt.exists() or receipt.read_text() != wanted:
            uv, env = [find_uv_bin(), "--quiet"], installer_environment(home)
            subprocess.run([*uv, "venv", "--clear", "--python", python, venv], env=env, check=True)
            subprocess.run([*uv, "pip", "install", "--python", venv, *REQUIREMENTS], env=env, check=True)
            receipt.write_text(wanted)
    return [venv / "bin" / "python", "-P", Path(__file__).with_name("ministack_main.py")]


@contextmanager
def running_ministack(home, **variables):
    """Yields the endpoint of an empty ministack on loopback. Its files and its log are kept in `home`."""
    command, port, log = install_ministack(home), free_port(), home / "ministack.log"
    endpoint = f"http://127.0.0.1:{port}"
    environment = clean_environment(
        home,
        AWS_ENDPOINT_URL=endpoint,
        BIND_HOST="127.0.0.1",
        GATEWAY_PORT=str(port),
        SFTP_ENABLED="0",
        IOT_MTLS_ENABLED="0",
        TMPDIR=str(home),
        S3_DATA_DIR=str(home / "s3"),
        DOCKER_HOST=f"unix://{home}/no-docker",  # with a daemon in reach, it removes containers as it starts
        **variables,
    )
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=home, env=environment, stdout=output, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _is_healthy(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield endpoint
    finally:
        _stop_with_children(process)


def kill_functions(home):
    """kill -9 of every function instance of the ministack that this process started in `home`."""
    (emulator,) = (
        child for child in psutil.Process().children() if child.status() != "zombie" and child.cwd() == str(home)
    )
    for instance in emulator.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            instance.kill()


def _is_healthy(port):
    with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection, suppress(OSError):
        connection.request("GET", "/_ministack/health")
        return connection.getresponse().status == 200
    return False


def _stop_with_children(process):
    """Its Lambda functions run as child processes."""
    children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    process.kill()
    process.wait()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()
