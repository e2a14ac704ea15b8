"""What is checked when an MCP server is saved."""

from urllib.parse import urlsplit

from chalicelib.platform.batch import Batch
from chalicelib.platform.egress import check_url
from chalicelib.platform.errors import Conflict, Forbidden, Invalid
from chalicelib.resources.connections import CONNECTIONS
from chalicelib.resources.mcp_servers import MCP_SERVERS, McpFields, StoredMcpServer
from chalicelib.resources.patch import Patch
from chalicelib.resources.scope import Scope
from chalicelib.tools.mcp.sign_in import drop_tokens, keeps_sign_in
from chalicelib.tools.registry import Registry

CREDENTIALS = ("auth_token", "headers", "credential_id", "oauth_connection_id")


def origin(url: str | None) -> tuple[str, str | None, int] | None:
    if not url:
        return None
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def patched(before: McpFields, patch: Patch[McpFields]) -> McpFields:
    """Applies a patch. Credentials were given for one origin, so at another only those in the patch count."""
    after = patch.merged(before)
    _check_urls(after)
    if (origin(after.url), after.is_process) == (origin(before.url), before.is_process):
        return after
    return patch.merged(before.model_copy(update=dict.fromkeys(CREDENTIALS)))


async def check_server(scope: Scope, fields: McpFields, before: McpFields | None) -> None:
    platform = scope.platform
    if scope.principal.role and not scope.principal.can("commands") and _reaches_the_host(fields, before):
        message = "Only an admin key may set an MCP server's command, args, env or a specPath that is a file."
        raise Forbidden(message, code="commands_not_allowed")
    if platform.exposed and not (scope.principal.can("commands") or platform.settings.allow_commands):
        if _reaches_the_host(fields, before):
            raise _gated("set an MCP server's command, args, env or a specPath that is a file")
        if _directs_a_connector(fields, before):
            raise _gated("give an MCP server a connector, or change where or how that connector's token is sent")
    check_fields(fields)
    for path, name in (("oauthConnectionId", "oauth_connection_id"), ("credentialId", "credential_id")):
        given = getattr(fields, name)
        if given and given != getattr(before, name, None) and not await CONNECTIONS.find(scope, given):
            raise Invalid.field(path, "there is no connection with this id; GET /v1/connectors lists them")


async def stage_server(batch: Batch, scope: Scope, stored: StoredMcpServer, after: McpFields) -> StoredMcpServer:
    """Checks and stages a change. To switch on what a sync has brought is like adding it."""
    vault = scope.platform.vault
    await check_server(scope, after, None if stored.needs_review and after.enabled else stored.opened(vault))
    return await stage_unchecked(batch, scope, stored, StoredMcpServer.sealed(stored, after, vault))


async def stage_unchecked(batch: Batch, scope: Scope, old: StoredMcpServer, new: StoredMcpServer) -> StoredMcpServer:
    """The sign-in stays only if its tokens still go to the same place."""
    if keeps_sign_in(old.opened(scope.platform.vault), new.opened(scope.platform.vault)):
        new.signed_in_at = old.signed_in_at
    elif old.signed_in_at:
        await drop_tokens(batch, scope, old.id)
    return MCP_SERVERS.stage(batch, scope, new)


def require_usable_id(tools: Registry, server_id: str) -> None:
    if server_id == "processes" or tools.has_built_in(server_id):
        raise Conflict(f"The id {server_id!r} is reserved: it names a route or a built-in tool.", code="id_taken")


def check_fields(fields: McpFields) -> None:
    """The checks that hold on any server."""
    _check_urls(fields)
    _check_kind(fields)


def _gated(action: str) -> Forbidden:
    return Forbidden(
        f"This server can be reached from outside, so the API token may not {action}. "
        "Use the relay secret, or start it with SKERRY_ALLOW_COMMANDS=1.",
        code="commands_not_allowed",
    )


def _reaches_the_host(fields: McpFields, before: McpFields | None) -> bool:
    reaches = fields.command or fields.args or fields.env or fields.spec_file
    return bool(reaches) and _differs(fields, before, "command", "args", "env", "spec_file", "is_process")


def _directs_a_connector(fields: McpFields, before: McpFields | None) -> bool:
    """A path or a header counts too: one origin can serve many owners, and can echo what it is sent."""
    names = (*CREDENTIALS, "url", "spec_path", "is_process", "auth_type", "auth_header")
    return bool(fields.oauth_connection_id or fields.credential_id) and _differs(fields, before, *names)


def _differs(fields: McpFields, before: McpFields | None, *names: str) -> bool:
    return any((getattr(fields, name) or None) != (getattr(before, name, None) or None) for name in names)


def _check_urls(fields: McpFields) -> None:
    for path, url in (("url", fields.url), ("specPath", None if fields.spec_file else fields.spec_path)):
        if url:
            check_url(url, path)
            if "@" in urlsplit(url).netloc:
                raise Invalid.field(path, "a URL is shown in replies, so give its password as authToken instead")


def _check_kind(fields: McpFields) -> None:
    if fields.spec_type and not fields.spec_path:
        raise Invalid.field("specPath", "specType needs the URL or file of the document")
    if fields.spec_path:
        if fields.command:
            raise Invalid.field("command", "tools come from a command or from specPath, not from both")
        if not fields.url and any(getattr(fields, name) for name in CREDENTIALS):
            raise Invalid.field("url", "credentials need the API's own URL, so that the document cannot redirect them")
    elif fields.is_process:
        if not fields.command:
            raise Invalid.field("command", "a local server needs the command that starts it")
        if fields.transport_type not in (None, "stdio"):
            raise Invalid.field("transportType", "a local server speaks stdio")
    elif not fields.url:
        raise Invalid.field("url", "a remote server needs its URL")
    elif fields.transport_type == "stdio":
        raise Invalid.field("transportType", "a remote server speaks streamable-http or sse")
