"""The `skerry` command for fuzzing: whatever address or command is saved, it reaches only the test's model server."""

import asyncio
import os
import sys
from urllib.parse import urlsplit

import uvloop

from chalicelib.platform.errors import Unavailable
from skerry.local import child_processes
from skerry.local.cli import main

MODEL = urlsplit(os.environ["SKERRY_OPENAI_COMPATIBLE_BASE_URL"])


def guard(event, arguments):
    if event == "socket.connect" and arguments[1] != (MODEL.hostname, MODEL.port):
        raise ConnectionRefusedError("confined")
    if event == "socket.getaddrinfo" and arguments[0] not in (MODEL.hostname, MODEL.hostname.encode()):
        raise OSError("confined")


def launch_nothing(*arguments, **options):
    raise Unavailable("No command runs under fuzzing.")


sys.addaudithook(guard)
uvloop.run = asyncio.run  # libuv's connections raise no audit event
child_processes.launch = launch_nothing
main()
