"""Listing, installing and updating packages. Each change is one transaction, and a plan is that one not committed."""

import hashlib
from dataclasses import dataclass, field

from pydantic_core import to_json

from chalicelib.automation.hub.abilities import abilities_of, lowered_guards
from chalicelib.automation.hub.kinds import SAVE, Saving, fields_of
from chalicelib.automation.hub.merging import Merge, Path, fill_masks, is_as_published, is_secret
from chalicelib.automation.hub.package import HubPackage
from chalicelib.automation.hub.removing import outside_dependents, record_of
from chalicelib.automation.hub.source import read_index, read_package
from chalicelib.automation.references import TARGETS
from chalicelib.automation.requirements import enabled_tools, unmet
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict, Invalid, Problem, SkerryError, StorageUnavailable
from chalicelib.platform.table import ABSENT, MAX_WRITES, ConditionFailed, until_settled, version_of
from chalicelib.resources.agent_secrets import MASK
from chalicelib.resources.agents import Agent
from chalicelib.resources.base import invalid_fields
from chalicelib.resources.functions import Function
from chalicelib.resources.hub import (
    INSTALLATIONS,
    Agreement,
    HubListing,
    HubPart,
    HubPlan,
    Installation,
    ListedPackage,
    PartChange,
    PublishedPart,
    Release,
)
from chalicelib.resources.mcp_servers import is_tool_of
from chalicelib.resources.repository import Installable
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import read_settings
from chalicelib.runs.runtime import Runtime

STAND_IN = "0" * 64
"""Passes for any secret that has not been given, in a transaction that is never committed."""


async def list_packages(scope: Scope) -> HubListing:
    try:
        entries, problem = await read_index(scope.platform), None
    except SkerryError as error:
        entries, problem = {}, str(error)
    listed = {entry.id: ListedPackage(**dict(entry.narrow_to(Release))) for entry in entries.values()}
    for installed in await INSTALLATIONS.all(scope):
        shown = listed.setdefault(installed.id, ListedPackage(**dict(installed.release)))
        shown.installed_version, shown.agent_id = installed.release.version, await agent_id_of(scope, installed)
        shown.eval_cases = len(installed.evals) if shown.agent_id else 0
        if entry := entries.get(installed.id):
            shown.has_update = entry.order >= installed.release.order and entry.sha256.lower() != installed.checksum
    return HubListing(packages=sorted(listed.values(), key=lambda each: each.id), problem=problem)


async def agent_id_of(scope: Scope, installed: Installation) -> str | None:
    """None if the package has no agent, or the owner has deleted it."""
    part = next((part for part in installed.parts if part.kind == "agent"), None)
    return part.id if part and await record_of(scope, installed.id, part) else None


async def plan_package(runtime: Runtime, scope: Scope, package_id: str) -> HubPlan:
    package, checksum = await read_package(scope.platform, package_id)
    return (await until_settled(lambda: _staged(runtime, scope, package, checksum, {}))).plan


async def put_package(runtime: Runtime, scope: Scope, package_id: str, agreed: Agreement, *, update: bool) -> HubPlan:
    package, checksum = await read_package(scope.platform, package_id)

    async def attempt() -> HubPlan:
        change = await _staged(runtime, scope, package, checksum, agreed.secrets)
        plan = change.plan
        if plan.is_current:
            return plan
        if update and not plan.installed_version:
            raise INSTALLATIONS.missing(package_id)
        if plan.installed_version and not update:
            message = f"Version {plan.installed_version} of {package_id} is installed. Update it instead."
            raise Conflict(message, code="already_installed")
        if agreed.consent and agreed.consent != plan.consent:
            message = f"This consent is not for what {package_id} now is and asks for. Read its plan again."
            raise Conflict(message, code="consent_stale")
        if not agreed.consent and (plan.abilities or not update):
            raise Conflict(f"Read the plan of {package_id}, and send its consent.", code="consent_required")
        if missing := [name for name in plan.secrets if not agreed.secrets.get(name)]:
            raise invalid_fields([Problem(f"secrets.{name}", "the package needs this") for name in missing])
        await change.batch.commit()
        return plan

    plan = await until_settled(attempt)
    for part in plan.parts:
        if part.kind == "mcp_server" and part.action in ("change", "remove"):
            await runtime.mcp.stop(scope, part.id, forget=part.action == "remove")
    return plan


