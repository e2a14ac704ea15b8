"""What each backend provides."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from chalicelib.platform.ports import Blobs, Queue
from chalicelib.platform.secrets import Secrets
from chalicelib.platform.signals import Signals
from chalicelib.platform.table import Key, WholeTable

INSTALLATION_KEY = Key("store", "installation")
"""Where a backend that has no other place for the secrets keeps them."""


class SecretStore(Protocol):
    """Where an installation's own secrets are kept."""

    async def read(self) -> Secrets | None:
        """None if no server has started on this store."""

    async def create(self, secrets: Secrets) -> None:
        """Stores them, unless another process has stored its own first."""


class Stores(NamedTuple):
    table: WholeTable
    blobs: Blobs
    queue: Queue
    receive: Callable[[], Awaitable[list[str]]]
    note: str
    secrets: SecretStore | None = None
    """None where they are a file in the data folder."""
    signals: Signals | None = None
    """None where a write wakes only the readers in its own process."""
