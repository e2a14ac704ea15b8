"""The workflow program: note the nodes that have ended, start those that are ready, and wait.

It is claimed again for nearly every node, so a claim reads a fixed number of items, plus one for each piece of news.
A node is a child run, whose ending is an answer: that spares asking every running node how it is.
"""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from chalicelib.automation.graphs import OUTPUTS, in_order, outputs_named
from chalicelib.automation.prompts import fill_prompt
from chalicelib.platform.errors import Invalid, NotFound, TooLarge
from chalicelib.platform.table import Put, walk
from chalicelib.providers.messages import Message, Text
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.anonymization import Anonymization, combined
from chalicelib.resources.scope import Scope
from chalicelib.resources.workflows import Graph, Node, NodeResult, NodeStatus
from chalicelib.runs.agent.approvals import relay
from chalicelib.runs.engine.children import CHILD, ChildResult, stage_child
from chalicelib.runs.engine.context import Failed, Finished, Outcome, RunContext
from chalicelib.runs.engine.events import NodeFinished, NodeStarted
from chalicelib.runs.engine.records import RunInput, RunSpec, find_spec, run_key, run_partition
from chalicelib.runs.engine.steps import Step, step_key

WORKFLOW = "workflow"
PROGRESS_STEP = "progress"
RESULT = "node#"
NODE_FAILED = "node_failed"
WRITES_AT_ONCE = 60
"""Leaves room in a transaction for one more node."""


class WorkflowProgress(Step):
    kind: Literal["workflow_progress"] = "workflow_progress"
    running: dict[str, str] = Field(default_factory=dict)
    """Node ids, by the ids of their runs."""
    ended: dict[str, NodeStatus] = Field(default_factory=dict)
    anonymized: dict[str, Anonymization] | None = None
    """What each node masked, by its id. The nodes that depend on it mask that too."""


def workflow_spec(graph: Graph, values: Mapping[str, str] | None = None, **fields: Any) -> RunSpec:
    """`values` fill the nodes' prompts, in the same pass as their ancestors' outputs."""
    message = f"Workflow: {', '.join(node.id for node in graph.nodes)}"
    return RunSpec(
        program=WORKFLOW, graph=graph, input=RunInput(message=message, variables=dict(values or {})), **fields
    )


def _node_result(child: ChildResult) -> NodeResult:
    return NodeResult(
        status="completed" if child.status == "completed" else "error",
        content=child.content,
        error="The node's run was cancelled." if child.status == "cancelled" else child.error,
        run_id=child.run_id,
        thread_id=child.thread_id,
        usage=child.usage,
    )


async def run_workflow(context: RunContext) -> Outcome:
    assert context.spec.graph
    progress = context.steps.get(PROGRESS_STEP, WorkflowProgress) or WorkflowProgress()
    for child, noted in await CHILD.answers(context.scope.table, context.run.run_id):
        context.journal.staged.add(noted)
        _note_ending(context, progress, progress.running.pop(child.run_id), _node_result(child))
        await _save(context, progress)

    begun = {*progress.running.values(), *progress.ended}
    for node in in_order(context.spec.graph):
        if node.id not in begun and all(parent in progress.ended for parent in node.depends_on):
            await _start(context, progress, node)
            await _save(context, progress)
    waiting = await relay(context)
    return waiting if progress.running else await _conclude(context, context.spec.graph)


async def _save(context: RunContext, progress: WorkflowProgress) -> None:
    context.journal.record(PROGRESS_STEP, progress)
    if len(context.journal.staged.writes) > WRITES_AT_ONCE:
        await context.begin(seconds=10)


def _note_ending(context: RunContext, progress: WorkflowProgress, node_id: str, result: NodeResult) -> None:
    progress.ended[node_id] = result.status
    if result.usage:
        context.run.usage += result.usage
    context.journal.staged.add(Put(run_key(context.run.run_id, RESULT + node_id), result.encode()))
    context.journal.emit(NodeFinished(node_id=node_id, result=result))


async def _start(context: RunContext, progress: WorkflowProgress, node: Node) -> None:
    if failed := next((parent for parent in node.depends_on if progress.ended[parent] != "completed"), None):
        skipped = NodeResult(status="skipped", error=f"It depends on {failed!r}, which did not complete.")
        return _note_ending(context, progress, node.id, skipped)
    try:
        spec = RunSpec.for_agent(
            await AGENTS.get(context.scope, node.agent_id),
            RunInput(message=await _message(context, node)),
            trigger_id=context.spec.trigger_id,
            approved_tools=context.spec.approved_tools,
            anonymize=combined(*map((progress.anonymized or {}).get, node.depends_on)),
        )
    except (Invalid, NotFound, TooLarge) as error:
        return _note_ending(context, progress, node.id, NodeResult(status="error", error=str(error)))
    child = stage_child(context, "latest-node", spec)  # one step for all, as every claim reads every step
    progress.running[child.run_id] = node.id
    if setting := spec.anonymization:
        progress.anonymized = (progress.anonymized or {}) | {node.id: setting}
    started = NodeStarted(node_id=node.id, agent_id=node.agent_id, node_run_id=child.run_id, thread_id=child.thread_id)
    return context.journal.emit(started)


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


async def _stored_progress(scope: Scope, run_id: str) -> WorkflowProgress:
    item = await scope.table.get(step_key(run_id, PROGRESS_STEP))
    return WorkflowProgress.model_validate_json(item.value) if item else WorkflowProgress()


async def _noted_results(scope: Scope, run_id: str) -> dict[str, NodeResult]:
    items = walk(scope.table, run_partition(run_id), prefix=RESULT)
    return {item.key.sort.removeprefix(RESULT): NodeResult.model_validate_json(item.value) async for item in items}


async def nodes_so_far(scope: Scope, run_id: str) -> tuple[dict[str, str], dict[str, NodeResult]]:
    """By node id: the runs that the workflow waits for, and every result, whether or not it has noted it yet."""
    # In the order that a node passes through them: one that ends between two reads is then in both, not in neither.
    running = (await _stored_progress(scope, run_id)).running
    news = {child.run_id: _node_result(child) for child, _ in await CHILD.answers(scope.table, run_id)}
    noted = await _noted_results(scope, run_id)
    started = {node_id: node_run_id for node_run_id, node_id in running.items()}
    unnoted = {node_id: news[node_run_id] for node_id, node_run_id in started.items() if node_run_id in news}
    return started, unnoted | noted


async def _conclude(context: RunContext, graph: Graph) -> Finished | Failed:
    await context.journal.flush()
    run = context.run
    stored = await _noted_results(context.scope, run.run_id)
    results = {node.id: stored[node.id] for node in graph.nodes}
    run.show_results(results)
    if errors := [f"Node {name!r} failed: {node.error}" for name, node in results.items() if node.status == "error"]:
        return Failed(NODE_FAILED, errors[0] + (f" {len(errors) - 1} more failed too." if errors[1:] else ""))
    parents = {parent for node in graph.nodes for parent in node.depends_on}
    answer = "\n\n".join(output for name, output in (run.outputs or {}).items() if name not in parents)
    context.journal.append_reply(Message(role="assistant", parts=[Text(text=answer)]))
    return Finished(answer)
