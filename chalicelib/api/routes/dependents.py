"""What depends on a thing."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.automation.references import Dependent, Target, dependents
from chalicelib.resources.base import CamelModel, Id

routes = Routes(__name__)


class DependentsQuery(CamelModel):
    kind: Target
    id: Id


@routes.get("/v1/dependents", needs="config:read", envelope="dependents")
async def list_dependents(call: Call, query: DependentsQuery) -> list[Dependent]:
    """List the records that name a thing, and would miss it if it were deleted."""
    return await dependents(call.scope, query.kind, query.id)
