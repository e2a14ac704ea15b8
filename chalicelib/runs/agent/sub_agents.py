"""A `sub_agent` call, carried out as a child run."""

import time
from dataclasses import dataclass
from typing import Literal, TypedDict

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.resources.meters import Allowance, BudgetExhausted, Hold, Meter, Prices, tokens_in
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, SubAgentHistory
from chalicelib.resources.usage import Usage
from chalicelib.runs.agent.approvals import granted_tools
from chalicelib.runs.engine.children import CHILD, Child, stage_child
from chalicelib.runs.engine.context import RunContext, Waiting
from chalicelib.runs.engine.events import (
    SubAgentCompleted,
    SubAgentProgress,
    SubAgentStarted,
    ToolCallEvent,
    read_events,
)
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.records import FamilyBudget, OpenCall, RunInput, RunSpec, StoredRun, run_key
from chalicelib.runs.engine.steps import Step, Steps, ToolStep
from chalicelib.tools.tool import Delegation, ToolError

MAX_DEPTH = 3
MAX_PER_RUN = 20
BUDGET_KEPT_SECONDS = 90 * 86400


class ChildProgress(Step):
    """How much of a child its parent has reported and counted."""

    kind: Literal["child_progress"] = "child_progress"
    seq: int = 0
    usage: Usage = Field(default_factory=Usage)


class _Ids(TypedDict):
    """What every event about a sub-agent carries."""

    agent_id: str | None
    tool_call_id: str
    child_run_id: str
    child_thread_id: str


def child_of(call_step: str) -> str:
    return f"{call_step}/child"


def progress_of(call_step: str) -> str:
    return f"{call_step}/followed"


