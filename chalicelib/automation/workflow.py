"""The workflow program: note the nodes that have ended, start those that are ready, and wait.

It is claimed again for nearly every node, so a claim reads a fixed number of items, plus one for each piece of news.
A node's ending leaves its result in the workflow's partition, which spares asking every running node how it is.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from chalicelib.automation.graphs import OUTPUTS, in_order, outputs_named
from chalicelib.automation.prompts import fill_prompt
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Invalid, NotFound, TooLarge
from chalicelib.platform.table import Delete, Put, walk
from chalicelib.providers.messages import Message, Text
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.resources.workflows import Graph, Node, NodeResult, NodeStatus
from chalicelib.runs.agent.approvals import ASKING, relay
from chalicelib.runs.engine.children import stage_child
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.journal import STEP_PREFIX
from chalicelib.runs.engine.messages import Entry
from chalicelib.runs.engine.outcomes import Failed, Finished, Outcome
from chalicelib.runs.engine.records import RunInput, RunSpec, StoredRun, find_spec, run_key, run_partition

WORKFLOW = "workflow"
PROGRESS_STEP = "progress"
NEWS, RESULT = "node-ended#", "node#"
NODE_FAILED = "node_failed"
WRITES_AT_ONCE = 70
"""Leaves room in a transaction for one more node."""


class Progress(CamelModel):
    running: dict[str, str] = Field(default_factory=dict)
    """Node ids, by the ids of their runs."""
    ended: dict[str, NodeStatus] = Field(default_factory=dict)


def workflow_spec(graph: Graph, values: Mapping[str, str] | None = None, **fields: Any) -> RunSpec:
    """`values` fill the nodes' prompts, in the same pass as their ancestors' outputs."""
    message = f"Workflow: {', '.join(node.id for node in graph.nodes)}"
    return RunSpec(
        program=WORKFLOW, graph=graph, input=RunInput(message=message, variables=dict(values or {})), **fields
    )


async def report_to_workflow(batch: Batch, scope: Scope, run: StoredRun) -> None:
    parent = await find_run(scope, run.parent_run_id) if run.parent_run_id else None
    if parent and parent.agent_id is None and parent.status == "running":
        result = NodeResult(
            status="completed" if run.status == "completed" else "error",
            content=run.content,
            error="The node's run was cancelled." if run.status == "cancelled" else run.error,
            run_id=run.run_id,
            thread_id=run.thread_id,
            usage=run.usage,
        )
        batch.add(Put(run_key(parent.run_id, NEWS + run.run_id), result.encode()))


async def run_workflow(context: RunContext) -> Outcome:
    assert context.spec.graph
    progress = context.recall(PROGRESS_STEP, Progress) or Progress()
    async for item in walk(context.scope.table, run_partition(context.run.run_id), prefix=NEWS):
        context.journal.staged.add(Delete(item.key, item.version))
        node_id = progress.running.pop(item.key.sort.removeprefix(NEWS))
        _note_ending(context, progress, node_id, NodeResult.model_validate_json(item.value))
        await _save(context, progress)

    begun = {*progress.running.values(), *progress.ended}
    for node in in_order(context.spec.graph):
        if node.id not in begun and all(parent in progress.ended for parent in node.depends_on):
            await _start(context, progress, node)
            await _save(context, progress)
    if asking := await _asking(context, progress):
        await context.journal.flush()  # their requests need room in a transaction
    waiting = await relay(context, asking)
    return waiting if progress.running else await _conclude(context, context.spec.graph)


async def _asking(context: RunContext, progress: Progress) -> list[StoredRun]:
    """The nodes that wait for approval."""
    marks = await context.scope.table.query(run_partition(context.run.run_id), prefix=ASKING)
    run_ids = [mark.key.sort.removeprefix(ASKING) for mark in marks]
    runs = [await find_run(context.scope, run_id) for run_id in run_ids if run_id in progress.running]
    return [run for run in runs if run]


async def _save(context: RunContext, progress: Progress) -> None:
    context.journal.record(PROGRESS_STEP, progress)
    if len(context.journal.staged.writes) > WRITES_AT_ONCE:
        await context.begin(seconds=10)


def _note_ending(context: RunContext, progress: Progress, node_id: str, result: NodeResult) -> None:
    progress.ended[node_id] = result.status
    if result.usage:
        context.run.usage += result.usage
    context.journal.staged.add(Put(run_key(context.run.run_id, RESULT + node_id), result.encode()))
    context.journal.emit("NODE_FINISHED", nodeId=node_id, result=result)


async def _start(context: RunContext, progress: Progress, node: Node) -> None:
    if failed := next((parent for parent in node.depends_on if progress.ended[parent] != "completed"), None):
        skipped = NodeResult(status="skipped", error=f"It depends on {failed!r}, which did not complete.")
        return _note_ending(context, progress, node.id, skipped)
    try:
        spec = RunSpec.for_agent(
            await AGENTS.get(context.scope, node.agent_id),
            RunInput(message=await _message(context, node)),
            trigger_id=context.spec.trigger_id,
            approved_tools=context.spec.approved_tools,
        )
    except (Invalid, NotFound, TooLarge) as error:
        return _note_ending(context, progress, node.id, NodeResult(status="error", error=str(error)))
    child = stage_child(context, "latest-node", spec)  # one step for all, as every claim reads every step
    progress.running[child.run_id] = node.id
    fields = {"agentId": node.agent_id, "nodeRunId": child.run_id, "threadId": child.thread_id}
    return context.journal.emit("NODE_STARTED", nodeId=node.id, **fields)


async def _message(context: RunContext, node: Node) -> str:
    values = {name: str(value) for name, value in (context.spec.input.variables or {}).items()}
    for node_id in outputs_named(node):
        key = run_key(context.run.run_id, RESULT + node_id)
        staged = context.journal.staged.writes.get(key)  # a node's ending and its successor's start share a transaction
        if item := staged if isinstance(staged, Put) else await context.scope.table.get(key):
            values[OUTPUTS + node_id] = NodeResult.model_validate_json(item.value).content or ""
    return fill_prompt(node.prompt, values)


async def stored_graph(scope: Scope, run_id: str) -> Graph | None:
    spec = await find_spec(scope.table, run_id)
    return spec.graph if spec else None


async def _stored_progress(scope: Scope, run_id: str) -> Progress:
    item = await scope.table.get(run_key(run_id, STEP_PREFIX + PROGRESS_STEP))
    return Progress.model_validate_json(item.value) if item else Progress()


async def stored_results(scope: Scope, run_id: str, prefix: str = RESULT) -> dict[str, NodeResult]:
    items = walk(scope.table, run_partition(run_id), prefix=prefix)
    return {item.key.sort.removeprefix(prefix): NodeResult.model_validate_json(item.value) async for item in items}


async def nodes_so_far(scope: Scope, run_id: str) -> tuple[dict[str, str], dict[str, NodeResult]]:
    """By node id: the runs that the workflow waits for, and every result, whether or not it has noted it yet."""
    # In the order that a node passes through them: one that ends between two reads is then in both, not in neither.
    running = (await _stored_progress(scope, run_id)).running
    news = await stored_results(scope, run_id, NEWS)
    noted = await stored_results(scope, run_id)
    started = {node_id: node_run_id for node_run_id, node_id in running.items()}
    unnoted = {node_id: news[node_run_id] for node_id, node_run_id in started.items() if node_run_id in news}
    return started, unnoted | noted


async def _conclude(context: RunContext, graph: Graph) -> Finished | Failed:
    await context.journal.flush()
    run = context.run
    stored = await stored_results(context.scope, run.run_id)
    results = {node.id: stored[node.id] for node in graph.nodes}
    run.show_results(results)
    if errors := [f"Node {name!r} failed: {node.error}" for name, node in results.items() if node.status == "error"]:
        return Failed(NODE_FAILED, errors[0] + (f" {len(errors) - 1} more failed too." if errors[1:] else ""))
    parents = {parent for node in graph.nodes for parent in node.depends_on}
    answer = "\n\n".join(output for name, output in (run.outputs or {}).items() if name not in parents)
    context.journal.append(Entry(run_id=run.run_id, message=Message(role="assistant", parts=[Text(text=answer)])))
    return Finished(answer)
