"""Settings of the whole installation that its own apps can change while it runs."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from chalicelib.platform.batch import Batch
from chalicelib.platform.table import Key, Put, Table, until_settled, version_of
from chalicelib.resources.base import CamelModel
from chalicelib.resources.usage import Usage

KEY = Key("server", "settings")
DEFAULT_PROFILE_ID = "default"
FREE = "free"

ApprovalMode = Literal["ask", "approve_all"]
Reasoning = Literal["none", "low", "medium", "high"]
ModelName = Annotated[str, Field(min_length=1, max_length=300)]
"""`type/id`, split at the first slash."""


class Price(CamelModel):
    """For a million tokens. Cached tokens cost the input price unless they have their own."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None

    def of(self, usage: Usage) -> float:
        uncached = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
        return (
            uncached * self.input
            + usage.cache_read_tokens * (self.input if self.cache_read is None else self.cache_read)
            + usage.cache_write_tokens * (self.input if self.cache_write is None else self.cache_write)
            + usage.output_tokens * self.output
        ) / 1e6


def cost_of(spent: dict[str, Usage], prices: dict[str, Price]) -> float:
    """Models with no price are left out."""
    return round(sum(prices[model].of(usage) for model, usage in spent.items() if model in prices), 10)


class StoredProvider(CamelModel):
    sealed_api_key: str | None = None
    base_url: str | None = None


class Replacement(CamelModel):
    """What has taken the place of the API token or the relay secret. `credentials.py` has the rules."""

    node_id: str
    sealed: str | None = None
    unused: bool = False
    """It was made because a variable took over, and no server has started without the variable since."""
    retired: list[str] = Field(default_factory=list)
    """Digests of the values that a rotation has ended."""


class Preferences(CamelModel):
    """The part that `/app/settings` reads and patches."""

    public_api_enabled: bool = True
    default_model: ModelName | None = None
    prices: dict[ModelName, Price] = Field(default_factory=dict)
    tiers: list[str] = Field(default_factory=lambda: [FREE, "pro", "enterprise"], description="Lowest first.")
    tool_tiers: dict[str, str] = Field(default_factory=dict, description="By toolkit, tool or `tool.action`.")
    tool_approval_modes: dict[str, ApprovalMode] = Field(
        default_factory=dict, description="By toolkit, tool or `tool.action`."
    )
    always_allowed_tools: dict[str, list[str]] = Field(
        default_factory=dict, description="By profile id: the tools that were answered with `allow_always`."
    )
    approval_timeout_seconds: float = Field(24 * 3600, gt=0, le=30 * 24 * 3600)
    retention_days: float | None = Field(
        None, gt=0, le=36_500, description="Threads that are not protected are erased once idle for longer."
    )

    @model_validator(mode="after")
    def _tiers_are_known(self) -> Self:
        if self.tiers[:1] != [FREE]:
            raise ValueError(f"tiers must begin with {FREE!r}")
        if unknown := set(self.tool_tiers.values()) - set(self.tiers):
            raise ValueError(f"toolTiers names {min(unknown)[:100]!r}, which is not one of tiers")
        return self


class ServerSettings(Preferences):
    active_profile_id: str = DEFAULT_PROFILE_ID
    providers: dict[str, StoredProvider] = Field(default_factory=dict)
    replacements: dict[str, Replacement] = Field(default_factory=dict)


async def read_settings(table: Table) -> ServerSettings:
    """Read each time, but parsed only when changed: callers share the result, and must not alter it."""
    item = await table.get(KEY)
    return _parsed(item.value if item else b"{}")


@lru_cache(maxsize=1)
def _parsed(stored: bytes) -> ServerSettings:
    return ServerSettings.model_validate_json(stored)


async def settings_write(table: Table, change: Callable[[ServerSettings], ServerSettings]) -> Put:
    """For a transaction, which fails if the settings change meanwhile."""
    item = await table.get(KEY)
    changed = change(ServerSettings.model_validate_json(item.value if item else b"{}"))
    return Put(KEY, changed.encode(), version_of(item))


async def stage_asking_again(batch: Batch, profile_id: str, is_gone: Callable[[str], bool]) -> None:
    """Takes deleted tools off those that are always allowed, so that a later tool with such a name asks first."""
    staged = batch.writes.get(KEY)  # by another deletion in this transaction
    current = staged if isinstance(staged, Put) else await batch.platform.table.get(KEY)
    if current is None:
        return
    settings = ServerSettings.model_validate_json(current.value)
    allowed = settings.always_allowed_tools.pop(profile_id, [])
    if left := [tool for tool in allowed if not is_gone(tool)]:
        settings.always_allowed_tools[profile_id] = left
    if left != allowed:
        batch.add(Put(KEY, settings.encode(), current.expect if isinstance(current, Put) else current.version))


async def change_settings(table: Table, change: Callable[[ServerSettings], ServerSettings]) -> ServerSettings:
    async def attempt() -> ServerSettings:
        await table.transact(put := await settings_write(table, change))
        return ServerSettings.model_validate_json(put.value)

    return await until_settled(attempt)
