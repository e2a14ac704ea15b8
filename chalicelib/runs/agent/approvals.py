"""A run's side of approval: asking, waiting with no worker, and passing on what its children ask."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Forbidden
from chalicelib.platform.table import ABSENT, Delete, Put
from chalicelib.resources.base import JsonObject, now
from chalicelib.resources.threads import THREADS
from chalicelib.runs.agent.decisions import Decided, Decision, as_relayed, decision_key, decision_on
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.outcomes import Waiting
from chalicelib.runs.engine.records import OpenCall, PendingApproval, StoredRun, run_key
from chalicelib.runs.engine.worker import wake
from chalicelib.tools.policy import Policy
from chalicelib.tools.tool import Tool

ASKING = "asking#"
"""Marks in a parent's partition, so that one with hundreds of children need not read them all to find who asks."""
RELAYED_AT_ONCE = 20
REFUSALS = {
    "deny": "The user denied this call, so it did not run. Do not try it again unless they ask.",
    "expired": "The request for approval expired with no answer, so this call did not run.",
}


async def approved(context: RunContext, policy: Policy, call: OpenCall, tool: Tool, arguments: JsonObject) -> bool:
    """False while the call awaits its answer. A refusal is raised."""
    asked = context.recall(f"{call.step}/approval", PendingApproval)
    if asked is None:
        if not await _must_ask(context, policy, tool, arguments):
            return True
        await _ask(context, policy, call, tool, arguments)
        return False
    decision = await decision_on(context.scope.table, context.run.run_id, call.id)
    if decision is None:
        if asked.expires_at <= now():
            decision = await _settle(context, call, "expired")
        elif not await _must_ask(context, policy, tool, arguments):  # another call's answer has covered this one
            decision = await _settle(context, call, "allow")
        else:
            return False
    withdraw(context, call)
    if decision in REFUSALS:
        raise Forbidden(REFUSALS[decision])
    return True


async def granted_tools(context: RunContext) -> list[str]:
    """Read afresh, since an answer may have added to the thread's list after this worker began."""
    thread = await THREADS.find(context.scope, context.run.thread_id)
    return [*(context.spec.approved_tools or ()), *((thread.thread_tool_approvals or ()) if thread else ())]


async def _must_ask(context: RunContext, policy: Policy, tool: Tool, arguments: JsonObject) -> bool:
    names = {tool.name, tool.toolkit}
    if not context.spec.visitor_id:
        return policy.asks(tool, arguments) and names.isdisjoint(await granted_tools(context))
    # What the owner has allowed for their own conversations is not a visitor's to use.
    if replace(policy, always_allowed=()).asks(tool, arguments) and names.isdisjoint(context.spec.approved_tools or ()):
        raise Forbidden("This call needs approval, which a visitor cannot give, so it did not run.")
    return False


async def _ask(context: RunContext, policy: Policy, call: OpenCall, tool: Tool, arguments: JsonObject) -> None:
    pending = PendingApproval(
        tool_call_id=call.id,
        name=tool.name,
        input=arguments,
        risk_tier=tool.risk_tier,
        risk_explanation=tool.risk_explanation,
        expires_at=now() + timedelta(seconds=policy.settings.approval_timeout_seconds),
    )
    context.journal.record(f"{call.step}/approval", pending)
    await _announce(context, [pending])


async def _announce(context: RunContext, requests: Sequence[PendingApproval]) -> None:
    _list(context, [*(context.run.pending_approvals or ()), *requests])
    for pending in requests:
        context.journal.emit("TOOL_APPROVAL_REQUIRED", **pending.to_json())
    await context.journal.flush()


def withdraw(context: RunContext, call: OpenCall) -> None:
    _list(context, [pending for pending in context.run.pending_approvals or () if pending.tool_call_id != call.id])


def _list(context: RunContext, requests: list[PendingApproval]) -> None:
    run = context.run
    if requests != (run.pending_approvals or []):
        run.pending_approvals = requests or None
        if run.parent_run_id:
            mark = run_key(run.parent_run_id, ASKING + run.run_id)
            context.journal.staged.add(Put(mark, b"{}") if requests else Delete(mark))
            wake(context.journal.staged, run.parent_run_id)


async def _settle(context: RunContext, call: OpenCall, decision: Decision) -> Decision:
    """Gives the decision that counts, which is a person's if theirs got in first."""
    table, run_id = context.scope.table, context.run.run_id

    async def unless_answered(batch: Batch) -> None:
        if not await decision_on(table, run_id, call.id):
            batch.add(Put(decision_key(run_id, call.id), Decided(decision=decision).encode(), ABSENT))

    await context.journal.commit(also=unless_answered)
    return await decision_on(table, run_id, call.id) or "expired"


async def relay(context: RunContext, children: Sequence[StoredRun]) -> Waiting:
    """Lists what these children ask as the run's own requests, and says how the run waits."""
    asked = [as_relayed(child, pending) for child in children for pending in child.pending_approvals or ()]
    listed = context.run.pending_approvals or []
    own = [pending for pending in listed if not pending.child_run_id]
    _list(context, [*own, *(pending for pending in asked if pending in listed)])
    new = [pending for pending in asked if pending not in listed]
    for start in range(0, len(new), RELAYED_AT_ONCE):
        await _announce(context, new[start : start + RELAYED_AT_ONCE])
    first_expiry = min((pending.expires_at.timestamp() for pending in own), default=None)
    return Waiting("awaiting_approval" if own or asked else "working", first_expiry)
