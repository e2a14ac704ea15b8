"""The `skerry` command, unable to look up or reach any host but this one."""

import asyncio
import sys

import uvloop

from skerry.local.cli import main


def guard(event, arguments):
    address = {"socket.connect": arguments[-1:], "socket.getaddrinfo": [arguments]}.get(event)
    if address and address[0][0] not in ("127.0.0.1", b"127.0.0.1"):
        raise OSError("Only loopback may be reached.")


sys.addaudithook(guard)
uvloop.run = asyncio.run  # libuv's connections raise no audit event
main()
