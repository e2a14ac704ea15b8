"""A run as clients see it: its record, and what is worked out when it is read."""

from collections.abc import Sequence

from chalicelib.platform.table import Table
from chalicelib.runs.agent.pending import still_pending
from chalicelib.runs.engine.cuts import Cut, is_cut
from chalicelib.runs.engine.messages import message_key
from chalicelib.runs.engine.records import StoredRun, with_input


async def shown_run(table: Table, run: StoredRun, *, cuts: Sequence[Cut], whole: bool) -> StoredRun:
    """`cuts` are those of the run's thread. `whole` gives all of its message, and not only the start."""
    run = await still_pending(table, await with_input(table, run, whole=whole))
    found = {
        "replaced": is_cut(cuts, message_key(run.thread_id, run.turn, 0)),
        "queued_at_provider": run.phase == "queued" and run.parked is not None,
    }
    return run.model_copy(update={name: True for name, holds in found.items() if holds})
