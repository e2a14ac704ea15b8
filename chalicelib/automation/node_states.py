"""A workflow's graph, with how far each node has come."""

from typing import Literal

from pydantic import Field

from chalicelib.automation.graphs import in_order
from chalicelib.automation.workflow import nodes_so_far, stored_graph
from chalicelib.platform.errors import NotFound
from chalicelib.resources.scope import Scope
from chalicelib.resources.workflows import Node, NodeStatus
from chalicelib.runs.engine.index import get_run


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
