"""The other ports, and the bundle of adapters that a process runs on."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from secrets import token_hex
from typing import Protocol

from chalicelib.platform.links import Link, Relay
from chalicelib.platform.secrets import Secrets, Vault
from chalicelib.platform.settings import Settings
from chalicelib.platform.signals import Signals
from chalicelib.platform.table import Table


class Blobs(Protocol):
    """Keys are paths with slashes. A failing store raises `StorageUnavailable`."""

    async def put(self, key: str, data: bytes) -> None:
        """Durable and atomic: a reader sees all of the old bytes or all of the new."""

    async def get(self, key: str) -> bytes | None: ...

    async def delete(self, key: str) -> None:
        """Deleting what is not there is no error."""


class Presigner(Protocol):
    async def put_url(self, key: str, size: int, seconds: int) -> str:
        """Where anyone may PUT exactly `size` bytes as this blob, for so long."""


class Queue(Protocol):
    """Carries wake-ups to the worker. A message may be lost or come twice: the due index is the truth."""

    async def send(self, body: str) -> None: ...


@dataclass(frozen=True)
class Pace:
    """Timings that differ between a process that stays up and Lambda."""

    lease_seconds: float
    delta_seconds: float
    """The length of a beat: see `beat.py`."""
    sync_seconds: float
    poll_seconds: float
    body_bytes: int
    stream_seconds: float = math.inf
    """Lambda never learns that a client has left, so there a stream that its client can resume ends after this."""
    longest_stream_seconds: float = math.inf
    """A stream that cannot be resumed ends with an error after this, before Lambda would cut it."""
    packs_events: bool = True
    """Not on DynamoDB, where deleting an item costs more than keeping it, and a query can see half a transaction."""
    reads_on_the_beat: bool = True
    """Lambda is paid by the time that passes, and has one stream to a process, so there it would save nothing."""
    stays_up: bool = True
    """Whether the process runs between requests, so that it can hold a connection open."""


LOCAL = Pace(lease_seconds=6, delta_seconds=0.075, sync_seconds=300, poll_seconds=0.25, body_bytes=50 * 2**20)
# API Gateway closes a stream that is idle for 5 minutes. Lambda takes 6 MB, and a body arrives in base64.
LAMBDA = Pace(
    lease_seconds=60,
    delta_seconds=0.25,
    sync_seconds=290,
    poll_seconds=0.1,
    body_bytes=4 * 2**20,
    stream_seconds=55,
    longest_stream_seconds=830,
    packs_events=False,
    reads_on_the_beat=False,
    stays_up=False,
)


@dataclass
class Platform:
    settings: Settings
    table: Table
    blobs: Blobs
    queue: Queue
    secrets: Secrets
    pace: Pace = LOCAL
    signals: Signals = field(default_factory=Signals)
    exposed: bool = True
    """Whether the server can be reached from outside its machine."""
    stopping: bool = False
    presigner: Presigner | None = None
    """None where clients cannot reach the blobs, and send uploads to the server itself."""
    process_id: str = field(default_factory=lambda: token_hex(6))
    """New at each start. It names this server in the clocks of a sync."""
    relay: Relay | None = None
    sockets: dict[str, Link] = field(default_factory=dict)
    """This process's connections to chat services, by the id of their adapter."""

    @cached_property
    def vault(self) -> Vault:
        return Vault(self.secrets.encryption_key)
