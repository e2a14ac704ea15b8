"""How a server is reached, with its secrets in the clear, and how those are kept out of what it sends back."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from chalicelib.resources.mcp_servers import McpFields
from chalicelib.resources.scope import Scope
from chalicelib.tools.connectors.tokens import access_token
from chalicelib.tools.hiding import hidden, spellings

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

    def hide(self, value: JsonValue) -> JsonValue:
        """Hides the secrets in a result, where a plain variable such as a folder's name must stay readable."""
        if isinstance(value, dict):
            return {hidden(name, self.secrets): self.hide(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.hide(item) for item in value]
        return hidden(value, self.secrets) if isinstance(value, str) else value

    def hide_all(self, text: str) -> str:
        """Hides every variable and header in a failure's own words, which often quote the configuration."""
        return hidden(text, spellings([*self.secrets, *self.env.values(), *self.headers.values()]))


async def endpoint_of(scope: Scope, fields: McpFields) -> Endpoint:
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
        secrets=spellings(secrets),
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
