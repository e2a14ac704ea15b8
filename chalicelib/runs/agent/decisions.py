"""A person's answer to a request for approval.

It is an item of its own that is written once, so of an allow, a deny and the expiry exactly one counts.
"""

import hashlib
from typing import Literal

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict, NotFound
from chalicelib.platform.table import ABSENT, Check, Key, Put, Table, until_settled, version_of
from chalicelib.resources.base import CamelModel, now
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import ServerSettings, settings_write
from chalicelib.resources.threads import THREADS
from chalicelib.runs.engine.index import find_run, get_run
from chalicelib.runs.engine.records import PendingApproval, StoredRun, run_key
from chalicelib.runs.engine.worker import wake

Choice = Literal["allow", "allow_thread", "allow_always", "deny"]
Decision = Choice | Literal["expired"]


class Decided(CamelModel):
    decision: Decision


def decision_key(run_id: str, call_id: str) -> Key:
    return run_key(run_id, f"decision#{hashlib.sha256(call_id.encode()).hexdigest()}")


async def decision_on(table: Table, run_id: str, call_id: str) -> Decision | None:
    item = await table.get(decision_key(run_id, call_id))
    return Decided.model_validate_json(item.value).decision if item else None


def as_relayed(child: StoredRun, pending: PendingApproval) -> PendingApproval:
    """A call's id is unique only in its own thread, so above its run it begins with that run's id."""
    if pending.child_run_id:
        return pending
    return pending.model_copy(
        update={"child_run_id": child.run_id, "tool_call_id": f"{child.run_id}:{pending.tool_call_id}"}
    )


async def still_pending(table: Table, run: StoredRun) -> StoredRun:
    """The run without the requests that are answered. Only its worker may take them off the record, a moment later."""
    if not run.pending_approvals:
        return run
    left = []
    for pending in run.pending_approvals:
        call_id = pending.tool_call_id.partition(":")[2] if pending.child_run_id else pending.tool_call_id
        if not await decision_on(table, pending.child_run_id or run.run_id, call_id):
            left.append(pending)
    return run.model_copy(
        update={"pending_approvals": left or None, "phase": "awaiting_approval" if left else "working"}
    )


async def decide(scope: Scope, run_id: str, tool_call_id: str, answer: Choice) -> None:
    """The same answer again changes nothing."""

    async def attempt() -> None:
        lineage, call_id = await _asker(scope, run_id, tool_call_id)
        asker = lineage[0].run_id
        record = await scope.table.get(run_key(asker))
        if earlier := await decision_on(scope.table, asker, call_id):
            if earlier == answer:
                return
            raise Conflict(f"This request for approval is already settled: {earlier}.", code="approval_settled")
        run = StoredRun.model_validate_json(record.value) if record else lineage[0]
        if ended := next((each for each in (run, *lineage[1:]) if each.status != "running"), None):
            raise Conflict(f"The run has ended ({ended.status}), so it awaits no approval.", code="run_ended")
        pending = next((each for each in run.pending_approvals or () if each.tool_call_id == call_id), None)
        if pending is None or pending.child_run_id:
            raise NotFound(f"The run awaits no approval of a tool call with the id {tool_call_id[:200]!r}.")
        if pending.expires_at <= now():
            raise Conflict("This request for approval is already settled: expired.", code="approval_settled")
        batch = scope.batch()
        batch.add(
            Check(run_key(asker), version_of(record)),  # a cancel that gets in first leaves no grant behind
            Put(decision_key(asker, call_id), Decided(decision=answer).encode(), ABSENT),
        )
        await _stage_grant(batch, scope, lineage, pending.name, answer)
        wake(batch, asker)
        await batch.commit()

    await until_settled(attempt)


async def _asker(scope: Scope, run_id: str, tool_call_id: str) -> tuple[list[StoredRun], str]:
    """The run that asks followed by those above it, and the call's id there."""
    addressed = await get_run(scope, run_id)
    child_id, _, call_id = tool_call_id.partition(":")
    if call_id and addressed.has_children and (child := await find_run(scope, child_id[:100])):
        lineage = await _lineage(scope, child)
        if any(run.run_id == run_id for run in lineage):
            return lineage, call_id
    return await _lineage(scope, addressed), tool_call_id


async def _lineage(scope: Scope, run: StoredRun) -> list[StoredRun]:
    parent = await find_run(scope, run.parent_run_id) if run.parent_run_id else None
    return [run, *await _lineage(scope, parent)] if parent else [run]


async def _stage_grant(batch: Batch, scope: Scope, lineage: list[StoredRun], tool: str, answer: Choice) -> None:
    def allow_always(settings: ServerSettings) -> ServerSettings:
        allowed = settings.always_allowed_tools
        allowed[scope.profile_id] = sorted({*allowed.get(scope.profile_id, ()), tool})
        return settings

    if answer == "allow_always":
        batch.add(await settings_write(scope.table, allow_always))
    if answer == "allow_thread":
        for run in lineage:  # the person means the thread that they see, which may be above the one that asks
            if thread := await THREADS.find(scope, run.thread_id):
                thread.thread_tool_approvals = sorted({*(thread.thread_tool_approvals or ()), tool})
                THREADS.stage(batch, scope, thread)
