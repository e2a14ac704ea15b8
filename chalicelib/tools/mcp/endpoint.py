"""How a server is reached, with its secrets in the clear, and how those are kept out of what it sends back."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import JsonValue

from chalicelib.resources.mcp_servers import McpFields, StoredMcpServer
from chalicelib.resources.scope import Scope
from chalicelib.tools.connectors.tokens import access_token
from chalicelib.tools.hiding import hidden, in_every_text, spellings
from chalicelib.tools.mcp.sign_in import SignIn
from chalicelib.tools.user_values import NO_SECRETS, RunSecrets, UserValues, names_user_values

TOKEN_PLACEHOLDER = "{{accessToken}}"
SECRET_NAME = re.compile(r"key|token|secret|pass|auth|credential|cookie|dsn|(^|_)pat($|_)", re.IGNORECASE)
URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


@dataclass(frozen=True, repr=False)
class Endpoint:
    """How a server is reached. A connection is kept for as long as its endpoint stays equal."""

    command: Sequence[str]
    env: Mapping[str, str]
    url: str
    transport: str | None
    headers: Mapping[str, str]
    spec_path: str | None
    secrets: Sequence[str]
    per_user: bool = False
    """Its headers depend on who calls, so a connection to it is never shared."""
    sign_in: SignIn | None = None

    @property
    def _tokens(self) -> Sequence[str]:
        return self.sign_in.sent if self.sign_in else ()

    def hide(self, value: JsonValue) -> JsonValue:
        """Hides the secrets in a result, where a plain variable such as a folder's name must stay readable."""
        forms = [*spellings(self._tokens), *self.secrets]
        return in_every_text(value, lambda text: hidden(text, forms))

    def hide_all(self, text: str) -> str:
        """Hides every variable and header in a failure's own words, which often quote the configuration."""
        return hidden(text, spellings([*self._tokens, *self.secrets, *self.env.values(), *self.headers.values()]))


def is_per_user(fields: McpFields) -> bool:
    templates = [fields.auth_token or "", *(fields.headers or {}).values()]
    return not fields.is_process and any(map(names_user_values, templates))


async def server_endpoint(scope: Scope, server: StoredMcpServer, run_secrets: RunSecrets | None) -> Endpoint:
    """With None for `run_secrets`, it leaves out the headers and the token that name a user's values."""
    fields = server.opened(scope.platform.vault)
    if run_secrets is None:
        fields.headers = {name: value for name, value in (fields.headers or {}).items() if not names_user_values(value)}
        fields.auth_token = None if names_user_values(fields.auth_token or "") else fields.auth_token
    endpoint = await endpoint_of(scope, fields, run_secrets or NO_SECRETS)
    if server.signed_in_at is None:
        return endpoint
    # It outlives this caller. A refresh that is due is made now, where no closing connection can cut it off.
    sign_in = SignIn(Scope(scope.platform, scope.profile_id), server.id, server.signed_in_at)
    await sign_in.token()
    return replace(endpoint, sign_in=sign_in)


async def endpoint_of(scope: Scope, fields: McpFields, run_secrets: RunSecrets = NO_SECRETS) -> Endpoint:
    user = UserValues(scope.principal, run_secrets)
    if per_user := is_per_user(fields):
        filled = {name: user.header(value) for name, value in (fields.headers or {}).items()}
        fields = fields.model_copy(update={"headers": filled, "auth_token": user.header(fields.auth_token or "")})
    connection_id = fields.oauth_connection_id or fields.credential_id
    token = await access_token(scope, connection_id) if connection_id else (fields.auth_token or "").strip()
    env = {name: value.replace(TOKEN_PLACEHOLDER, token) for name, value in (fields.env or {}).items()}
    headers = {name.lower(): value.strip() for name, value in (fields.headers or {}).items()}
    if token and fields.auth_type != "none":
        headers |= _auth_header(fields, token)
    secrets = [
        token,
        token.partition(":")[2] if fields.auth_type == "basic" else "",
        *(value.split()[-1] for name, value in headers.items() if value and name not in ("accept", "content-type")),
        *(value for name, value in env.items() if SECRET_NAME.search(name)),
        *(password for value in env.values() for password in URL_PASSWORD.findall(value)),
    ]
    return Endpoint(
        command=[fields.command or "", *(fields.args or [])] if fields.is_process else [],
        env=env,
        url=fields.url or "",
        transport=fields.transport_type,
        headers=headers,
        spec_path=fields.spec_path,
        secrets=spellings({*secrets} - {*user.ids.values()}),
        per_user=per_user,
    )


def _auth_header(fields: McpFields, token: str) -> dict[str, str]:
    name = (fields.auth_header or "authorization").lower()
    match fields.auth_type:
        case "basic":
            return {name: f"Basic {base64.b64encode(token.encode()).decode()}"}
        case "api_key" | "apiKey" | "header":
            return {name if fields.auth_header else "x-api-key": token}
        case None if name != "authorization":
            return {name: token}
        case _:
            return {name: f"Bearer {token.removeprefix('Bearer ')}"}
