"""Approval of a tool call, from the request to the answer. `engine/waits.py` has the pause between the two.

The run's worker calls `require_approval`, which asks and later reads the answer. The API calls `decide` with what a
person chose. A run with children calls `relay`, so that their requests can be seen and answered at the top.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Literal

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict, Forbidden, NotFound
from chalicelib.platform.table import Check, Delete, Put, until_settled, version_of
from chalicelib.resources.base import CamelModel, JsonObject, now
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import ServerSettings, settings_write
from chalicelib.resources.threads import THREADS
from chalicelib.runs.agent.approval_alerts import stage_expired, stage_waiting
from chalicelib.runs.engine.context import RunContext, Waiting
from chalicelib.runs.engine.events import ToolApprovalRequired
from chalicelib.runs.engine.index import find_run, get_run
from chalicelib.runs.engine.records import OpenCall, PendingApproval, StoredRun, find_spec, run_key, run_partition
from chalicelib.runs.engine.waits import Request, Wait, wake
from chalicelib.tools.policy import Policy
from chalicelib.tools.tool import Tool

Choice = Literal["allow", "allow_thread", "allow_always", "deny"]
REFUSALS = {
    "deny": "The user denied this call, so it did not run. Do not try it again unless they ask.",
    "expired": "The request for approval expired with no answer, so this call did not run.",
}
ASKING = "asking#"
"""Marks in a parent's partition, so that one with hundreds of children need not read them all to find who asks."""
RELAYED_AT_ONCE = 20


class Denied(Forbidden):
    """A call needed approval and did not get it."""


class ApprovalRequest(PendingApproval, Request):
    kind: Literal["approval"] = "approval"

    @property
    def id(self) -> str:
        return self.tool_call_id

    @property
    def deadline(self) -> float:
        return self.expires_at.timestamp()


class ApprovalAnswer(CamelModel):
    decision: Choice | Literal["expired"]


APPROVAL = Wait("approval", ApprovalAnswer, "awaiting_approval", on_expiry=ApprovalAnswer(decision="expired"))


def approval_of(call_step: str) -> str:
    return f"{call_step}/approval"


async def require_approval(
    context: RunContext, policy: Policy, call: OpenCall, tool: Tool, arguments: JsonObject
) -> Waiting | None:
    """Gives None when the call may run, and raises `Denied` when it may not."""
    request = context.steps.get(approval_of(call.step), ApprovalRequest)
    if request is None:
        if not await _must_ask(context, policy, tool, arguments):
            return None
        request = await _ask(context, policy, call, tool, arguments)
    answer = await APPROVAL.look(context, request)
    if isinstance(answer, Waiting):
        if await _must_ask(context, policy, tool, arguments):
            return answer
        answer = await APPROVAL.settle(context, request, ApprovalAnswer(decision="allow"))  # a grant now covers it
    was_listed = any(pending.tool_call_id == call.id for pending in context.run.pending_approvals or ())
    if answer.decision == "expired" and was_listed:
        top = (await _lineage(context.scope, context.run))[-1]
        await context.journal.commit(
            lambda: withdraw(context, call), lambda batch: stage_expired(batch, context.scope, top, request)
        )
    withdraw(context, call)
    if answer.decision in REFUSALS:
        raise Denied(REFUSALS[answer.decision])
    return None


async def _must_ask(context: RunContext, policy: Policy, tool: Tool, arguments: JsonObject) -> bool:
    names = {tool.name, tool.toolkit}
    if context.principal.user_id or not context.principal.can("approve"):
        policy = replace(policy, always_allowed=())  # what the owner has allowed for themselves is not another's to use
    if context.principal.can("approve"):
        return policy.asks(tool, arguments) and names.isdisjoint(await granted_tools(context))
    if policy.asks(tool, arguments) and names.isdisjoint(context.spec.approved_tools or ()):
        raise Denied(f"This call needs approval, which a {context.principal.kind} cannot give, so it did not run.")
    return False


async def granted_tools(context: RunContext) -> list[str]:
    """The thread is read afresh, since an answer may have added to its list after this worker began."""
    thread = await THREADS.find(context.scope, context.run.thread_id)
    return [*(context.spec.approved_tools or ()), *((thread.thread_tool_approvals or ()) if thread else ())]


async def _ask(
    context: RunContext, policy: Policy, call: OpenCall, tool: Tool, arguments: JsonObject
) -> ApprovalRequest:
    request = ApprovalRequest(
        tool_call_id=call.id,
        name=tool.name,
        input=arguments,
        risk_tier=tool.risk_tier,
        risk_explanation=tool.risk_explanation,
        expires_at=now() + timedelta(seconds=policy.settings.approval_timeout_seconds),
    )
    context.journal.record(approval_of(call.step), request)
    await _announce(context, [request.narrow_to(PendingApproval)])
    return request


async def _announce(context: RunContext, requests: Sequence[PendingApproval]) -> None:
    _list(context, [*(context.run.pending_approvals or ()), *requests])
    for pending in requests:
        context.journal.emit(ToolApprovalRequired(**dict(pending)))
    await context.journal.flush()


def withdraw(context: RunContext, call: OpenCall) -> None:
    _list(context, [pending for pending in context.run.pending_approvals or () if pending.tool_call_id != call.id])


