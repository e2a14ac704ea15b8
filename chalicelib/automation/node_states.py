"""A workflow's graph, with how far each node has come."""

from typing import Literal

from pydantic import Field

from chalicelib.automation.graphs import in_order
from chalicelib.automation.workflow import RESULT, Progress
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import walk
from chalicelib.resources.scope import Scope
from chalicelib.resources.workflows import Node, NodeResult, NodeStatus
from chalicelib.runs.index import get_run
from chalicelib.runs.journal import STEP_PREFIX
from chalicelib.runs.records import Brief, run_key, run_partition


class NodeState(Node):
    status: NodeStatus | Literal["waiting", "running", "cancelled"]
    run_id: str | None = Field(None, description="The node's own run, once it has started.")
    content: str | None = None
    error: str | None = None


async def node_states(scope: Scope, run_id: str) -> list[NodeState]:
    """Each node comes after those that it depends on."""
    run = await get_run(scope, run_id)
    brief = await scope.table.get(run_key(run_id, "brief"))
    if not (graph := Brief.model_validate_json(brief.value).graph if brief else None):
        raise NotFound(f"The run {run_id!r} is not a workflow's, and has no graph.")

    # Progress is read first: a node that ends between the two reads is then in both, and not in neither.
    progress = await scope.table.get(run_key(run_id, STEP_PREFIX + "progress"))
    running = Progress.model_validate_json(progress.value).running if progress else {}
    started = {node_id: node_run_id for node_run_id, node_id in running.items()}
    items = walk(scope.table, run_partition(run_id), prefix=RESULT)
    results = {item.key.sort.removeprefix(RESULT): NodeResult.model_validate_json(item.value) async for item in items}

    def state(node: Node) -> NodeState:
        if result := results.get(node.id):
            return NodeState(**dict(node), **result.model_dump(include={"status", "run_id", "content", "error"}))
        if node.id in started:
            status: Literal["running", "cancelled"] = "running" if run.status == "running" else "cancelled"
            return NodeState(**dict(node), status=status, run_id=started[node.id])
        return NodeState(**dict(node), status="waiting" if run.status == "running" else "skipped")

    return [state(node) for node in in_order(graph)]
