"""The graphs of workflows' runs."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.automation.node_states import NodeState, node_states

routes = Routes(__name__)


@routes.get("/v1/runs/{id}/graph", needs="config:read", envelope="nodes", streams=True)
async def get_graph(call: Call, id: str) -> list[NodeState]:
    """A workflow run's nodes, parents first, with how far each has come."""
    return await node_states(call.scope, id)