def _list(context: RunContext, requests: list[PendingApproval]) -> None:
    """Sets the run's `pendingApprovals`, and has its parent look at them."""
    run = context.run
    if requests != (run.pending_approvals or []):
        run.pending_approvals = requests or None
        if run.parent_run_id:
            mark = run_key(run.parent_run_id, ASKING + run.run_id)
            context.journal.staged.add(Put(mark, b"{}") if requests else Delete(mark))
            wake(context.journal.staged, run.parent_run_id)
        elif run.trigger_id:
            stage_waiting(context.journal.staged, context.scope, run, context.thread.title)


async def relay(context: RunContext) -> Waiting:
    """Lists what the run's children ask as its own requests, and says how the run waits for them."""
    run, asked = context.run, list[PendingApproval]()
    if not run.has_children:
        return Waiting()
    for mark in await context.scope.table.query(run_partition(run.run_id), prefix=ASKING):
        if child := await find_run(context.scope, mark.key.sort.removeprefix(ASKING)):
            asked += (_as_relayed(child, pending) for pending in child.pending_approvals or ())
    listed = run.pending_approvals or []
    _list(context, [pending for pending in listed if not pending.child_run_id or pending in asked])
    new = [pending for pending in asked if pending not in listed]
    for start in range(0, len(new), RELAYED_AT_ONCE):
        await context.journal.flush()  # they need room in a transaction
        await _announce(context, new[start : start + RELAYED_AT_ONCE])
    return Waiting(APPROVAL.phase) if asked else Waiting()


def _as_relayed(child: StoredRun, pending: PendingApproval) -> PendingApproval:
    """A call's id is unique only in its own thread, so above its run it begins with that run's id."""
    if pending.child_run_id:
        return pending
    return pending.model_copy(
        update={"child_run_id": child.run_id, "tool_call_id": f"{child.run_id}:{pending.tool_call_id}"}
    )


class Approval(CamelModel):
    decision: Choice


async def decide(scope: Scope, run_id: str, tool_call_id: str, choice: Choice) -> None:
    """Answers a request, at the run that asks or at one above it. The same answer again changes nothing."""

    async def attempt() -> None:
        lineage, call_id = await _asker(scope, run_id, tool_call_id)
        asker = lineage[0].run_id
        if scope.principal.user_id:
            await _require_users_say(scope, asker, choice)
        if choice == "allow_always":  # it changes how the tool runs for everyone
            scope.principal.require("config:write")
        record = await scope.table.get(run_key(asker))
        if earlier := await APPROVAL.find_answer(scope.table, asker, call_id):
            if earlier.decision == choice:
                return
            raise _settled(earlier.decision)
        run = StoredRun.model_validate_json(record.value) if record else lineage[0]
        if ended := next((each for each in (run, *lineage[1:]) if each.status != "running"), None):
            raise Conflict(f"The run has ended ({ended.status}), so it awaits no approval.", code="run_ended")
        pending = next((each for each in run.pending_approvals or () if each.tool_call_id == call_id), None)
        if pending is None or pending.child_run_id:
            raise NotFound(f"The run awaits no approval of a tool call with the id {tool_call_id[:200]!r}.")
        if pending.expires_at <= now():
            raise _settled("expired")
        batch = scope.batch()
        batch.add(Check(run_key(asker), version_of(record)))  # a cancel that gets in first leaves no grant behind
        APPROVAL.stage_answer(batch, asker, call_id, ApprovalAnswer(decision=choice))
        await _stage_grant(batch, scope, lineage, pending.name, choice)
        await batch.commit()

    await until_settled(attempt)


async def may_decide(scope: Scope, asker: str) -> bool:
    """Whether the scope's principal may answer what this run asks."""
    if not scope.principal.user_id:
        return scope.principal.can("approve")
    spec = await find_spec(scope.table, asker)
    return bool(scope.principal.can("approve") and spec and spec.agent and spec.agent.user_approvals)


async def _require_users_say(scope: Scope, asker: str, choice: Choice) -> None:
    if not await may_decide(scope, asker):
        raise Forbidden("The agent that asks does not have userApprovals, so only its owner can answer.")
    if choice not in ("allow", "deny"):
        raise Forbidden(f"A user can answer allow or deny, and not {choice}.")


def _settled(decision: str) -> Conflict:
    return Conflict(f"This request for approval is already settled: {decision}.", code="approval_settled")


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


async def _stage_grant(batch: Batch, scope: Scope, lineage: list[StoredRun], tool: str, choice: Choice) -> None:
    def allow_always(settings: ServerSettings) -> ServerSettings:
        allowed = settings.always_allowed_tools
        allowed[scope.profile_id] = sorted({*allowed.get(scope.profile_id, ()), tool})
        return settings

    if choice == "allow_always":
        batch.add(await settings_write(scope.table, allow_always))
    if choice == "allow_thread":
        for run in lineage:  # the person means the thread that they see, which may be above the one that asks
            if thread := await THREADS.find(scope, run.thread_id):
                thread.thread_tool_approvals = sorted({*(thread.thread_tool_approvals or ()), tool})
                THREADS.stage(batch, scope, thread)
