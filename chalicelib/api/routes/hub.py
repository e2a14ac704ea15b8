"""The hub."""

from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.automation.evals.running import start_evaluation
from chalicelib.automation.references import Dependent
from chalicelib.platform.errors import Invalid
from chalicelib.resources.base import CamelModel
from chalicelib.resources.evals import EvalOptions, Evaluation
from chalicelib.resources.hub import INSTALLATIONS, Agreement, HubListing, HubPart, HubPlan
from chalicelib.resources.server_settings import ModelName

routes = Routes(__name__)


class Removal(CamelModel):
    parts: list[HubPart] = Field(description="What goes, with the owner's changes to it.")
    dependents: list[Dependent] = Field(description="The records outside the package that name one of those.")


class RemovalQuery(CamelModel):
    force: bool = Field(False, description="Remove it even if it has dependents.")


class PackageEval(CamelModel):
    model: ModelName | None = Field(None, description="In place of the agent's.")


@routes.get("/v1/hub/packages", needs="config:read")
async def list_hub_packages(call: Call) -> HubListing:
    """List the hub's packages, and those that are installed."""
    from chalicelib.automation.hub.installing import list_packages

    return await list_packages(call.scope)


@routes.get("/v1/hub/packages/{id}/plan", needs="config:write", envelope="plan")
async def plan_hub_package(call: Call, id: str) -> HubPlan:
    """What installing or updating a package would do and allow. It fails as that would, and stores nothing."""
    from chalicelib.automation.hub.installing import plan_package

    return await plan_package(call.runtime, call.scope, id)


@routes.post("/v1/hub/packages/{id}/install", needs="config:write", envelope="plan")
async def install_hub_package(call: Call, id: str, body: Agreement) -> HubPlan:
    """Install a package, whole or not at all. Doing it again changes nothing."""
    from chalicelib.automation.hub.installing import put_package

    return await put_package(call.runtime, call.scope, id, body, update=False)


@routes.post("/v1/hub/packages/{id}/update", needs="config:write", envelope="plan")
async def update_hub_package(call: Call, id: str, body: Agreement) -> HubPlan:
    """Update a package, and keep what its owner has changed."""
    from chalicelib.automation.hub.installing import put_package

    return await put_package(call.runtime, call.scope, id, body, update=True)


@routes.get("/v1/hub/packages/{id}/removal", needs="config:read")
async def plan_hub_removal(call: Call, id: str) -> Removal:
    """What removing a package would delete, and what depends on that."""
    from chalicelib.automation.hub.removing import plan_removal

    parts, dependents = await plan_removal(call.scope, id)
    return Removal(parts=parts, dependents=dependents)


@routes.delete("/v1/hub/packages/{id}", needs="config:write")
async def remove_hub_package(call: Call, id: str, query: RemovalQuery) -> None:
    """Remove a package with its records and the results of its evals. Its agent's threads stay."""
    from chalicelib.automation.hub.removing import remove_package

    await remove_package(call.runtime, call.scope, id, force=query.force)


@routes.post("/v1/hub/packages/{id}/evals", needs="customize_runs", envelope="eval", status=201)
async def evaluate_hub_package(call: Call, id: str, body: PackageEval) -> Evaluation:
    """Try an installed package's agent, as it is now, on the package's cases."""
    from chalicelib.automation.hub.installing import agent_id_of

    installed = await INSTALLATIONS.get(call.scope, id)
    if not installed.evals:
        raise Invalid(f"The package {id} has no evals.")
    if not (agent_id := await agent_id_of(call.scope, installed)):
        raise Invalid(f"The agent of {id} has been deleted. To get it back, remove the package and install it again.")
    name = f"{installed.release.name} {installed.release.version}"
    options = EvalOptions(agent_id=agent_id, name=name, model=body.model)
    return await start_evaluation(call.scope, options, installed.evals, id)
