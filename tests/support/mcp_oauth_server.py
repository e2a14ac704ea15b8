"""An MCP server on loopback that the SDK's own OAuth protects. Its argument is the port.

Refresh tokens rotate. With the variable CLOSED, clients cannot register themselves. A test reads and changes the
provider's state at /state.
"""

import asyncio
import os
import secrets
import sys
import time
from html import escape

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, TokenError, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.responses import HTMLResponse, JSONResponse

URL = f"http://127.0.0.1:{sys.argv[1]}"


class Provider:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.refreshes, self.calls, self.lifetime, self.is_down = [], 0, 0, 3600, False

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info
        self.issued += filter(None, [client_info.client_secret])

    async def authorize(self, client, params):
        fields = params.model_dump(exclude={"state", "scopes"})
        code = secrets.token_urlsafe()
        self.codes[code] = AuthorizationCode(
            code=code, scopes=params.scopes or [], expires_at=time.time() + 600, client_id=client.client_id, **fields
        )
        back = construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)
        return construct_redirect_uri(f"{URL}/consent", back=back)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        return self.issue(self.codes.pop(authorization_code.code))

    async def load_refresh_token(self, client, refresh_token):
        if self.is_down:
            raise RuntimeError("The database is down.")
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshes += 1
        if self.refresh.pop(refresh_token.token, None) is None:
            raise TokenError("invalid_grant")
        await asyncio.sleep(0.2)  # so that callers who start together overlap
        return self.issue(refresh_token)

    def issue(self, grant):
        access, refresh = secrets.token_urlsafe(), secrets.token_urlsafe()
        fields = {"client_id": grant.client_id, "scopes": grant.scopes, "resource": grant.resource}
        self.access[access] = AccessToken(token=access, **fields)
        self.refresh[refresh] = RefreshToken(token=refresh, **fields)
        self.issued += [access, refresh]
        lifetime, self.lifetime = self.lifetime, 3600
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=lifetime, scope=" ".join(grant.scopes))

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.refresh.pop(token.token, None)


provider = Provider()
settings = AuthSettings(
    issuer_url=URL,
    resource_server_url=f"{URL}/mcp",
    validate_token_resource=True,
    required_scopes=["notes"],
    client_registration_options=ClientRegistrationOptions(enabled="CLOSED" not in os.environ),
    revocation_options=RevocationOptions(enabled=True),
)
server = MCPServer("protected", log_level="CRITICAL", auth_server_provider=provider, auth=settings)


@server.tool()
def whoami() -> str:
    provider.calls += 1
    return f"You hold {get_access_token().token}."


@server.custom_route("/consent", ["GET"])
async def consent(request):
    return HTMLResponse(f'<title>Consent</title><a href="{escape(request.query_params["back"])}">Allow</a>')


@server.custom_route("/state", ["POST"])
async def state(request):
    changes = await request.json()
    if client := changes.pop("client", None):
        await provider.register_client(OAuthClientInformationFull(**client))
    vars(provider).update(changes)
    counts = {"refreshes": provider.refreshes, "calls": provider.calls}
    return JSONResponse({"issued": provider.issued, "refresh": list(provider.refresh), **counts})


if __name__ == "__main__":
    uvicorn.run(server.streamable_http_app(), host="127.0.0.1", port=int(sys.argv[1]), log_level="critical")
