"""Tells an assistant's owner what its visitors meet: a model that fails, or a budget that is used up."""

from chalicelib.platform.batch import Batch
from chalicelib.resources.alerts import Alert, stage_alert
from chalicelib.resources.meters import BudgetExhausted
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.records import StoredRun, find_spec


async def alert_if_visitor_was_failed(batch: Batch, scope: Scope, run: StoredRun) -> None:
    """The alert outlives the visitor, so it leaves out a model's error, which could quote them."""
    if not (code := run.error_code or run.router_error_code):
        return
    spec = await find_spec(scope.table, run.run_id)
    if not (spec and spec.agent and spec.principal.visitor_id):
        return
    name, kind = spec.agent.name, "assistant_failed"
    if code == BudgetExhausted.code:
        kind = "assistant_out_of_budget"
        message = f"{name} gives visitors only stored answers, because its dailyTokenBudget or a budget is used up."
    elif run.error_code:
        message = f"{name} could not answer a visitor ({code}). The run has the whole error."
    else:
        message = f"The model that routes for {name} failed ({code}), so a visitor's message was routed without it."
    alert = Alert(id=f"{kind}:{run.agent_id}", type=kind, message=message, agent_id=run.agent_id, run_id=run.run_id)
    await stage_alert(batch, scope, alert)
