"""Copying, exporting and importing agents."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.automation import copying, packages
from chalicelib.automation.copying import Copy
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


@routes.post("/v1/agents/import/preview", needs="config:read", envelope="warnings")
async def preview_import(call: Call, body: Wrapped) -> list[str]:
    """The warnings that installing a package would give. Nothing is stored."""
    return (await packages.plan_import(call.runtime, call.scope, body.package)).warnings


@routes.post("/v1/agents/{id}/copy", needs="config:write", status=201)
async def copy_agent(call: Call, id: str, body: Copy) -> Imported:
    """Copy an agent under another id. The copy is not public."""
    return await copying.copy_agent(call.scope, id, body)
