"""Things that went wrong with nobody watching."""

from chalicelib.platform.batch import Batch
from chalicelib.platform.table import until_settled
from chalicelib.resources.base import JsonObject
from chalicelib.resources.repository import Record, Repository
from chalicelib.resources.scope import Scope


class Alert(Record):
    """Its id names its cause, so a cause that comes again updates its alert and adds none."""

    type: str
    message: str
    agent_id: str | None = None
    trigger_id: str | None = None
    run_id: str | None = None
    thread_id: str | None = None
    budget_id: str | None = None
    details: list[JsonObject] | None = None
    count: int = 1


ALERTS = Repository("alert", Alert, "alerts")


async def stage_alert(batch: Batch, scope: Scope, alert: Alert) -> None:
    if old := await ALERTS.find(scope, alert.id):
        kept = {"created_at": old.created_at, "vector_clock": old.vector_clock, "version": old.version}
        alert = alert.model_copy(update=kept | {"count": old.count + 1})
    ALERTS.stage(batch, scope, alert)


async def raise_alert(scope: Scope, alert: Alert) -> None:
    async def attempt() -> None:
        batch = scope.batch()
        await stage_alert(batch, scope, alert)
        await batch.commit()

    await until_settled(attempt)
