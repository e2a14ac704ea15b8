"""What each backend provides."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from chalicelib.platform.ports import Blobs, Queue
from chalicelib.platform.table import Table


class Stores(NamedTuple):
    table: Table
    blobs: Blobs
    queue: Queue
    receive: Callable[[], Awaitable[list[str]]]
    note: str
