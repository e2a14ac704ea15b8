"""Starting a trigger's run, once for each cause."""

from collections.abc import Mapping

from chalicelib.automation.prompts import fill_prompt
from chalicelib.automation.workflow import workflow_spec
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Invalid, NotFound, RateLimited, SkerryError, TooLarge
from chalicelib.platform.table import Check, Put, Write
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.alerts import Alert, stage_alert
from chalicelib.resources.meters import BudgetExhausted
from chalicelib.resources.principal import Principal
from chalicelib.resources.scope import Scope
from chalicelib.resources.triggers import TRIGGERS, LastRun, StoredTrigger, last_run_key
from chalicelib.runs.engine.records import RunInput, RunSpec, StoredRun
from chalicelib.runs.engine.start import Idempotency, Submission, new_thread, start_run

CANNOT_START = (BudgetExhausted, Invalid, NotFound, RateLimited, TooLarge)
"""Failures of the trigger or its input, which the same attempt would meet again."""


def trigger_scope(scope: Scope, trigger_id: str) -> Scope:
    """A trigger's run acts for the trigger, whoever or whatever set it off."""
    return scope.acting_as(Principal(kind="trigger", id=trigger_id))


def idempotency_for(trigger_id: str, *causes: str) -> Idempotency:
    return Idempotency([f"trigger\n{trigger_id}\n{cause}" for cause in causes])


async def _spec_for(scope: Scope, trigger: StoredTrigger, values: Mapping[str, str]) -> RunSpec:
    fields = {"trigger_id": trigger.id, "approved_tools": trigger.approved_tools, "callback_url": trigger.callback_url}
    if trigger.graph:
        return workflow_spec(trigger.graph, values, **fields)
    given = RunInput(message=fill_prompt(trigger.prompt or "", values))
    return RunSpec.for_agent(await AGENTS.get(scope, str(trigger.mode_id)), given, **fields)


async def firing(scope: Scope, trigger: StoredTrigger, values: Mapping[str, str]) -> Submission:
    """The trigger's run on a new thread. It is not accepted if the trigger has changed since it was read."""

    def writes(run: StoredRun) -> list[Write]:
        last_run = LastRun(last_run_at=run.created_at, last_run_id=run.run_id)
        return [
            Check(TRIGGERS.key(scope, trigger.id), trigger.version),
            Put(last_run_key(scope, trigger.id), last_run.encode()),
        ]

    spec = await _spec_for(scope, trigger, values)
    return Submission(spec, new_thread(scope, spec).model_copy(update={"title": trigger.name}), writes)


async def fire(scope: Scope, trigger_id: str, values: Mapping[str, str], *causes: str) -> StoredRun:
    """A cause that has come before gives its first run again."""
    scope = trigger_scope(scope, trigger_id)

    async def prepare() -> Submission:
        return await firing(scope, await TRIGGERS.get(scope, trigger_id), values)

    return await start_run(scope, prepare, idempotency_for(trigger_id, *causes))


def misfire(trigger: StoredTrigger, error: SkerryError) -> Alert:
    return _alert(trigger.id, f"The trigger {trigger.name!r} could not start its run: {error}", trigger.mode_id)


async def alert_on_failure(batch: Batch, scope: Scope, run: StoredRun) -> None:
    if run.trigger_id and run.status == "error" and not run.parent_run_id:
        trigger = await TRIGGERS.find(scope, run.trigger_id)
        message = f"A run of the trigger {trigger.name if trigger else run.trigger_id!r} failed: {run.error}"
        await stage_alert(batch, scope, _alert(run.trigger_id, message, run.agent_id, run.run_id))


def _alert(trigger_id: str, message: str, agent_id: str | None, run_id: str | None = None) -> Alert:
    cause = f"failed-{trigger_id}"
    return Alert(
        id=cause, type="trigger_failed", message=message, trigger_id=trigger_id, agent_id=agent_id, run_id=run_id
    )
