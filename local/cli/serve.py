"""`skerry serve` and `skerry token`."""

import asyncio
import gc
import logging
import os
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from chalicelib.platform.errors import Invalid

from ._client import stored_token
from ._options import DEFAULT_DATA_DIR, DEFAULT_PORT, Backend, DataDir, read_environment

ALLOCATIONS_BETWEEN_COLLECTIONS = 5000
"""With Python's own 700, the collector keeps walking runs that are under way, and takes a tenth of the CPU."""
OPEN_FILES = 10_240
"""The most that macOS grants."""


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = DEFAULT_PORT,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    data_dir: DataDir = DEFAULT_DATA_DIR,
    backend: Backend = "embedded",
    new_secrets: Annotated[
        bool, typer.Option("--new-secrets", help="Make secrets.json again if it is lost. Saved keys are lost with it.")
    ] = False,
    relay: Annotated[
        str | None, typer.Option(metavar="USER@HOST", help="Be reachable through this server of yours, over SSH.")
    ] = None,
    relay_port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help=f"The port on that server's loopback; {DEFAULT_PORT} if unset."),
    ] = None,
    relay_ssh_config: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="What ssh reads in place of its usual config."),
    ] = None,
) -> None:
    """Run the server on this machine."""
    if relay is None and (relay_port or relay_ssh_config):
        raise Invalid("--relay-port and --relay-ssh-config need --relay USER@HOST.")
    if new_secrets and backend == "postgres":
        raise Invalid("--new-secrets is for a data folder. With the backend postgres, the secrets are in the database.")
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    gc.disable()  # until start-up is over, which makes little garbage
    tunnel = None
    if relay is not None:
        from ..relay import Tunnel

        tunnel = Tunnel(relay, relay_port or DEFAULT_PORT, relay_ssh_config, os.environ)
    from .. import emulator
    from ..integrity import warn_if_blobs_are_gone
    from ..secrets import load_secrets

    if sys.platform == "win32":
        run = asyncio.run
    else:
        from uvloop import run

        allow_many_connections()
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    if backend != "postgres" and os.environ.get("SKERRY_DATABASE_URL"):  # no error: `skerry migrate` needs it set
        logging.warning("SKERRY_DATABASE_URL is not used. To keep data there, give --backend postgres.")
    if new_secrets:
        load_secrets(data_dir)
    if backend == "embedded":
        threading.Thread(target=warn_if_blobs_are_gone, args=[data_dir], daemon=True).start()
    run(emulator.serve(host, port, backend, data_dir, read_environment(), tunnel))


def allow_many_connections() -> None:
    """A shell may allow as few as 256 open files, and each stream from a model takes two."""
    import resource

    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if most == resource.RLIM_INFINITY else min(OPEN_FILES, most)
    if 0 <= allowed < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def token(data_dir: DataDir = DEFAULT_DATA_DIR, backend: Backend = "embedded") -> None:
    """Print the API token."""
    print(stored_token(backend, data_dir))


def register(cli: typer.Typer) -> None:
    cli.command()(serve)
    cli.command()(token)
