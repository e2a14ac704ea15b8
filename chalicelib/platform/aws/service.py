"""Calls to AWS: off the event loop, on a client made at first use, and failing in the ports' terms."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, Generic, Literal, TypeVar

from chalicelib.platform.errors import StorageUnavailable

if TYPE_CHECKING:
    from botocore.config import Config

Client = TypeVar("Client")
T = TypeVar("T")

ServiceName = Literal["dynamodb", "s3", "secretsmanager", "sesv2", "sqs"]
Connect = Callable[[ServiceName], Any]
"""Makes the boto3 client of a service."""

# boto3's sessions are not safe to share between threads, though the clients that they make are.
_CONNECTING: Final = threading.Lock()


def client_config() -> Config:
    """Returns short timeouts: botocore's own, a minute to answer and up to ten tries, would outlast a lease."""
    from botocore.config import Config

    return Config(
        connect_timeout=3,
        read_timeout=10,
        retries={"mode": "standard", "total_max_attempts": 4},
        max_pool_connections=32,
        tcp_keepalive=True,
    )


def connect_to_aws(name: ServiceName) -> Any:
    """Makes a client with the region and credentials of the environment, as on Lambda."""
    import boto3

    return boto3.client(name, config=client_config())


class Service(Generic[Client]):
    def __init__(self, name: ServiceName, connect: Connect) -> None:
        self._name: ServiceName = name
        self._connect = connect
        self._client: Client | None = None

    async def call(self, work: Callable[[Client], T]) -> T:
        return await asyncio.to_thread(self.call_blocking, work)

    def call_blocking(self, work: Callable[[Client], T]) -> T:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            return work(self._client or self._first_client())
        except (BotoCoreError, ClientError) as error:
            raise StorageUnavailable(f"A call to {self._name} failed: {error}") from error

    def _first_client(self) -> Client:
        with _CONNECTING:
            client: Client = self._client or self._connect(self._name)
            self._client = client
        return client
