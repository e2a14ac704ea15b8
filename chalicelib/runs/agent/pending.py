"""What a run is waiting to hear from outside: approvals, and the results of its client's tools."""

from chalicelib.platform.table import Table
from chalicelib.runs.agent.approvals import APPROVAL
from chalicelib.runs.agent.client_tools import CLIENT_CALL
from chalicelib.runs.engine.records import PendingApproval, StoredRun


async def still_pending(table: Table, run: StoredRun) -> StoredRun:
    """The run without the requests that are answered. Only its worker may take them off the record, a moment later."""
    if not (run.pending_approvals or run.pending_client_calls):
        return run
    approvals = [each for each in run.pending_approvals or () if not await _is_decided(table, run, each)]
    calls = [
        each
        for each in run.pending_client_calls or ()
        if not await CLIENT_CALL.find_answer(table, run.run_id, each.tool_call_id)
    ]
    phase = APPROVAL.phase if approvals else CLIENT_CALL.phase if calls else "working"
    left = {"pending_approvals": approvals or None, "pending_client_calls": calls or None, "phase": phase}
    return run.model_copy(update=left)


async def _is_decided(table: Table, run: StoredRun, pending: PendingApproval) -> bool:
    call_id = pending.tool_call_id.partition(":")[2] if pending.child_run_id else pending.tool_call_id
    return await APPROVAL.find_answer(table, pending.child_run_id or run.run_id, call_id) is not None


async def awaits_client(table: Table, run: StoredRun) -> bool:
    """Whether the run has gone as far as it can without a result from its caller."""
    return run.parked is not None and (await still_pending(table, run)).pending_client_calls is not None
