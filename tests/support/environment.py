"""The environment that tests give to the processes they start: built from scratch, with no key from the machine."""

import fcntl
import os
import socket
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache"

# What pip and the model hub's client need to reach their servers, and no credential.
DOWNLOAD_VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "PIP_DEFAULT_TIMEOUT",
    "HF_HUB_DISABLE_XET",
    "HF_HUB_DOWNLOAD_TIMEOUT",
    "HF_HUB_ETAG_TIMEOUT",
)


def clean_environment(home, **extra):
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "OTEL_INSTRUMENTATION_A2A_SDK_ENABLED": "false",
        "ORT_DISABLE_TELEMETRY": "1",
        "HF_HUB_OFFLINE": "1",
        **extra,
    }


def download_variables():
    """Add these for a process that may download packages or models."""
    return {"HF_HUB_OFFLINE": "0"} | {name: os.environ[name] for name in DOWNLOAD_VARIABLES if name in os.environ}


def installer_environment(home, **extra):
    """The environment for a process that installs Python packages. All of them share one cache of downloads."""
    return clean_environment(home, **download_variables(), UV_CACHE_DIR=str(CACHE / "uv"), **extra)


@contextmanager
def cached_folder(name):
    """Yields a path that lasts from one run of the tests to the next, to one of pytest's workers at a time."""
    CACHE.mkdir(exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield CACHE / name


def free_port():
    """A port where nothing listens. For a minute it is in TIME_WAIT: a server can ask for it, but none is given it."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]
