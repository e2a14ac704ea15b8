"""A job cancels the children of a run that ended early. That job can be late, so a child also looks for itself."""

from functools import partial

from chalicelib.platform.table import Key, retry_while_storage_is_down
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.journal import Superseded
from chalicelib.runs.engine.records import StoredRun, run_key


class Abandoned(Superseded):
    """A run that this one works for has ended without it."""


def ended_early(run: StoredRun) -> bool:
    return run.status in ("error", "cancelled")


def ended_early_key(run_id: str) -> Key:
    """A mark for a child's ending to be conditional on. The parent's record would do, but it changes too often."""
    return run_key(run_id, "ended-early")


async def is_wanted(scope: Scope, run: StoredRun) -> bool:
    """Patient, because a failed read after an action's intent is stored would make its outcome unknown."""
    seconds = scope.platform.pace.lease_seconds
    while run.parent_run_id and (
        parent := await retry_while_storage_is_down(partial(find_run, scope, run.parent_run_id), seconds)
    ):
        if ended_early(parent):
            return False
        run = parent
    return True


async def require_wanted(scope: Scope, run: StoredRun) -> None:
    if not await is_wanted(scope, run):
        raise Abandoned
