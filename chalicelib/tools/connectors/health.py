"""Whether a connection works now."""

from functools import partial
from typing import Literal

from chalicelib.resources.base import CamelModel
from chalicelib.resources.connections import CONNECTIONS
from chalicelib.resources.scope import Scope
from chalicelib.tools.connectors.identity import identify
from chalicelib.tools.connectors.tokens import is_expired, with_token
from chalicelib.tools.connectors.vendors import app_for
from chalicelib.tools.tool import ToolError


class Health(CamelModel):
    status: Literal["healthy", "needs_reauthorization", "error"]
    is_token_expired: bool
    can_refresh: bool
    error: str | None = None


async def check_health(scope: Scope, connection_id: str) -> Health:
    """Asks the vendor, after a refresh if one is due."""
    app, problem = app_for(scope.platform, (await CONNECTIONS.get(scope, connection_id)).provider), None
    try:
        await with_token(scope, connection_id, partial(identify, scope.platform, app))
    except ToolError as error:
        problem = str(error)
    connection = await CONNECTIONS.get(scope, connection_id)
    active = connection.status == "active"
    return Health(
        status=("error" if problem else "healthy") if active else "needs_reauthorization",
        is_token_expired=is_expired(connection) or not active,
        can_refresh=active and connection.sealed_refresh_token is not None,
        error=problem,
    )
