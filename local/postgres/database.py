"""Connections to PostgreSQL, which fail in the ports' terms."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Final
from urllib.parse import urlsplit

import asyncpg

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.format import UnknownFormat

SCHEMA_VERSION: Final = 1
SCHEMA_LOCK: Final = int.from_bytes(b"Skry")
CONNECT_SECONDS: Final = 5
QUERY_SECONDS: Final = 30
SIDE_CONNECTIONS: Final = 2

_OPTIONS: Final[dict[str, Any]] = {
    "timeout": CONNECT_SECONDS,
    "command_timeout": QUERY_SECONDS,
    "server_settings": {"application_name": "skerry"},
}
_SESSION: Final = {
    "default_transaction_isolation": "read committed",  # a write reads again after it has waited for its locks
    "plan_cache_mode": "force_generic_plan",  # every statement goes by an index, whatever its values
    "enable_seqscan": "off",  # or a plan that was made while a table was small would be kept as it grew
    "jit": "off",
}
"""They are set once a connection is open, because PgBouncer refuses one that starts with them."""


class Database:
    """Each event loop has a pool of its own, so that the thread that renews leases never queues behind requests."""

    def __init__(self, url: str, connections: int) -> None:
        self._url = url
        self._connections = connections
        self._home = asyncio.get_running_loop()
        self._pools: dict[asyncio.AbstractEventLoop, asyncpg.Pool] = {}
        self._guard = threading.Lock()
        self._has_schema = False
        self._closed = False

    @property
    def name(self) -> str:
        """The address with no user, password or options."""
        parts = urlsplit(self._url)
        return parts.netloc.rpartition("@")[2] + parts.path

    async def fetch(self, sql: str, *values: object) -> list[asyncpg.Record]:
        with self.failures():
            pool = self._pools.get(asyncio.get_running_loop()) or await self._open_pool()
            return await pool.fetch(sql, *values)

    async def connect(self) -> asyncpg.Connection:
        """Opens a connection outside the pools, which the caller must close."""
        with self.failures():
            connection: asyncpg.Connection = await asyncpg.connect(self._url, **_OPTIONS)
        return connection

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError) as error:
            cause = str(error).partition("\n")[0].rstrip(".") or "it does not answer"  # further lines quote values
            raise StorageUnavailable(f"Cannot use PostgreSQL at {self.name}: {cause}.") from error

    def close(self) -> None:
        with self._guard:
            self._closed, pools, self._pools = True, self._pools, {}
        for loop, pool in pools.items():
            with suppress(RuntimeError):  # its loop has closed, and its sockets go with the pool
                pool.terminate() if loop is self._home else loop.call_soon_threadsafe(pool.terminate)

    async def _open_pool(self) -> asyncpg.Pool:
        loop = asyncio.get_running_loop()
        size = self._connections if loop is self._home else SIDE_CONNECTIONS
        pool = await asyncpg.create_pool(
            self._url, min_size=0, max_size=size, init=self._prepare, reset=_keep_state, **_OPTIONS
        )
        with self._guard:
            if self._closed:
                raise StorageUnavailable("The database is closed.")
            self._pools = {other: kept for other, kept in self._pools.items() if not other.is_closed()}
            return self._pools.setdefault(loop, pool)

    async def _prepare(self, connection: asyncpg.Connection) -> None:
        await connection.execute(";".join(f"SET {name} = '{value}'" for name, value in _SESSION.items()))
        if not self._has_schema:
            await self._require_schema(connection)

    async def _require_schema(self, connection: asyncpg.Connection) -> None:
        async with connection.transaction():
            await connection.execute("SELECT pg_advisory_xact_lock($1)", SCHEMA_LOCK)
            if not await connection.fetchval(
                "SELECT 1 FROM pg_tables WHERE tablename = 'skerry_schema' AND schemaname = current_schema()"
            ):
                await connection.execute(Path(__file__).with_name("schema.sql").read_text(encoding="utf-8"))
            version = await connection.fetchval("SELECT version FROM skerry_schema")
        if version > SCHEMA_VERSION:
            raise UnknownFormat(
                f"The database {self.name} has schema {version}, and this Skerry reads schema {SCHEMA_VERSION}. "
                "Upgrade Skerry to use it. Nothing was changed."
            )
        self._has_schema = True


async def _keep_state(connection: asyncpg.Connection) -> None:
    """No statement leaves anything on its connection, so asyncpg's reset would be a round trip for nothing."""
