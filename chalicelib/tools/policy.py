"""What the settings say about a tool: the tier that it needs, and whether it asks first."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from chalicelib.platform.errors import Forbidden
from chalicelib.resources.base import JsonObject
from chalicelib.resources.profiles import PROFILES
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import FREE, Preferences, read_settings
from chalicelib.tools.tool import Tool

T = TypeVar("T")


def _setting(values: Mapping[str, T], tool: Tool, action: object) -> T | None:
    """The most particular one wins."""
    keys = (f"{tool.name}.{action}", tool.name, tool.toolkit or tool.name)
    return next((values[key] for key in keys if key in values), None)


@dataclass(frozen=True)
class Policy:
    settings: Preferences
    tier: str = FREE
    always_allowed: tuple[str, ...] = ()

    @classmethod
    async def of(cls, scope: Scope) -> "Policy":
        settings = await read_settings(scope.table)
        profile = await PROFILES.find(scope, scope.profile_id) if settings.tool_tiers else None
        allowed = settings.always_allowed_tools.get(scope.profile_id, ())
        return cls(settings, profile.tier if profile else FREE, tuple(allowed))

    def required_tier(self, tool: Tool, action: object = None) -> str | None:
        tier = _setting(self.settings.tool_tiers, tool, action)
        return None if tier == FREE else tier

    def check_tier(self, tool: Tool, arguments: JsonObject) -> None:
        tiers, required = self.settings.tiers, self.required_tier(tool, arguments.get("action"))
        if required and self.tier not in tiers[tiers.index(required) :]:
            message = f"The tool {tool.name!r} needs the tier {required!r}, and this call has the tier {self.tier!r}."
            raise Forbidden(message, code="tier_required")

    def asks(self, tool: Tool, arguments: JsonObject | None) -> bool:
        """With no arguments, whether some call might."""
        if tool.name in self.always_allowed:
            return False
        if mode := _setting(self.settings.tool_approval_modes, tool, (arguments or {}).get("action")):
            return mode == "ask"
        if callable(tool.requires_approval):
            return arguments is None or tool.requires_approval(arguments)
        return tool.requires_approval
