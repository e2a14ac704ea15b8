"""Nobody watches a trigger's run, so its requests for approval are alerts. The run at the top speaks for its family."""

from chalicelib.platform.batch import Batch
from chalicelib.platform.table import ANY, Delete, Key
from chalicelib.resources.alerts import ALERTS, Alert, stage_alert
from chalicelib.resources.scope import Scope
from chalicelib.resources.triggers import TRIGGERS
from chalicelib.runs.engine.records import PendingApproval, StoredRun

TOOLS_NAMED = 10


def _waiting_key(scope: Scope, run: StoredRun) -> Key:
    return ALERTS.key(scope, f"waiting-{run.run_id}")


def stage_waiting(batch: Batch, scope: Scope, run: StoredRun, title: str) -> None:
    """Makes the run's alert agree with its requests. No write is conditional, so a dismissal cannot fail the run's."""
    key, requests = _waiting_key(scope, run), run.pending_approvals
    if not requests:
        batch.add(Delete(key))
        return
    tools = ", ".join(sorted({request.name for request in requests})[:TOOLS_NAMED])
    expiry = min(request.expires_at for request in requests)
    message = f"A trigger's run, {title!r}, waits for approval to use {tools}, until {expiry:%Y-%m-%d %H:%M} UTC."
    about = {"trigger_id": run.trigger_id, "agent_id": run.agent_id, "run_id": run.run_id}
    ALERTS.stage(batch, scope, Alert(id=key.sort, type="approval_waiting", message=message, version=ANY, **about))


async def clear_waiting(batch: Batch, scope: Scope, run: StoredRun) -> None:
    """A run that ends takes its alert along, even one that this very transaction would have written."""
    if run.trigger_id and not run.parent_run_id:
        batch.add(Delete(_waiting_key(scope, run)))


async def stage_expired(batch: Batch, scope: Scope, top: StoredRun, request: PendingApproval) -> None:
    if not top.trigger_id:
        return
    trigger = await TRIGGERS.find(scope, top.trigger_id)
    message = (
        f"A run of the trigger {trigger.name if trigger else top.trigger_id!r} did not use {request.name}, because its "
        "request for approval expired. Add the tool to the trigger's approved tools if it may run without asking."
    )
    about = {"trigger_id": top.trigger_id, "agent_id": top.agent_id, "run_id": top.run_id}
    await stage_alert(
        batch, scope, Alert(id=f"expired-{top.trigger_id}", type="approval_expired", message=message, **about)
    )
