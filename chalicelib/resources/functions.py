"""Functions: code that the owner stores, and agents call as tools."""

from typing import Annotated, Literal

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict
from chalicelib.platform.table import ABSENT, Delete, Key, Put
from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.resources.repository import Installable, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import stage_asking_again

Language = Literal["javascript", "python"]

SECONDS: dict[Language, float] = {"javascript": 10, "python": 30}


class FunctionFields(CamelModel):
    name: Annotated[str, Field(description="Its name as a tool: up to 64 letters, digits, `_` and `-`.")]
    description: str = Field("", max_length=10_000)
    language: Language
    source: str = Field(min_length=1, max_length=2**20)
    input_schema: JsonObject = Field(default={"type": "object"})
    timeout_ms: int | None = Field(None, ge=1, description="Shortens the language's own limit.")

    @property
    def seconds(self) -> float:
        return min(self.timeout_ms or 1e9, SECONDS[self.language] * 1000) / 1000


class Function(FunctionFields, Installable):
    pass


class Functions(Repository[Function]):
    """Each name is an item of its own, so two writers cannot both take it."""

    async def stage_new(self, batch: Batch, scope: Scope, record: Function) -> Function:
        await self._take_name(batch, scope, record)
        return await super().stage_new(batch, scope, record)

    async def stage_change(self, batch: Batch, scope: Scope, before: Function, after: Function) -> Function:
        if after.name != before.name:
            await self._take_name(batch, scope, after)
            batch.add(Delete(self.name_key(scope, before.name)))
        return self.stage(batch, scope, after)

    def stage_removal(self, batch: Batch, scope: Scope, record: Function) -> None:
        if "name" in record.model_fields_set:  # a damaged record has none
            batch.add(Delete(self.name_key(scope, record.name)))
        super().stage_removal(batch, scope, record)

    async def stage_deletion(self, batch: Batch, scope: Scope, record: Function) -> None:
        await super().stage_deletion(batch, scope, record)
        if "name" in record.model_fields_set:
            await stage_asking_again(batch, scope.profile_id, lambda tool: tool == record.name)

    async def _take_name(self, batch: Batch, scope: Scope, record: Function) -> None:
        key = self.name_key(scope, record.name)
        if await scope.table.get(key):
            raise Conflict(f"Another function is named {record.name!r}.", code="name_taken")
        batch.add(Put(key, record.id.encode(), ABSENT))

    def name_key(self, scope: Scope, name: str) -> Key:
        return Key(scope.partition("function-names"), name)


FUNCTIONS = Functions("function", Function, "functions")
