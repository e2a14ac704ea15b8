import asyncio
from datetime import timedelta

from chalicelib.automation.scheduler import fire_due
from chalicelib.automation.triggers import change_trigger, create_trigger, delete_trigger, new_trigger
from chalicelib.resources.agents import AGENTS, Agent
from chalicelib.resources.alerts import ALERTS
from chalicelib.resources.budgets import BUDGETS, Budget
from chalicelib.resources.patch import Patch
from chalicelib.resources.triggers import TRIGGERS, TriggerFields
from chalicelib.runs.engine.index import RunQuery, list_runs
from chalicelib.wiring import assemble
from skerry.local.backends import open_backend
from tests.support.manual_queue import drain

DAY, SECOND = timedelta(days=1), timedelta(seconds=1)


def daily(**fields):
    usual = {
        "name": "RunSpec",
        "prompt": "Brief me",
        "modeId": "general",
        "schedule": {"type": "daily", "time": "8:00"},
    }
    return TriggerFields(**usual | fields)


async def runs_of(scope):
    return (await list_runs(scope, RunQuery())).items


async def edit(scope, trigger, **changes):
    return await change_trigger(scope, trigger.id, Patch(TriggerFields, changes), None)


async def test_an_instant_starts_one_run_however_often_its_tick_comes(runtime, scope):
    trigger = await create_trigger(scope, daily())
    await fire_due(runtime, trigger.next_run_at - SECOND)
    assert not await runs_of(scope)
    await asyncio.gather(*(fire_due(runtime, trigger.next_run_at) for _ in range(5)))
    await fire_due(runtime, trigger.next_run_at + 59 * SECOND)
    [run] = await runs_of(scope)
    after = await TRIGGERS.with_last_run(scope, await TRIGGERS.get(scope, trigger.id))
    assert (after.next_run_at, after.last_run_id) == (trigger.next_run_at + DAY, run.run_id)


async def test_two_servers_on_one_store_start_one_run_each_time(runtime, scope, tmp_path):
    triggers = [await create_trigger(scope, daily()) for _ in range(30)]
    async with open_backend("embedded", tmp_path / "platform", runtime.platform.settings) as other:
        due = triggers[-1].next_run_at
        await asyncio.gather(fire_due(runtime, due), fire_due(assemble(other.platform), due))
    assert sorted(run.trigger_id for run in await runs_of(scope)) == [trigger.id for trigger in triggers]


async def test_an_edit_just_before_it_is_due_gives_one_run_with_the_new_prompt(runtime, scope):
    trigger = await create_trigger(scope, daily())
    edited = await edit(scope, trigger, prompt="New", schedule={"type": "daily", "time": "08:00"})
    assert edited.next_run_at == trigger.next_run_at
    await fire_due(runtime, trigger.next_run_at)
    await drain(runtime)
    assert [run.content for run in await runs_of(scope)] == ["echo: New"]


async def test_an_edit_between_the_ticks_read_and_its_write_is_in_the_run(runtime, scope, monkeypatch):
    trigger, transact = await create_trigger(scope, daily()), scope.table.transact

    async def edit_first(*writes):
        monkeypatch.undo()
        await edit(scope, trigger, prompt="New")
        await transact(*writes)

    monkeypatch.setattr(scope.table, "transact", edit_first)
    await fire_due(runtime, trigger.next_run_at)
    await drain(runtime)
    assert [run.content for run in await runs_of(scope)] == ["echo: New"]


async def test_an_instant_that_an_edit_brings_back_does_not_run_again(runtime, scope):
    trigger = await create_trigger(scope, daily())
    await fire_due(runtime, trigger.next_run_at)
    await edit(scope, trigger, enabled=False)
    assert (await edit(scope, trigger, enabled=True)).next_run_at == trigger.next_run_at
    await fire_due(runtime, trigger.next_run_at)
    assert len(await runs_of(scope)) == 1


async def test_after_downtime_a_missed_schedule_fires_once(runtime, scope):
    trigger = await create_trigger(scope, daily())
    for seconds in (1, 61):
        await fire_due(runtime, trigger.next_run_at + 10 * DAY + seconds * SECOND)
    assert len(await runs_of(scope)) == 1
    assert (await TRIGGERS.get(scope, trigger.id)).next_run_at == trigger.next_run_at + 11 * DAY


async def test_disabled_deleted_and_manual_triggers_never_fire(runtime, scope):
    disabled, deleted = await create_trigger(scope, daily()), await create_trigger(scope, daily())
    await create_trigger(scope, daily(schedule={"type": "manual"}))
    assert (await edit(scope, disabled, enabled=False)).next_run_at is None
    await delete_trigger(scope, deleted.id, None)
    await fire_due(runtime, disabled.next_run_at + DAY)
    assert not await runs_of(scope)


async def test_a_trigger_whose_agent_is_gone_raises_an_alert_and_holds_up_no_other(runtime, scope):
    await AGENTS.create(scope, Agent(id="gone"))
    orphan, healthy = await create_trigger(scope, daily(modeId="gone")), await create_trigger(scope, daily())
    await AGENTS.delete(scope, "gone")
    await fire_due(runtime, healthy.next_run_at)
    assert [run.trigger_id for run in await runs_of(scope)] == [healthy.id]
    [alert] = await ALERTS.all(scope)
    assert alert.trigger_id == orphan.id and "no agent with the id 'gone'" in alert.message
    assert (await TRIGGERS.get(scope, orphan.id)).next_run_at == orphan.next_run_at + DAY


async def test_a_tick_costs_the_same_with_ten_thousand_triggers_not_due_as_with_ten(runtime, scope):
    trigger = await create_trigger(scope, daily(schedule={"type": "interval", "minutes": 15}))
    later = new_trigger(scope, daily(schedule={"type": "interval", "minutes": 1440}), "UTC")
    costs = []
    for tick, numbers in enumerate([range(10), range(10, 10_000)]):
        for start in range(0, len(numbers), 40):
            batch = scope.batch()
            for number in numbers[start : start + 40]:
                TRIGGERS.stage(batch, scope, later.model_copy(update={"id": f"t{number}"}))
            await batch.commit()
        scope.table.calls.clear()
        await fire_due(runtime, trigger.next_run_at + timedelta(minutes=15 * tick))
        costs.append(dict(scope.table.calls))
    assert costs[0] == costs[1] and len(await runs_of(scope)) == 2


async def test_past_a_budget_a_schedule_starts_no_run_and_says_why_and_moves_on(runtime, scope):
    trigger = await create_trigger(scope, daily())
    await BUDGETS.create(scope, Budget(id="bud_a", per="agent", period="day", max_tokens=0))

    await fire_due(runtime, trigger.next_run_at)

    assert not await runs_of(scope)
    assert "budget for this day is used up" in (await ALERTS.get(scope, f"failed-{trigger.id}")).message
    assert (await TRIGGERS.get(scope, trigger.id)).next_run_at == trigger.next_run_at + DAY
