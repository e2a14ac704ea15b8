"""The services that can be connected, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, SecretStr

from chalicelib.platform.errors import NotFound, Unavailable
from chalicelib.platform.ports import Platform
from chalicelib.platform.settings import read_variables
from chalicelib.tools.services import Endpoint

GOOGLE_SCOPE = "https://www.googleapis.com/auth/"


@dataclass(frozen=True, kw_only=True)
class Vendor:
    id: str
    name: str
    category: str
    scopes: tuple[str, ...]
    authorize_url: str
    token_url: str
    identity_url: str
    api_url: str = ""
    identity_scopes: tuple[str, ...] = ()
    """Always asked for: without them we could not tell whose account it is, or keep it connected."""
    authorize_params: Mapping[str, str] = field(default_factory=dict)
    scope_separator: str = " "
    basic_auth: bool = False
    json_body: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)
    id_fields: tuple[str, ...] = ("id",)
    """Dotted paths into the identity reply, as are the next two. Together these identify the account."""
    email_fields: tuple[str, ...] = ("email",)
    name_field: str = "name"
    lists_emails: bool = False
    """GitHub leaves a private address out of /user, and lists it at /user/emails."""

    @property
    def prefix(self) -> str:
        return f"SKERRY_OAUTH_{self.id.upper()}_"


VENDORS = (
    Vendor(
        id="google",
        name="Google",
        category="productivity",
        scopes=tuple(GOOGLE_SCOPE + name for name in ("gmail.readonly", "gmail.send", "calendar.events")),
        identity_scopes=("openid", "email"),
        authorize_url="https://accounts.google.com/o/oauth2/v2/auth",
        token_url="https://oauth2.googleapis.com/token",
        identity_url="https://openidconnect.googleapis.com/v1/userinfo",
        api_url="https://www.googleapis.com",
        # Google gives a refresh token only after a consent screen.
        authorize_params={"access_type": "offline", "prompt": "consent"},
        id_fields=("sub",),
    ),
    Vendor(
        id="microsoft",
        name="Microsoft",
        category="productivity",
        scopes=("Mail.Read", "Calendars.Read"),
        identity_scopes=("offline_access", "User.Read"),
        authorize_url="https://login.microsoftonline.com/common/oauth2/v2.0/authorize",
        token_url="https://login.microsoftonline.com/common/oauth2/v2.0/token",
        identity_url="https://graph.microsoft.com/v1.0/me",
        email_fields=("mail", "userPrincipalName"),
        name_field="displayName",
    ),
    Vendor(
        id="github",
        name="GitHub",
        category="development",
        scopes=("repo",),
        identity_scopes=("read:user", "user:email"),
        authorize_url="https://github.com/login/oauth/authorize",
        token_url="https://github.com/login/oauth/access_token",
        identity_url="https://api.github.com/user",
        name_field="login",
        lists_emails=True,
    ),
    Vendor(
        id="notion",
        name="Notion",
        category="productivity",
        scopes=(),
        authorize_url="https://api.notion.com/v1/oauth/authorize",
        token_url="https://api.notion.com/v1/oauth/token",
        identity_url="https://api.notion.com/v1/users/me",
        authorize_params={"owner": "user"},
        basic_auth=True,
        json_body=True,
        headers={"Notion-Version": "2022-06-28"},
        email_fields=("bot.owner.user.person.email",),
        name_field="bot.workspace_name",
    ),
    Vendor(
        id="slack",
        name="Slack",
        category="communication",
        scopes=("channels:read", "channels:history", "chat:write"),
        authorize_url="https://slack.com/oauth/v2/authorize",
        token_url="https://slack.com/api/oauth.v2.access",
        identity_url="https://slack.com/api/auth.test",
        scope_separator=",",
        basic_auth=True,
        id_fields=("team_id", "user_id"),
        name_field="team",
    ),
)


class Registration(BaseModel):
    """The operator's OAuth app at a vendor."""

    model_config = ConfigDict(defer_build=True)

    client_id: str = ""
    client_secret: SecretStr = SecretStr("")
    authorize_url: Endpoint | None = None
    token_url: Endpoint | None = None
    identity_url: Endpoint | None = None
    api_url: Endpoint | None = None


class App(NamedTuple):
    vendor: Vendor
    registration: Registration


def is_registered(platform: Platform, vendor: Vendor) -> bool:
    return bool(platform.settings.environ.get(f"{vendor.prefix}CLIENT_ID"))


def app_for(platform: Platform, provider: str) -> App:
    vendor = next((vendor for vendor in VENDORS if vendor.id == provider), None)
    if vendor is None:
        known = ", ".join(vendor.id for vendor in VENDORS)
        raise NotFound(f"There is no connector provider {provider[:100]!r}. The providers are: {known}.")
    if not is_registered(platform, vendor):
        raise Unavailable(
            f"This server has no OAuth app for {vendor.name}. "
            f"Set {vendor.prefix}CLIENT_ID and {vendor.prefix}CLIENT_SECRET.",
            code="connector_not_configured",
        )
    return App(vendor, read_variables(Registration, platform.settings.environ, vendor.prefix))
