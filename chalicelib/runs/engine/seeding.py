"""Threads for clients that keep the conversation themselves and send all of it each time."""

from collections.abc import Sequence

from chalicelib.platform.table import MAX_WRITES, Put
from chalicelib.providers.messages import Message
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, StoredThread
from chalicelib.runs.engine.messages import Entry, message_key


async def seed_thread(scope: Scope, thread: StoredThread, history: Sequence[Message]) -> None:
    """Stores a new thread with this history as its first turn. The thread comes first, so no message is orphaned."""
    await THREADS.create(scope, thread.model_copy(update={"turns": 1}))
    puts = [
        Put(message_key(thread.id, 0, place), Entry(run_id="", message=message).encode())
        for place, message in enumerate(history)
    ]
    for start in range(0, len(puts), MAX_WRITES):
        await scope.table.transact(*puts[start : start + MAX_WRITES])