@dataclass
class _Change:
    runtime: Runtime
    scope: Scope
    batch: Batch
    plan: HubPlan
    secrets: dict[str, str]
    switched_on: list[str] = field(default_factory=list)
    """The tools of the package's agent after the change, also where that agent becomes the owner's."""

    def note(self, part: HubPart, action: str) -> None:
        self.plan.parts.append(PartChange.model_validate(dict(part.narrow_to(HubPart)) | {"action": action}))

    async def put(self, part: PublishedPart, old: PublishedPart | None) -> None:
        record = await record_of(self.scope, self.plan.package.id, part)
        if old and not record:
            self.plan.kept.append(f"The {part.title} stays deleted.")
            return self.note(part, "none")
        own, fields = await fields_of(self.scope, record) if record else None, part.fields
        if record:
            fields = (merge := Merge())((old or part).fields, own, part.fields)
            for path, is_contested in merge.kept.items():
                contested = ", in place of the package's new value" if is_contested else ""
                self.plan.kept.append(f"The {part.title} keeps your {'.'.join(path)}{contested}.")
            for path in merge.dropped:
                self.plan.warnings.append(f"The {part.title} moves to another host, without your {'.'.join(path)}.")
        elif await TARGETS[part.kind].find(self.scope, part.id):
            raise Conflict(f"The id {part.id!r} is taken, by a record that is not this package's.", code="id_taken")

        def secret(path: Path) -> str:
            if not is_secret(path):
                return MASK
            self.plan.secrets.append(name := ".".join((part.id, *path)))
            return self.secrets.get(name) or STAND_IN

        fields = fill_masks(fields, secret)
        if fields != own:
            target = record or Installable(id=part.id, hub_package_id=self.plan.package.id)
            await SAVE[part.kind](Saving(self.runtime, self.scope, self.batch, target, fields))
        if part.kind == "agent":
            self.switched_on += enabled_tools(Agent.model_validate(fields | {"id": part.id}))
        return self.note(part, "none" if fields == own else "change" if record else "add")

    async def retire(self, old: PublishedPart, installed: Installation) -> None:
        """Removes what the new version lacks, unless the owner has changed it or uses it."""
        if not (record := await record_of(self.scope, installed.id, old)):
            return
        is_changed = not is_as_published(await fields_of(self.scope, record), old.fields)
        if is_changed or self._is_switched_on(old, record) or await outside_dependents(self.scope, installed, old):
            self.switched_on += enabled_tools(record) if isinstance(record, Agent) else []
            TARGETS[old.kind].stage(self.batch, self.scope, record.model_copy(update={"hub_package_id": None}))
            reason = "you have changed it" if is_changed else "something else uses it"
            self.plan.kept.append(f"The {old.title} has left the package, and stays as your own because {reason}.")
        else:
            await TARGETS[old.kind].stage_deletion(self.batch, self.scope, record)
            self.note(old, "remove")

    def _is_switched_on(self, part: HubPart, record: Installable) -> bool:
        if isinstance(record, Function):
            return not {record.id, record.name}.isdisjoint(self.switched_on)
        return part.kind == "mcp_server" and any(x == part.id or is_tool_of(part.id, x) for x in self.switched_on)


async def _staged(
    runtime: Runtime, scope: Scope, package: HubPackage, checksum: str, secrets: dict[str, str]
) -> _Change:
    installed, abilities = await INSTALLATIONS.find(scope, package.id), await abilities_of(runtime, scope, package)
    asked = [each for each in abilities if not (installed and each in installed.abilities)]
    asked += lowered_guards(installed, package) if installed else []
    plan = HubPlan(
        package=package.narrow_to(Release),
        installed_version=installed.release.version if installed else None,
        consent=hashlib.sha256(to_json([checksum, asked])).hexdigest()[:32],
    )
    change = _Change(runtime, scope, scope.batch(), plan, secrets)
    if installed and installed.checksum == checksum:
        plan.is_current = True
        return change
    if installed and package.order < installed.release.order:
        message = f"The hub has {package.id} {package.version}, which is older than {plan.installed_version}."
        raise Conflict(f"{message} To go back, remove the package and install it again.", code="older_version")
    plan.abilities = asked
    old, parts = {part.key: part for part in (installed.parts if installed else [])}, package.parts()
    for part in parts:
        try:
            await change.put(part, old.pop(part.key, None))
        except StorageUnavailable:
            raise
        except SkerryError as error:
            key = INSTALLATIONS.key(scope, package.id)
            if version_of(await scope.table.get(key)) != (installed.version if installed else ABSENT):
                raise ConditionFailed([key]) from None  # what it met was the same package, installed meanwhile
            message = f"The {part.title} of {package.id} cannot be saved, so nothing was changed. {error}"
            raise type(error)(message, code=error.code) from None
    if installed:
        for part in sorted(old.values(), key=lambda each: each.kind != "agent"):  # if it stays, so do its tools
            await change.retire(part, installed)
    fields = {"release": plan.package, "checksum": checksum, "parts": parts, "abilities": abilities}
    record = Installation.model_validate(dict(installed or {}) | fields | {"id": package.id, "evals": package.evals})
    INSTALLATIONS.stage(change.batch, scope, record)
    if len(change.batch.writes) + len(scope.fences) > MAX_WRITES:
        raise Invalid(f"This update changes too many records at once. Remove {package.id}, and install it again.")
    plan.warnings += await _left_to_do(runtime, scope, package) + ([] if installed else package.setup)
    return change


async def _left_to_do(runtime: Runtime, scope: Scope, package: HubPackage) -> list[str]:
    warnings = [
        f"The MCP server {server.name!r} is a command, and this server starts none."
        for server in package.mcp_servers
        if server.is_process and not runtime.mcp.launcher
    ]
    settings = await read_settings(scope.table)
    unasked = [name for name, mode in settings.tool_approval_modes.items() if mode == "approve_all"]
    for name in dict.fromkeys([*settings.always_allowed_tools.get(scope.profile_id, ()), *unasked]):
        if package.brings_tool(name) or package.brings_tool(name.rpartition(".")[0]):
            warnings.append(f"Your settings let {name} run without asking.")
    if package.agent:
        agent = Agent.model_validate(fill_masks(package.agent.to_json(), lambda _: STAND_IN))
        switches = agent.default_settings.enabled_tools
        switches.update({name: False for name in switches if package.brings_tool(name)})
        warnings += [warning async for warning in unmet(runtime, scope, agent, [])]
    return warnings