def _own_budget(context: RunContext) -> list[FamilyBudget]:
    run, limit = context.run, context.settings.max_total_tokens
    if not limit:
        return []
    spent = run.usage.total_tokens - (run.usage_below or Usage()).total_tokens
    calls = max(run.model_calls, 1)
    return [FamilyBudget(run_id=run.run_id, max_total_tokens=limit, spent_above=spent, typical_call=spent // calls)]


@dataclass(frozen=True)
class FamilyAllowance(Allowance):
    """A call may start while anything is left, and at least a typical call's tokens are held for it."""

    family: FamilyBudget

    def hold_for(self, call: Hold, meter: Meter, prices: Prices) -> Hold:
        self.require_some_left(meter)
        return call._replace(output=max(self.family.typical_call - call.prompt, 0), is_deposit=True)

    def require_some_left(self, meter: Meter) -> None:
        if self.family.spent_above + tokens_in(meter.committed) >= (limit := self.family.max_total_tokens):
            raise BudgetExhausted(
                f"The run stopped at the limit of {limit} tokens that it shares with the run above it "
                "(maxTotalTokens).",
                code="max_total_tokens",
            )


def family_allowances(spec: RunSpec) -> list[FamilyAllowance]:
    expires_at = time.time() + BUDGET_KEPT_SECONDS
    return [FamilyAllowance(run_key(each.run_id, "budget"), expires_at, each) for each in spec.budgets or ()]


async def start(context: RunContext, call: OpenCall, delegation: Delegation) -> Child:
    run, agent, staged = context.run, delegation.agent, list[Child]()
    if context.spec.depth >= MAX_DEPTH:
        raise ToolError(f"Sub-agents may be nested {MAX_DEPTH} deep, and this is the last level. Answer it yourself.")
    spec = RunSpec.for_agent(
        agent,
        RunInput(message=delegation.message),
        model=None if agent.default_settings.model else context.spec.model or context.settings.model,
        approved_tools=await granted_tools(context),
        reports_progress=True,
        interactive=context.spec.interactive,
        budgets=[*(context.spec.budgets or ()), *_own_budget(context)] or None,
    )

    for allowance in family_allowances(spec):
        allowance.require_some_left(Meter.read(await context.scope.table.get(allowance.key)))

    def stage() -> None:
        if run.sub_agents >= MAX_PER_RUN:
            raise ToolError(f"This run has started {MAX_PER_RUN} sub-agents, the limit. Answer it yourself.")
        staged.append(stage_child(context, child_of(call.step), spec))
        run.sub_agents += 1
        context.journal.emit(SubAgentStarted(**_ids(call, agent.id, staged[0])))

    async def list_on_thread(batch: Batch) -> None:
        if thread := await THREADS.find(context.scope, run.thread_id):
            history = SubAgentHistory(tool_call_id=call.id, agent_id=agent.id, status="running", **dict(staged[0]))
            thread.sub_agent_histories = [*(thread.sub_agent_histories or ()), history]
            THREADS.stage(batch, context.scope, thread)

    await context.journal.commit(stage, list_on_thread)
    return staged[0]


async def follow(context: RunContext, call: OpenCall, child: Child) -> ToolStep | Waiting:
    """Reports what the child has done since the last look, and gives the call's result once the child has ended."""
    answer = await CHILD.look(context, child)  # first, so that with an answer the report is whole
    run = await find_run(context.scope, child.run_id)
    if run is None:
        return ToolStep(error="The sub-agent's thread was erased before its answer was read.", failure="failed")
    ids = _ids(call, run.agent_id, child)
    await _report_progress(context, progress_of(call.step), run, ids)
    if isinstance(answer, Waiting):
        await context.journal.flush()
        return answer
    context.journal.emit(SubAgentCompleted(**ids, status=answer.status, usage=answer.usage))
    if answer.status == "completed":
        return ToolStep(result={"agentId": run.agent_id, "content": answer.content})
    error = f"The sub-agent gave no answer. {answer.error or 'It was cancelled.'}"
    return ToolStep(error=error, failure="stopped" if answer.status == "cancelled" else "failed")


async def _report_progress(context: RunContext, step: str, child: StoredRun, ids: _Ids) -> None:
    progress = context.steps.get(step, ChildProgress) or ChildProgress()
    while progress.seq < child.seq and (events := await read_events(context.scope.table, child.run_id, progress.seq)):
        for stored in events:
            progress.seq = stored.seq
            if isinstance(event := stored.parse(), ToolCallEvent):
                context.journal.emit(SubAgentProgress(**ids, activity=event.type, name=event.name))
                context.journal.record(step, progress)
                await context.journal.flush()
    _count(context.run, child.usage - progress.usage)
    context.journal.record(step, ChildProgress(seq=progress.seq, usage=child.usage))


def _count(run: StoredRun, spent: Usage) -> None:
    run.usage, run.usage_below = run.usage + spent, (run.usage_below or Usage()) + spent


async def count_unfinished_sub_agents(scope: Scope, run: StoredRun) -> None:
    """A run that ends before its sub-agents still shows all that they have spent so far, at every depth."""
    if run.sub_agents and run.open_calls:
        steps = await Steps.read(scope.table, run.run_id)
        counted, spent = Usage(), Usage()
        for step, child in steps.of_type(Child).items():
            followed = (steps.get(progress_of(step.rpartition("/")[0]), ChildProgress) or ChildProgress()).usage
            counted, spent = counted + followed, spent + (await spent_so_far(scope, child.run_id) or followed)
        _count(run, spent - (run.usage_below or counted))


async def spent_so_far(scope: Scope, run_id: str) -> Usage | None:
    if run := await find_run(scope, run_id):
        await count_unfinished_sub_agents(scope, run)
    return run.usage if run else None


def _ids(call: OpenCall, agent_id: str | None, child: Child) -> _Ids:
    return _Ids(agent_id=agent_id, tool_call_id=call.id, child_run_id=child.run_id, child_thread_id=child.thread_id)


async def show_ending_on_parent_thread(batch: Batch, scope: Scope, run: StoredRun) -> None:
    parent = await find_run(scope, run.parent_run_id) if run.parent_run_id else None
    if parent and parent.sub_agents and (thread := await THREADS.find(scope, parent.thread_id)):
        for history in thread.sub_agent_histories or ():
            if history.run_id == run.run_id:
                history.status = run.status
        THREADS.stage(batch, scope, thread)
