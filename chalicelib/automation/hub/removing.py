"""Removing a package, and finding what would miss it."""

from contextlib import suppress

from chalicelib.automation.references import TARGETS, Dependent, dependents
from chalicelib.platform.errors import Conflict, NotFound
from chalicelib.platform.table import until_settled
from chalicelib.resources.evals import EVALS, EvalQuery, delete_evaluation
from chalicelib.resources.hub import INSTALLATIONS, HubPart, Installation
from chalicelib.resources.repository import Installable
from chalicelib.resources.scope import Scope
from chalicelib.runs.runtime import Runtime


async def record_of(scope: Scope, package_id: str, part: HubPart) -> Installable | None:
    """None if the owner has deleted it, even if a record of their own has taken its id since."""
    record: Installable | None = await TARGETS[part.kind].find(scope, part.id)
    return record if record and record.hub_package_id == package_id else None


async def outside_dependents(scope: Scope, installed: Installation, *parts: HubPart) -> list[Dependent]:
    """An agent is only offered a skill, and works without it."""
    own = {part.key for part, _ in await _present(scope, installed)}
    needed = [part for part in parts if part.kind != "skill"]
    found = {(each.kind, each.id): each for part in needed for each in await dependents(scope, part.kind, part.id)}
    return [each for key, each in found.items() if key not in own]


async def _present(scope: Scope, installed: Installation) -> list[tuple[HubPart, Installable]]:
    return [(part, record) for part in installed.parts if (record := await record_of(scope, installed.id, part))]


async def plan_removal(scope: Scope, package_id: str) -> tuple[list[HubPart], list[Dependent]]:
    installed = await INSTALLATIONS.get(scope, package_id)
    parts = [part for part, _ in await _present(scope, installed)]
    return parts, await outside_dependents(scope, installed, *parts)


async def remove_package(runtime: Runtime, scope: Scope, package_id: str, *, force: bool) -> None:
    """Its evaluations go first. If that is cut short, the package is still whole and can be removed again."""
    _, users = await plan_removal(scope, package_id)
    if users and not force:
        names = ", ".join(f"the {each.kind.replace('mcp_', 'MCP ')} {each.name!r}" for each in users[:20])
        raise Conflict(f"{package_id} is used by {names}. Give force=true to remove it anyway.", code="in_use")
    for evaluation in (await EVALS.page(scope, EvalQuery(), lambda each: each.hub_package_id == package_id)).items:
        with suppress(NotFound):
            await delete_evaluation(scope, evaluation.id)

    async def attempt() -> list[tuple[HubPart, Installable]]:
        installed = await INSTALLATIONS.get(scope, package_id)
        batch, present = scope.batch(), await _present(scope, installed)
        for part, record in present:
            await TARGETS[part.kind].stage_deletion(batch, scope, record)
        INSTALLATIONS.stage_removal(batch, scope, installed)
        await batch.commit()
        return present

    for part, _ in await until_settled(attempt):
        if part.kind == "mcp_server":
            await runtime.mcp.stop(scope, part.id, forget=True)
