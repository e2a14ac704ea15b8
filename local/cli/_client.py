"""How commands reach a running server."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from chalicelib.platform.errors import SkerryError

from ._options import Backend, read_environment

if TYPE_CHECKING:
    import httpx2


def api_token(data_dir: Path) -> str:
    """The variable is taken at its word, since it may be for a server elsewhere."""
    token = read_environment().api_token
    if token:
        return token.get_secret_value()
    return stored_token("postgres" if os.environ.get("SKERRY_BACKEND") == "postgres" else "embedded", data_dir)


def stored_token(backend: Backend, data_dir: Path) -> str:
    """The token that a server on this data takes, given this shell's variables."""
    from ..backends import read_token

    if token := asyncio.run(read_token(backend, data_dir, read_environment())):
        return token.get_secret_value()
    if backend == "postgres":
        raise SkerryError("There is no token in the database. Start `skerry serve`, or set SKERRY_API_TOKEN.")
    raise SkerryError(f"There is no token in {data_dir}. Start `skerry serve`, or set SKERRY_API_TOKEN or --data-dir.")


@contextmanager
def connect(url: str, data_dir: Path, token: str | None = None) -> Iterator["httpx2.Client"]:
    """A client for the routes under /v1. An error reply, or no reply, becomes a `SkerryError`."""
    import httpx2

    from ..api_client import ApiClient

    try:
        with ApiClient(
            base_url=f"{url.rstrip('/').removesuffix('/v1')}/v1",
            headers={"Authorization": f"Bearer {api_token(data_dir) if token is None else token}"},
            timeout=httpx2.Timeout(60, connect=5),
        ) as client:
            yield client
    except (httpx2.TransportError, httpx2.InvalidURL) as error:
        raise SkerryError(f"No server answers at {url} ({error}). Start `skerry serve`, or give --url.") from None
