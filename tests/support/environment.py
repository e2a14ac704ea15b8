"""The environment that tests give to the processes they start: built from scratch, with no key from the machine."""

import os
import socket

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
        "ORT_DISABLE_TELEMETRY": "1",
        "HF_HUB_OFFLINE": "1",
        **extra,
    }


def download_variables():
    """Add these for a process that may download packages or models."""
    return {"HF_HUB_OFFLINE": "0"} | {name: os.environ[name] for name in DOWNLOAD_VARIABLES if name in os.environ}


def free_port():
    """A port where nothing listens. For a minute it is in TIME_WAIT: a server can ask for it, but none is given it."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]
