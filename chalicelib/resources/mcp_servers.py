"""MCP servers: a command or a URL that gives tools."""

import hashlib
import re
from typing import Annotated, Literal

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.platform.secrets import Vault
from chalicelib.platform.table import Key
from chalicelib.resources.api_catalogs import Approval
from chalicelib.resources.base import CamelModel, HeaderName, Id, Name, Time
from chalicelib.resources.connections import ConnectionStatus, StoredConnection
from chalicelib.resources.repository import Installable, Record, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import stage_asking_again

SEPARATOR = "__"
PLAIN_ID = re.compile(r"[A-Za-z](?:_?[A-Za-z0-9-])*")
LONGEST_PLAIN_ID = 32

Argument = Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=32_000)]
VariableName = Annotated[str, Field(pattern=r"^[^=\x00]+$", max_length=500)]
HeaderValue = Annotated[str, Field(pattern=r"^\s*[ -~]*\s*$", max_length=16_000)]
"""White space around it, as after a paste, is dropped when it is sent."""


class McpSettings(CamelModel):
    name: Name
    server_type: Literal["local", "remote"]
    description: str | None = Field(None, max_length=10_000)
    enabled: bool = True
    command: Argument | None = None
    args: list[Argument] | None = Field(None, max_length=200)
    url: str | None = None
    transport_type: Literal["stdio", "sse", "http", "streamable-http", "streamable_http"] | None = None
    auth_type: Literal["none", "bearer", "basic", "api_key", "apiKey", "header", "oauth"] | None = None
    auth_header: HeaderName | None = None
    oauth_connection_id: Id | None = None
    spec_type: Literal["openapi", "swagger"] | None = None
    spec_path: Argument | None = Field(None, description="The URL or file of an OpenAPI document.")
    timeout_ms: int | None = Field(None, ge=1, le=600_000, description="For one call; 60,000 if unset.")
    approval: Approval | None = None

    @property
    def seconds(self) -> float:
        return (self.timeout_ms or 60_000) / 1000

    @property
    def is_process(self) -> bool:
        return self.server_type == "local" and not self.spec_path

    @property
    def spec_file(self) -> str | None:
        return None if (self.spec_path or "").lower().startswith(("http://", "https://")) else self.spec_path


class McpSecrets(CamelModel):
    auth_token: HeaderValue | None = None
    headers: dict[HeaderName, HeaderValue] | None = Field(None, max_length=100)
    env: dict[VariableName, Argument] | None = Field(None, max_length=200)
    credential_id: Id | None = None


class McpFields(McpSecrets, McpSettings):
    pass


class NewMcpServer(McpFields):
    id: Id


class McpServer(McpSettings, Installable):
    has_auth_token: bool = False
    header_names: list[str] | None = None
    signed_in_at: Time | None = Field(None, description="Set while it is signed in to with its own OAuth.")
    sign_in_status: ConnectionStatus | None = None
    needs_review: bool | None = Field(
        None, description="A sync switched it off. Switching it on takes the rights that adding it would."
    )


class StoredMcpServer(McpServer):
    sealed_secrets: str = ""

    def opened(self, vault: Vault) -> McpFields:
        secrets = McpSecrets.model_validate_json(vault.open(self.sealed_secrets))
        return McpFields(**dict(self.narrow_to(McpSettings)), **dict(secrets))

    @classmethod
    def sealed(cls, record: Record, fields: McpFields, vault: Vault) -> "StoredMcpServer":
        return cls(
            **dict(record.narrow_to(Installable if isinstance(record, Installable) else Record)),
            **dict(fields.narrow_to(McpSettings)),
            needs_review=record.needs_review if isinstance(record, McpServer) and not fields.enabled else None,
            has_auth_token=bool(fields.auth_token),
            header_names=list(fields.headers or {}) or None,
            sealed_secrets=vault.seal(fields.narrow_to(McpSecrets).encode().decode()),
        )


def prefix_of(server_id: str) -> str:
    """Returns the start of a server's tool names. It never holds the separator, so the first one in a name ends it."""
    if len(server_id) <= LONGEST_PLAIN_ID and PLAIN_ID.fullmatch(server_id):
        return server_id
    # No id starts with an underscore, so this is no other server's plain id.
    return f"_{re.sub(r'[^A-Za-z0-9]', '-', server_id)[:15]}-{hashlib.sha256(server_id.encode()).hexdigest()[:8]}"


def is_tool_of(server_id: str, tool: str) -> bool:
    return tool.startswith(prefix_of(server_id) + SEPARATOR)


MCP_SIGN_INS = Repository("sign-in", StoredConnection, "mcp-sign-ins")
"""Each has its server's id. It is an item apart, so that a refresh is no change to the server."""


class McpServers(Repository[StoredMcpServer]):
    async def stage_deletion(self, batch: Batch, scope: Scope, record: StoredMcpServer) -> None:
        await super().stage_deletion(batch, scope, record)
        await stage_asking_again(batch, scope.profile_id, lambda tool: is_tool_of(record.id, tool))

    def belongings(self, scope: Scope, record: StoredMcpServer) -> list[Key]:
        return [MCP_SIGN_INS.key(scope, record.id)]


MCP_SERVERS = McpServers("MCP server", StoredMcpServer, "mcp-servers")
