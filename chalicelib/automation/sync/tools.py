"""Skills, functions and MCP servers."""

import asyncio

from chalicelib.automation.sync.kind import Arrival, Kind, copy_id, copy_name, digest_of
from chalicelib.automation.sync.masking import (
    masked_arguments,
    masked_url,
    origins_in,
    refilled_arguments,
    refilled_url,
)
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict
from chalicelib.resources.agent_secrets import MASK
from chalicelib.resources.base import new_id
from chalicelib.resources.functions import FUNCTIONS, Function, FunctionFields
from chalicelib.resources.mcp_servers import (
    MCP_SERVERS,
    McpFields,
    McpSecrets,
    McpSettings,
    NewMcpServer,
    StoredMcpServer,
)
from chalicelib.resources.repository import Record
from chalicelib.resources.scope import Scope
from chalicelib.resources.skills import SKILLS, Skill, SkillFields
from chalicelib.resources.sync import Parcel
from chalicelib.runs.runtime import Runtime
from chalicelib.tools.functions.checks import check_function
from chalicelib.tools.mcp.saving import CREDENTIALS, check_fields, origin, require_usable_id, stage_unchecked

CONNECTION = ("server_type", "command", "args", "url", "spec_path", "auth_type", "auth_header")
"""The fields that say what is run, or where and how credentials are sent."""


class SkillKind(Kind[Skill, SkillFields]):
    records = SKILLS
    shape = SkillFields

    def name_of(self, record: Skill) -> str:
        return record.display_name or record.id

    async def share(self, scope: Scope, record: Skill) -> SkillFields:
        return record.narrow_to(SkillFields)

    def as_copy(self, record_id: str, content: SkillFields, tag: str) -> tuple[str, SkillFields]:
        name = copy_name(content.display_name or "Skill")
        return copy_id(record_id, tag), content.model_copy(update={"display_name": name})

    async def store(
        self, arrival: Arrival[SkillFields], old: Skill | None, stamp: str | None, batch: Batch
    ) -> list[str]:
        if old:
            SKILLS.stage(batch, arrival.scope, old.model_copy(update=dict(arrival.content)))
        else:
            await SKILLS.stage_new(batch, arrival.scope, Skill(id=arrival.id, **dict(arrival.content)))
        await batch.commit()
        return []


class FunctionKind(Kind[Function, FunctionFields]):
    """A function goes by its name, as it does for agents. Two that were made apart under one name are then one."""

    records = FUNCTIONS
    shape = FunctionFields

    def partition(self, scope: Scope) -> str:
        return FUNCTIONS.name_key(scope, "").partition

    async def find(self, scope: Scope, record_id: str) -> Function | None:
        named = await scope.table.get(FUNCTIONS.name_key(scope, record_id))
        function = await FUNCTIONS.find(scope, named.value.decode()) if named else None
        return function if function and function.name == record_id else None

    def name_of(self, record: Function) -> str:
        return record.name

    async def share(self, scope: Scope, record: Function) -> FunctionFields:
        return record.narrow_to(FunctionFields)

    def describe(self, scope: Scope, record: Function, parcel: Parcel) -> None:
        parcel.record_id = record.id

    async def check(self, arrival: Arrival[FunctionFields]) -> None:
        if arrival.content.name != arrival.id or arrival.runtime.tools.has_built_in(arrival.id):
            raise Conflict(f"The name {arrival.content.name[:64]!r} is a built-in tool's, or is not this function's.")
        await asyncio.to_thread(check_function, arrival.content)

    def as_copy(self, record_id: str, content: FunctionFields, tag: str) -> tuple[str, FunctionFields]:
        name = f"{record_id[:46].rstrip('_')}_conflict_{tag[:8]}"
        return name, content.model_copy(update={"name": name})

    async def store(
        self, arrival: Arrival[FunctionFields], old: Function | None, stamp: str | None, batch: Batch
    ) -> list[str]:
        scope = arrival.scope
        if old:
            FUNCTIONS.stage(batch, scope, old.model_copy(update=dict(arrival.content)))
        else:
            wanted = f"fn_{digest_of(arrival.id)[:27]}" if arrival.original else arrival.parcel.record_id
            record_id = wanted if wanted and not await FUNCTIONS.find(scope, wanted) else new_id("fn")
            await FUNCTIONS.stage_new(batch, scope, Function(id=record_id, **dict(arrival.content)))
        await batch.commit()
        return []


