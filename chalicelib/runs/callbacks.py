"""Telling a caller's URL that its run has ended."""

from chalicelib.platform.batch import Batch
from chalicelib.resources.scope import Scope
from chalicelib.resources.shape import Shape, Time, now
from chalicelib.runs.outbox import Post, stage_post
from chalicelib.runs.records import Run, StoredRun, find_brief


class Callback(Shape):
    type: str
    timestamp: Time
    run: Run


async def stage_callback(batch: Batch, scope: Scope, run: StoredRun) -> None:
    brief = await find_brief(scope.table, run.run_id) if run.has_callback else None
    if brief and (url := brief.callback_url):
        body = Callback(type=f"run.{run.status}", timestamp=run.finished_at or now(), run=run).encode().decode()
        post = Post(
            id=f"msg_{run.run_id}", url=url, body=body, signed=True, run_id=run.run_id, trigger_id=run.trigger_id
        )
        stage_post(batch, scope, post)
