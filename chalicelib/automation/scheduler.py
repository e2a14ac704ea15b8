"""The tick's duty: fire the schedules that are due."""

import asyncio
from datetime import datetime, timedelta
from functools import partial

from chalicelib.automation.firing import CANNOT_START, firing, idempotency_for, misfire, trigger_scope
from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import Damaged
from chalicelib.platform.table import until_settled
from chalicelib.resources.alerts import Alert, raise_alert, stage_alert
from chalicelib.resources.profiles import profile_zone
from chalicelib.resources.schedule_times import next_time
from chalicelib.resources.scope import Scope
from chalicelib.resources.triggers import DUE, TRIGGERS, StoredTrigger, due_position
from chalicelib.runs.engine.start import require_budget_for, stage_run
from chalicelib.runs.runtime import Runtime

AT_ONCE = 25


async def fire_due(runtime: Runtime, now: datetime) -> None:
    """A trigger that fails holds up no other, and stays due for the next tick."""
    platform, before = runtime.platform, due_position(now + timedelta(seconds=1))
    after: str | None = None
    failures: list[Exception] = []
    while rows := await platform.table.query(DUE, after=after, before=before, limit=AT_ONCE):
        attempts = (partial(_fire, *Scope.of_subject(platform, row.value.decode()), now) for row in rows)
        results = await asyncio.gather(*map(until_settled, attempts), return_exceptions=True)
        failures += (result for result in results if isinstance(result, Exception))
        after = rows[-1].key.sort
    if failures:
        raise ExceptionGroup("Some schedules did not fire.", failures)


async def _fire(scope: Scope, trigger_id: str, now: datetime) -> None:
    """Starts the run and moves the trigger on in one transaction. The next time is after now, so misses fire once."""
    try:
        trigger = await TRIGGERS.find(scope, trigger_id)
    except Damaged as error:
        alert = Alert(id=f"failed-{trigger_id}", type="trigger_failed", message=str(error), trigger_id=trigger_id)
        await raise_alert(scope, alert)
        return
    if not (trigger and trigger.schedule and trigger.next_run_at and trigger.next_run_at <= now):
        return
    scope = trigger_scope(scope, trigger_id)
    batch, idempotency = scope.batch(), idempotency_for(trigger_id, due_position(trigger.next_run_at))
    try:
        # An edit on a server whose clock is behind can bring an instant back.
        if not await idempotency.earlier_run(scope):
            submission = await firing(scope, trigger, {})
            await require_budget_for(scope, submission)
            stage_run(batch, scope, submission, idempotency)
    except (*CANNOT_START, Damaged) as error:
        await stage_alert(batch, scope, misfire(trigger, error))
    await _stage_next_time(batch, scope, trigger, now)
    await batch.commit()


async def _stage_next_time(batch: Batch, scope: Scope, trigger: StoredTrigger, now: datetime) -> None:
    zone = await profile_zone(scope)
    following = next_time(trigger.schedule, zone, now, trigger.next_run_at) if trigger.schedule else None
    TRIGGERS.stage(batch, scope, trigger.model_copy(update={"next_run_at": following, "zone": zone}))


async def skip_due(scope: Scope, now: datetime) -> list[StoredTrigger]:
    """Moves the profile's due schedules on without firing them, and gives them as they were."""
    due = [trigger for trigger in await TRIGGERS.all(scope) if trigger.next_run_at and trigger.next_run_at <= now]
    for trigger in due:
        batch = scope.batch()
        await _stage_next_time(batch, scope, trigger, now)
        await batch.commit()
    return due