def _bare(server: McpSettings) -> McpSettings:
    """Each installation has its own switch, its own connections and its own keys."""
    bare = server.narrow_to(McpSettings)
    bare.enabled, bare.oauth_connection_id = True, None
    bare.url = bare.url and masked_url(bare.url)
    bare.spec_path = bare.spec_file or (bare.spec_path and masked_url(bare.spec_path))
    bare.command = bare.command and masked_arguments([bare.command])[0]
    bare.args = masked_arguments(bare.args or ()) or None
    return bare


def _with_own(bare: McpSettings, own: McpFields) -> McpFields:
    """Credentials stay while the origin does, and variables while the program and the hosts in its arguments do."""
    fields = McpFields(**dict(bare) | {"enabled": own.enabled})
    fields.url = fields.url and refilled_url(fields.url, own.url)
    if fields.spec_path and not fields.spec_file:
        fields.spec_path = refilled_url(fields.spec_path, own.spec_path)
    if fields.is_process != own.is_process:
        return fields
    if origin(fields.url) == origin(own.url):
        fields = fields.model_copy(update={name: getattr(own, name) for name in CREDENTIALS})
    if bare.command == _bare(own).command and origins_in(bare.args or ()) <= origins_in(own.args or ()):
        fields.command, fields.env = own.command, own.env
        fields.args = refilled_arguments(bare.args or [], own.args or []) or None
    return fields


def _secret_names(fields: McpFields) -> list[str]:
    names = []
    for name, value in fields.narrow_to(McpSecrets).to_json().items():
        names += [f"{name}.{each}" for each in value] if isinstance(value, dict) else [name]
    return names + ["oauthConnectionId"] * bool(fields.oauth_connection_id)


def _connection(server: McpSettings) -> list[object]:
    return [getattr(server, name) or None for name in CONNECTION]


def _has_secrets(fields: McpFields) -> bool:
    return bool(_secret_names(fields)) or _connection(fields) != _connection(_bare(fields))


class McpServerKind(Kind[StoredMcpServer, McpSettings]):
    records = MCP_SERVERS
    shape = McpSettings

    def name_of(self, record: StoredMcpServer) -> str:
        return record.name

    async def share(self, scope: Scope, record: StoredMcpServer) -> McpSettings:
        return _bare(record)

    def describe(self, scope: Scope, record: StoredMcpServer, parcel: Parcel) -> None:
        parcel.enabled, parcel.withheld = record.enabled, _secret_names(record.opened(scope.platform.vault))

    async def check(self, arrival: Arrival[McpSettings]) -> None:
        require_usable_id(arrival.runtime.tools, arrival.id)
        check_fields(NewMcpServer(id=arrival.id, **dict(_bare(arrival.content))))

    def as_copy(self, record_id: str, content: McpSettings, tag: str) -> tuple[str, McpSettings]:
        return copy_id(record_id, tag), content.model_copy(update={"name": copy_name(content.name)})

    async def store(
        self, arrival: Arrival[McpSettings], old: StoredMcpServer | None, stamp: str | None, batch: Batch
    ) -> list[str]:
        scope, bare, vault = arrival.scope, _bare(arrival.content), arrival.scope.platform.vault
        before = old.opened(vault) if old else None
        enabled = arrival.parcel.enabled and not arrival.original
        fields = _with_own(bare, before) if before else McpFields(**dict(bare) | {"enabled": enabled})
        check_fields(fields)
        is_moved = before is None or _connection(fields) != _connection(before)
        had_secrets = bool(old and before and (old.signed_in_at or _has_secrets(before)))
        is_incomplete = MASK in str(_connection(fields))
        needs_review = is_moved and bool(
            fields.command or fields.args or fields.spec_file or had_secrets or is_incomplete
        )
        fields.enabled &= not needs_review
        server = StoredMcpServer.sealed(old or Record(id=arrival.id), fields, vault)
        if needs_review:
            server.needs_review = True
        if old:
            await stage_unchecked(batch, scope, old, server)
        else:
            await MCP_SERVERS.stage_new(batch, scope, server)
        await batch.commit()
        if is_moved:
            await arrival.runtime.mcp.stop(scope, arrival.id)
        dropped = [name for name in _secret_names(before) if name not in _secret_names(fields)] if before else []
        notes = {
            "It is switched off here. Look at what it runs or connects to, then switch it on.": needs_review,
            f"Enter the values that stand as {MASK} in its address or arguments here.": is_incomplete,
            f"Its address or program has changed, so these were dropped here: {', '.join(dropped)}.": dropped,
        }
        return [note for note, applies in notes.items() if applies]

    async def remove(self, runtime: Runtime, scope: Scope, record: StoredMcpServer, batch: Batch) -> None:
        await super().remove(runtime, scope, record, batch)
        await runtime.mcp.stop(scope, record.id, forget=True)
