"""Installing more triggers than one transaction holds. Once the first commits, all arrive, even after a crash."""

import time

from chalicelib.platform.batch import Batch
from chalicelib.platform.table import Delete, Key, Put, until_settled
from chalicelib.resources.base import CamelModel, new_id
from chalicelib.resources.scope import Scope
from chalicelib.resources.triggers import TRIGGERS, StoredTrigger
from chalicelib.runs.runtime import Delivery, Runtime

BACKLOG_JOB = "install-triggers"
AT_ONCE = 40
"""A disabled trigger takes at most two writes."""


class Backlog(CamelModel):
    triggers: list[StoredTrigger]


def _key(scope: Scope, backlog_id: str, name: str) -> Key:
    return Key(scope.partition(f"trigger-backlog#{backlog_id}"), name)


def stage_triggers(batch: Batch, scope: Scope, triggers: list[StoredTrigger]) -> str | None:
    """Gives the id of the backlog, if they do not all fit."""
    for trigger in triggers[:AT_ONCE]:
        TRIGGERS.stage(batch, scope, trigger)
    if not (rest := triggers[AT_ONCE:]):
        return None
    backlog_id = new_id("backlog")
    batch.add(
        Put(_key(scope, backlog_id, "triggers"), Backlog(triggers=rest).encode()),
        Put(_key(scope, backlog_id, "installed"), b"0"),
    )
    batch.schedule(BACKLOG_JOB, scope.subject(backlog_id), time.time() + scope.platform.pace.lease_seconds)
    return backlog_id


async def install_backlog(scope: Scope, backlog_id: str) -> None:
    """The count moves in the transaction that installs, so the request and the job may both be here."""
    if (stored := await scope.table.get(_key(scope, backlog_id, "triggers"))) is None:
        return
    triggers = Backlog.model_validate_json(stored.value).triggers

    async def install_more() -> bool:
        if (installed := await scope.table.get(_key(scope, backlog_id, "installed"))) is None:
            return False
        batch, start = scope.batch(), int(installed.value)
        for trigger in triggers[start : (end := start + AT_ONCE)]:
            TRIGGERS.stage(batch, scope, trigger)
        if end < len(triggers):
            batch.add(Put(installed.key, b"%d" % end, installed.version))
        else:
            batch.add(Delete(installed.key, installed.version), Delete(stored.key, stored.version))
        await batch.commit()
        return True

    while await until_settled(install_more):
        pass


async def resume_backlog(runtime: Runtime, delivery: Delivery) -> None:
    await install_backlog(*Scope.of_subject(runtime.platform, delivery.job.subject))
