"""A store that was put back repeats nothing."""

from datetime import timedelta

import pytest

from chalicelib.assistant.cases import DRIFT_JOB
from chalicelib.automation.chat.receiving import NAME_CHANNEL_JOB
from chalicelib.automation.scheduler import fire_due
from chalicelib.automation.triggers import create_trigger
from chalicelib.platform.jobs import Job, sweep
from chalicelib.platform.table import Key, Put
from chalicelib.resources.alerts import ALERTS
from chalicelib.resources.base import now
from chalicelib.resources.scope import Scope
from chalicelib.resources.triggers import TRIGGERS, TriggerFields
from chalicelib.runs.engine.index import RunQuery, get_run, list_runs
from chalicelib.runs.engine.records import RUN_JOB, RunInput, RunSpec
from chalicelib.runs.outbox import POST_JOB, Post, stage_post
from chalicelib.wiring.restoring import skip_repeats
from tests.support.manual_queue import drain
from tests.support.scripted import scripted_runtime
from tests.support.starting import submit

SKIPPED = {RUN_JOB, POST_JOB, NAME_CHANNEL_JOB, DRIFT_JOB}
HARMLESS_TO_REPEAT = {"export-spans"}
CHANGE_ONLY_THE_STORE = {
    "admit-calls",
    "cancel-children",
    "discard-knowledge-files",
    "drop-api-reply",
    "erase-profile",
    "erase-revisions",
    "erase-thread",
    "erase-user",
    "evaluate",
    "expire-upload",
    "index-knowledge",
    "install-triggers",
    "migrate",
    "nobody-came",
    "shadow-preflight",
    "sync-source",
    "tidy-attachment",
    "trim-audit",
    "watch-knowledge",
}
MONTHLY = TriggerFields(
    name="Invoices", prompt="Send them", modeId="general", schedule={"type": "monthly", "dayOfMonth": 1, "time": "8:00"}
)


@pytest.fixture
async def runtime(platform, model):
    async with scripted_runtime(platform, model) as runtime:
        yield runtime


@pytest.fixture
def scope(runtime):
    return Scope(runtime.platform, "default")


def test_every_kind_of_job_is_either_skipped_or_known_to_be_safe(runtime):
    assert set(runtime.jobs) == SKIPPED | HARMLESS_TO_REPEAT | CHANGE_ONLY_THE_STORE


async def test_a_schedule_that_came_due_since_fires_only_at_its_next_time(runtime, scope):
    trigger = await create_trigger(scope, MONTHLY)
    later = trigger.next_run_at + timedelta(days=3)
    [line] = await skip_repeats(runtime, later)
    assert f"'Invoices' was skipped for {trigger.next_run_at:%Y-%m-%d} 08:00" in line
    await fire_due(runtime, later)
    assert not (await list_runs(scope, RunQuery())).items
    await fire_due(runtime, later + timedelta(days=29))
    assert len((await list_runs(scope, RunQuery())).items) == 1


async def test_a_schedule_that_is_still_to_come_is_left(runtime, scope):
    trigger = await create_trigger(scope, MONTHLY)
    assert await skip_repeats(runtime, now()) == []
    assert (await TRIGGERS.get(scope, trigger.id)).next_run_at == trigger.next_run_at


async def test_a_queued_post_is_named_in_an_alert_and_not_sent(runtime, scope, receiver):
    batch = scope.batch()
    stage_post(batch, scope, Post(id="p", url=receiver.url, body="{}", purpose="chat reply"))
    await batch.commit()
    await skip_repeats(runtime, now())
    await drain(runtime)
    assert receiver.requests() == []
    assert "A queued chat reply to 127.0.0.1 was not sent." in (await ALERTS.get(scope, "restore")).message


async def test_cancelling_an_unfinished_run_sends_no_callback(runtime, scope, receiver):
    run = await submit(scope, RunSpec(input=RunInput(message="go"), callback_url=receiver.url))
    report = await skip_repeats(runtime, now())
    await drain(runtime)
    assert (await get_run(scope, run.run_id)).status == "cancelled"
    assert receiver.requests() == []
    assert f"callback to 127.0.0.1 for {run.run_id} was not sent" in report[-1]


async def test_a_held_message_is_dropped(runtime, scope):
    await scope.table.transact(Put(held := Key(scope.partition("held-messages"), "held_1"), b"{}"))
    assert "started no run: 1" in (await skip_repeats(runtime, now()))[0]
    assert await scope.table.get(held) is None


async def test_an_overdue_nightly_replay_waits_for_the_next_night(runtime, scope):
    await scope.table.transact(Job(kind=DRIFT_JOB, subject=scope.subject("shop#job_1"), due_at=1).put())
    assert "'shop' waits" in (await skip_repeats(runtime, now()))[0]
    await sweep(runtime.platform, now().timestamp())
    assert runtime.platform.queue.bodies == []
