"""Telling a caller's URL that its run has ended."""

from chalicelib.platform.batch import Batch
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.records import Run, StoredRun, find_spec
from chalicelib.runs.outbox import Post, stage_post


class Callback(CamelModel):
    type: str
    timestamp: Time
    run: Run


async def stage_callback(batch: Batch, scope: Scope, run: StoredRun) -> None:
    spec = await find_spec(scope.table, run.run_id) if run.has_callback else None
    if spec and (url := spec.callback_url):
        body = Callback(type=f"run.{run.status}", timestamp=run.finished_at or now(), run=run).encode().decode()
        post = Post(
            id=f"msg_{run.run_id}", url=url, body=body, signed=True, run_id=run.run_id, trigger_id=run.trigger_id
        )
        stage_post(batch, scope, post)
