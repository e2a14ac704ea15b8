"""The ledger of tokens spent. It holds no text, and outlives the threads that it counts."""

from collections import defaultdict
from typing import Literal

from pydantic import Field

from chalicelib.platform.table import MAX_WRITES, Delete, Key, Put, Write, walk
from chalicelib.resources.base import CamelModel, CamelModelWithNulls, Time, id_floor, new_id, now
from chalicelib.resources.repository import Owned
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import Price, read_settings
from chalicelib.resources.usage import Usage


class Spend(Owned):
    at: Time = Field(default_factory=now)
    agent_id: str | None = None
    trigger_id: str | None = None
    model: str
    usage: Usage

    def puts(self, scope: Scope) -> list[Put]:
        """A user's entry also goes into a ledger of their own, by which it is exported and erased."""
        entry_id = new_id("use", self.at)
        return [Put(Key(_ledger(scope, reader), entry_id), self.encode()) for reader in {None, self.user_id}]


def _ledger(scope: Scope, user_id: str | None) -> str:
    return scope.user_partition(user_id, "spending") if user_id else scope.partition("spending")


async def spending_of(scope: Scope, user_id: str) -> list[Spend]:
    return [Spend.model_validate_json(item.value) async for item in walk(scope.table, _ledger(scope, user_id))]


async def anonymise_spending(scope: Scope, user_id: str) -> None:
    """The tokens were paid for, so they still count for the profile and the group."""
    while items := await scope.table.query(_ledger(scope, user_id), limit=MAX_WRITES // 2):
        writes = list[Write]()
        for item in items:
            spend = Spend.model_validate_json(item.value).model_copy(update={"user_id": None})
            writes += [Put(Key(_ledger(scope, None), item.key.sort), spend.encode()), Delete(item.key)]
        await scope.table.transact(*writes)


class Period(CamelModel):
    since: Time | None = Field(None, description="From this time on.")
    until: Time | None = Field(None, description="Before this time.")

    def bounds(self, prefix: str) -> tuple[str | None, str | None]:
        """The range of the ids that were made in this period."""
        after, before = (id_floor(prefix, edge.timestamp()) if edge else None for edge in (self.since, self.until))
        return after, before


class UsageQuery(Period):
    group_by: Literal["day", "agent", "model", "trigger", "user", "group"] = "day"
    user_id: str | None = None
    group_id: str | None = None


class UsageSum(Usage, CamelModelWithNulls):
    key: str | None = Field(None, description="The UTC day, agent, model, trigger, user or group.")
    cost: float | None = Field(None, description="Null when one of the models has no price.")


class UsageReport(CamelModel):
    usage: list[UsageSum]
    total: UsageSum


async def report(scope: Scope, query: UsageQuery) -> UsageReport:
    groups: dict[str | None, dict[str, Usage]] = defaultdict(lambda: defaultdict(Usage))
    after, before = query.bounds("use")
    async for item in walk(scope.table, _ledger(scope, query.user_id), after=after, before=before):
        spend = Spend.model_validate_json(item.value)
        keys = {"day": str(spend.at.date()), "agent": spend.agent_id, "model": spend.model, "trigger": spend.trigger_id}
        keys |= {"user": spend.user_id, "group": spend.group_id}
        if query.group_id in (None, spend.group_id):
            groups[keys[query.group_by]][spend.model] += spend.usage
    prices = (await read_settings(scope.table)).prices
    return UsageReport(
        usage=[_sum(key, list(groups[key].items()), prices) for key in sorted(groups, key=lambda key: key or "")],
        total=_sum(None, [spent for group in groups.values() for spent in group.items()], prices),
    )


def _sum(key: str | None, spent: list[tuple[str, Usage]], prices: dict[str, Price]) -> UsageSum:
    priced = all(model in prices for model, _ in spent)
    cost = round(sum(_cost(usage, prices[model]) for model, usage in spent), 10) if priced else None
    return UsageSum(key=key, cost=cost, **dict(sum((usage for _, usage in spent), Usage())))


def _cost(usage: Usage, price: Price) -> float:
    uncached = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
    return (
        uncached * price.input
        + usage.cache_read_tokens * (price.input if price.cache_read is None else price.cache_read)
        + usage.cache_write_tokens * (price.input if price.cache_write is None else price.cache_write)
        + usage.output_tokens * price.output
    ) / 1e6
