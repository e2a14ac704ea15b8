"""How far each of a workflow's nodes has come: while it runs, and when it is cut short, as by a cancel."""

from typing import Literal

from pydantic import Field

from chalicelib.automation.graphs import in_order
from chalicelib.automation.workflow import nodes_so_far, stored_graph
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import Check
from chalicelib.resources.scope import Scope
from chalicelib.resources.usage import Usage
from chalicelib.resources.workflows import Node, NodeResult, NodeStatus
from chalicelib.runs.agent.sub_agents import spent_so_far
from chalicelib.runs.engine.children import CHILD
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.journal import Superseded
from chalicelib.runs.engine.records import StoredRun, inbox_key
from chalicelib.runs.engine.waits import inbox_version


class NodeState(Node):
    status: NodeStatus | Literal["waiting", "running", "cancelled"]
    run_id: str | None = Field(None, description="The node's own run, once it has started.")
    content: str | None = None
    error: str | None = None


async def node_states(scope: Scope, run_id: str) -> list[NodeState]:
    """Each node comes after those that it depends on."""
    run = await get_run(scope, run_id)
    if not (graph := await stored_graph(scope, run_id)):
        raise NotFound(f"The run {run_id!r} is not a workflow's, and has no graph.")

    started, results = await nodes_so_far(scope, run_id)

    def state(node: Node) -> NodeState:
        if result := results.get(node.id):
            return NodeState(**dict(node), **result.model_dump(include={"status", "run_id", "content", "error"}))
        if node.id in started:
            status: Literal["running", "cancelled"] = "running" if run.status == "running" else "cancelled"
            return NodeState(**dict(node), status=status, run_id=started[node.id])
        return NodeState(**dict(node), status="waiting" if run.status == "running" else "skipped")

    return [state(node) for node in in_order(graph)]


STOPPED = "The workflow ended first, so the node's run was cancelled."
NEVER_STARTED = NodeResult(status="skipped", error="The workflow ended before it started.")


async def show_results_so_far(scope: Scope, run: StoredRun) -> None:
    if run.agent_id is not None or run.node_results is not None:
        return
    if not (graph := await stored_graph(scope, run.run_id)):
        return
    started, ended = await nodes_so_far(scope, run.run_id)
    results = {
        node_id: NodeResult(status="error", error=STOPPED, run_id=node_run_id)
        for node_id, node_run_id in started.items()
    } | ended
    run.show_results({node.id: results.get(node.id, NEVER_STARTED) for node in graph.nodes})
    run.usage = sum((result.usage for result in results.values() if result.usage), Usage())
    for node_id in started.keys() - ended.keys():
        run.usage += await spent_so_far(scope, started[node_id]) or Usage()


async def require_no_late_result(batch: Batch, scope: Scope, run: StoredRun) -> None:
    """The ending is written afresh if a node that it shows as stopped has got its own ending in first."""
    if stopped := {result.run_id for result in (run.node_results or {}).values() if result.error == STOPPED}:
        batch.add(Check(inbox_key(run.run_id), await inbox_version(scope.table, run.run_id)))
        if any(child.run_id in stopped for child, _ in await CHILD.answers(scope.table, run.run_id)):
            raise Superseded
