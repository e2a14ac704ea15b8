"""Locks inside one process. They only spare its writers from racing each other: conditional writes keep them right."""

import asyncio
from collections.abc import Hashable
from weakref import WeakValueDictionary

_locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()


def lock_for(*name: Hashable) -> asyncio.Lock:
    return _locks.setdefault((asyncio.get_running_loop(), name), asyncio.Lock())
