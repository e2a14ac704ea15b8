"""Settings of the whole installation that its own apps can change while it runs."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat

from chalicelib.platform.table import Key, Put, Table, until_settled, version_of
from chalicelib.resources.shape import Shape

KEY = Key("server", "settings")
DEFAULT_PROFILE_ID = "default"

Reasoning = Literal["none", "low", "medium", "high"]
ModelName = Annotated[str, Field(min_length=1, max_length=300)]
"""`type/id`, split at the first slash."""


class Price(Shape):
    """For a million tokens. Cached tokens cost the input price unless they have their own."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class StoredProvider(Shape):
    sealed_api_key: str | None = None
    base_url: str | None = None


class Preferences(Shape):
    """The part that `/app/settings` reads and patches."""

    public_api_enabled: bool = True
    default_model: ModelName | None = None
    prices: dict[ModelName, Price] = Field(default_factory=dict)


class ServerSettings(Preferences):
    active_profile_id: str = DEFAULT_PROFILE_ID
    providers: dict[str, StoredProvider] = Field(default_factory=dict)


async def read_settings(table: Table) -> ServerSettings:
    item = await table.get(KEY)
    return ServerSettings.model_validate_json(item.value if item else b"{}")


async def change_settings(table: Table, change: Callable[[ServerSettings], ServerSettings]) -> ServerSettings:
    async def attempt() -> ServerSettings:
        item = await table.get(KEY)
        changed = change(ServerSettings.model_validate_json(item.value if item else b"{}"))
        await table.transact(Put(KEY, changed.encode(), version_of(item)))
        return changed

    return await until_settled(attempt)
