"""Google's APIs, called as one of the profile's connected accounts."""

from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import AliasPath, BaseModel, Field, ValidationError

from chalicelib.platform.errors import Problem, Unprocessable
from chalicelib.resources.base import CamelModel
from chalicelib.resources.connections import CONNECTIONS
from chalicelib.resources.scope import Scope
from chalicelib.tools.connectors.oauth import TokenRejected
from chalicelib.tools.connectors.tokens import with_token
from chalicelib.tools.connectors.vendors import app_for
from chalicelib.tools.services import call_service, quoted, read_reply
from chalicelib.tools.tool import ToolError

S = TypeVar("S", bound=BaseModel)
T = TypeVar("T")

ID_PATTERN = "^[A-Za-z0-9_-]+$"
ACCOUNT = "The Google account's address. Needed only when several are connected."


class _ErrorReply(CamelModel):
    message: str = Field(validation_alias=AliasPath("error", "message"))


@dataclass(frozen=True)
class Google:
    scope: Scope
    connection_id: str

    @classmethod
    async def of(cls, scope: Scope, account: str | None) -> "Google":
        connected = [found for found in await CONNECTIONS.all(scope) if found.provider == "google"]
        if not connected:
            raise ToolError(
                "No Google account is connected. The owner can connect one with POST /auth/google/start.",
                code="not_connected",
            )
        named = [found for found in connected if not account or account.lower() == (found.email or found.id).lower()]
        if len(named) != 1:
            choices = ", ".join(found.email or found.id for found in connected)
            raise ToolError(f"Set account to one of the connected Google accounts: {choices}.")
        return cls(scope, named[0].id)

    async def call(self, shape: type[S], method: str, path: str, **options: Any) -> S:
        platform, changes = self.scope.platform, method != "GET"
        vendor, registration = app_for(platform, "google")
        url = (registration.api_url or vendor.api_url) + path

        async def attempt(token: str) -> S:
            headers = {"Authorization": f"Bearer {token}"}
            reply = await call_service(platform, "Google", method, url, changes=changes, headers=headers, **options)
            if reply.status_code == 401:
                raise TokenRejected("Google rejects the access token.")
            if reply.is_success:
                return read_reply(shape, "Google", reply) if reply.content else shape()
            try:
                cause = f": {quoted(_ErrorReply.model_validate_json(reply.content).message, [token])}"
            except ValidationError:
                cause = ""
            doubt = " It may or may not have taken effect." if changes and reply.is_server_error else ""
            raise ToolError(f"Google answered {reply.status_code}{cause}.{doubt}", in_doubt=bool(doubt))

        return await with_token(self.scope, self.connection_id, attempt)


def required(value: T | None, name: str) -> T:
    """Checks a field that only some actions need, as vendors refuse schemas with alternatives at the top."""
    if value is None:
        raise Unprocessable(f"This action needs {name}.", details=[Problem(name, "this action needs it")])
    return value
