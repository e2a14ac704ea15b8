"""What someone thought of a run's answer. It is part of the run's record, so it is exported and erased with the run."""

from contextlib import suppress

from chalicelib.platform.errors import Conflict
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.index import get_run, stage_status
from chalicelib.runs.engine.journal import Journal, Superseded
from chalicelib.runs.engine.records import Feedback, StoredRun


async def rate_run(scope: Scope, run_id: str, feedback: Feedback) -> StoredRun:
    """Replaces any earlier feedback. An unfinished run takes none, as that would supersede its worker."""
    while (await get_run(scope, run_id)).status != "running":
        if journal := await Journal.open(scope.platform, run_id):
            run = journal.run
            run.feedback, run.rated_by_visitor = feedback, scope.principal.kind == "visitor" or None
            stage_status(journal.staged, journal.scope, run)
            with suppress(Superseded):
                await journal.commit()
                return run
    raise Conflict("The run has not ended, so there is no answer to rate yet.", code="run_not_finished")
