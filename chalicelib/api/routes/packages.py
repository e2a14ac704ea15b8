"""Exporting and importing agents."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.automation import packages
from chalicelib.automation.packages import Imported, Package
from chalicelib.resources.base import CamelModel

routes = Routes(__name__)


class Wrapped(CamelModel):
    package: Package


class Exported(Wrapped, Package):
    """The package twice, so that this reply can be saved as a package or posted to the import as it is."""


@routes.post("/v1/agents/{id}/export", needs="config:read")
async def export_agent(call: Call, id: str) -> Exported:
    """An agent as a package, with its skills and triggers and no secret."""
    package = await packages.export_agent(call.scope, id)
    return Exported(**dict(package), package=package)


@routes.post("/v1/agents/import", needs="config:write", status=201)
async def import_agent(call: Call, body: Wrapped) -> Imported:
    """Install a package. Its triggers arrive disabled."""
    return await packages.import_agent(call.runtime, call.scope, body.package)
