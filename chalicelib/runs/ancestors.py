"""A job cancels the children of a run that ended early. That job can be late, so a child also looks for itself."""

from chalicelib.platform.table import Key
from chalicelib.resources.scope import Scope
from chalicelib.runs.index import find_run
from chalicelib.runs.journal import Superseded
from chalicelib.runs.records import StoredRun, run_key


class Abandoned(Superseded):
    """A run that this one works for has ended without it."""


def ended_early(run: StoredRun) -> bool:
    return run.status in ("error", "cancelled")


def ended_early_key(run_id: str) -> Key:
    """A mark for a child's ending to be conditional on. The parent's record would do, but it changes too often."""
    return run_key(run_id, "ended-early")


async def require_wanted(scope: Scope, run: StoredRun) -> None:
    while run.parent_run_id and (parent := await find_run(scope, run.parent_run_id)):
        if ended_early(parent):
            raise Abandoned
        run = parent
