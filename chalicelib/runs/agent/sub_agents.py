"""A `sub_agent` call, carried out as a child run."""

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.platform.table import walk
from chalicelib.resources.base import CamelModel
from chalicelib.resources.threads import THREADS, SubAgentHistory
from chalicelib.resources.usage import Usage
from chalicelib.runs.agent.approvals import granted_tools
from chalicelib.runs.engine.children import Child, stage_child
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.events import EVENT_PREFIX, EventType, event_key
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.records import OpenCall, RunInput, RunSpec, StoredRun, run_partition
from chalicelib.runs.engine.tool_results import ToolStep
from chalicelib.tools.tool import Delegation, ToolError

MAX_DEPTH = 3
MAX_PER_RUN = 20
REPORTED = ("TOOL_CALL_STARTED", "TOOL_CALL_COMPLETED", "TOOL_CALL_FAILED")


class Followed(CamelModel):
    """How much of a child its parent has reported and counted."""

    seq: int = 0
    usage: Usage = Field(default_factory=Usage)


class Activity(CamelModel):
    type: EventType
    seq: int
    name: str | None = None


def child_of(context: RunContext, call: OpenCall) -> Child | None:
    return context.recall(f"{call.step}/child", Child)


async def start(context: RunContext, call: OpenCall, delegation: Delegation) -> Child:
    run, agent, staged = context.run, delegation.agent, list[Child]()
    if context.spec.depth >= MAX_DEPTH:
        raise ToolError(f"Sub-agents may be nested {MAX_DEPTH} deep, and this is the last level. Answer it yourself.")
    inherited = context.spec.model or (context.spec.agent.default_settings.model if context.spec.agent else None)
    spec = RunSpec.for_agent(
        agent,
        RunInput(message=delegation.message),
        model=None if agent.default_settings.model else inherited,
        approved_tools=await granted_tools(context),
        reports_progress=True,
    )

    def stage() -> None:
        if run.sub_agents >= MAX_PER_RUN:
            raise ToolError(f"This run has started {MAX_PER_RUN} sub-agents, the limit. Answer it yourself.")
        staged.append(stage_child(context, f"{call.step}/child", spec))
        run.sub_agents += 1
        _report(context, "SUB_AGENT_STARTED", call, agent.id, staged[0])

    async def list_on_thread(batch: Batch) -> None:
        if thread := await THREADS.find(context.scope, run.thread_id):
            history = SubAgentHistory(tool_call_id=call.id, agent_id=agent.id, status="running", **dict(staged[0]))
            thread.sub_agent_histories = [*(thread.sub_agent_histories or ()), history]
            THREADS.stage(batch, context.scope, thread)

    await context.journal.commit(stage, list_on_thread)
    return staged[0]


async def follow(context: RunContext, call: OpenCall, child: Child) -> ToolStep | StoredRun:
    """Reports what the child has done since the last look. Gives the call's result, or the child if it goes on."""
    run = await find_run(context.scope, child.run_id)
    if run is None:
        return ToolStep(error="The sub-agent's thread was erased before its answer was read.")
    step = f"{call.step}/followed"
    followed = context.recall(step, Followed) or Followed()
    after = event_key(run.run_id, followed.seq).sort
    async for item in walk(context.scope.table, run_partition(run.run_id), prefix=EVENT_PREFIX, after=after):
        activity = Activity.model_validate_json(item.value)
        followed.seq = activity.seq
        if activity.type in REPORTED:
            _report(
                context, "SUB_AGENT_PROGRESS", call, run.agent_id, child, activity=activity.type, name=activity.name
            )
            context.journal.record(step, followed)
            await context.journal.flush()
    context.run.usage += Usage(**{name: count - getattr(followed.usage, name) for name, count in run.usage})
    context.journal.record(step, Followed(seq=followed.seq, usage=run.usage))
    if run.status == "running":
        await context.journal.flush()
        return run
    _report(context, "SUB_AGENT_COMPLETED", call, run.agent_id, child, status=run.status, usage=run.usage)
    if run.status == "completed":
        return ToolStep(result={"agentId": run.agent_id, "content": run.content})
    return ToolStep(error=f"The sub-agent gave no answer. {run.error or 'It was cancelled.'}")


def _report(
    context: RunContext, kind: EventType, call: OpenCall, agent_id: str | None, child: Child, **fields: object
) -> None:
    ids = {"agentId": agent_id, "toolCallId": call.id, "childRunId": child.run_id, "childThreadId": child.thread_id}
    context.journal.emit(kind, **ids, **fields)
