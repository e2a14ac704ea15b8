"""A `sub_agent` call, carried out as a child run."""

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.platform.table import walk
from chalicelib.resources.shape import Shape
from chalicelib.resources.threads import THREADS, SubAgentHistory
from chalicelib.resources.usage import Usage
from chalicelib.runs.approvals import granted_tools
from chalicelib.runs.children import Child, stage_child
from chalicelib.runs.events import PREFIX, EventType, event_key
from chalicelib.runs.index import find_run
from chalicelib.runs.records import Brief, OpenCall, RunInput, StoredRun, run_partition
from chalicelib.runs.tool_results import ToolStep
from chalicelib.runs.work import Work
from chalicelib.tools.tool import Delegation, ToolError

MAX_DEPTH = 3
MAX_PER_RUN = 20
REPORTED = ("TOOL_CALL_STARTED", "TOOL_CALL_COMPLETED", "TOOL_CALL_FAILED")


class Followed(Shape):
    """How much of a child its parent has reported and counted."""

    seq: int = 0
    usage: Usage = Field(default_factory=Usage)


class Activity(Shape):
    type: EventType
    seq: int
    name: str | None = None


def child_of(work: Work, call: OpenCall) -> Child | None:
    return work.recall(f"{call.step}/child", Child)


async def start(work: Work, call: OpenCall, delegation: Delegation) -> Child:
    run, agent, staged = work.run, delegation.agent, list[Child]()
    if work.brief.depth >= MAX_DEPTH:
        raise ToolError(f"Sub-agents may be nested {MAX_DEPTH} deep, and this is the last level. Answer it yourself.")
    inherited = work.brief.model or (work.brief.agent.default_settings.model if work.brief.agent else None)
    brief = Brief.for_agent(
        agent,
        RunInput(message=delegation.message),
        model=None if agent.default_settings.model else inherited,
        approved_tools=await granted_tools(work),
        reports_progress=True,
    )

    def stage() -> None:
        if run.sub_agents >= MAX_PER_RUN:
            raise ToolError(f"This run has started {MAX_PER_RUN} sub-agents, the limit. Answer it yourself.")
        staged.append(stage_child(work, f"{call.step}/child", brief))
        run.sub_agents += 1
        _report(work, "SUB_AGENT_STARTED", call, agent.id, staged[0])

    async def list_on_thread(batch: Batch) -> None:
        if thread := await THREADS.find(work.scope, run.thread_id):
            history = SubAgentHistory(tool_call_id=call.id, agent_id=agent.id, status="running", **dict(staged[0]))
            thread.sub_agent_histories = [*(thread.sub_agent_histories or ()), history]
            THREADS.stage(batch, work.scope, thread)

    await work.journal.commit(stage, list_on_thread)
    return staged[0]


async def follow(work: Work, call: OpenCall, child: Child) -> ToolStep | StoredRun:
    """Reports what the child has done since the last look. Gives the call's result, or the child if it goes on."""
    run = await find_run(work.scope, child.run_id)
    if run is None:
        return ToolStep(error="The sub-agent's thread was erased before its answer was read.")
    step = f"{call.step}/followed"
    followed = work.recall(step, Followed) or Followed()
    after = event_key(run.run_id, followed.seq).sort
    async for item in walk(work.scope.table, run_partition(run.run_id), prefix=PREFIX, after=after):
        activity = Activity.model_validate_json(item.value)
        followed.seq = activity.seq
        if activity.type in REPORTED:
            _report(work, "SUB_AGENT_PROGRESS", call, run.agent_id, child, activity=activity.type, name=activity.name)
            work.journal.record(step, followed)
            await work.journal.flush()
    work.run.usage += Usage(**{name: count - getattr(followed.usage, name) for name, count in run.usage})
    work.journal.record(step, Followed(seq=followed.seq, usage=run.usage))
    if run.status == "running":
        await work.journal.flush()
        return run
    _report(work, "SUB_AGENT_COMPLETED", call, run.agent_id, child, status=run.status, usage=run.usage)
    if run.status == "completed":
        return ToolStep(result={"agentId": run.agent_id, "content": run.content})
    return ToolStep(error=f"The sub-agent gave no answer. {run.error or 'It was cancelled.'}")


def _report(work: Work, kind: EventType, call: OpenCall, agent_id: str | None, child: Child, **fields: object) -> None:
    ids = {"agentId": agent_id, "toolCallId": call.id, "childRunId": child.run_id, "childThreadId": child.thread_id}
    work.journal.emit(kind, **ids, **fields)
