"""`GET /usage`: what the ledger holds for a period, at today's prices."""

from collections import defaultdict
from typing import Literal

from pydantic import Field

from chalicelib.resources.base import CamelModel, CamelModelWithNulls
from chalicelib.resources.repository import Owned
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import Price, cost_of, read_settings
from chalicelib.resources.spending import Dimension, Period, Sum, by_model, read_entries, read_sums
from chalicelib.resources.usage import Usage


class UsageQuery(Owned, Period):
    group_by: Literal["day", "agent", "model", "trigger", "user", "group"] = "day"
    partial_costs: bool = Field(False, description="Give the cost of the models that have a price, if any has.")


class UsageSum(Usage, CamelModelWithNulls):
    key: str | None = Field(None, description="The UTC day, agent, model, trigger, user or group.")
    cost: float | None = Field(None, description="Null when one of the models has no price, but see `partialCosts`.")


class UsageReport(CamelModel):
    usage: list[UsageSum]
    total: UsageSum


async def _read(scope: Scope, query: UsageQuery) -> list[Sum]:
    """Each stored sum is of one dimension, so a query that crosses two needs the entries."""
    by = query.group_by
    any_will_do: Dimension = "agent" if query.group_id is None else "group"
    dimension = any_will_do if by == "day" or by == "model" else by
    if query.user_id is not None or (query.group_id is not None and dimension != "group"):
        entries = await read_entries(scope, query, query.user_id)
        return [entry.as_sum(dimension) for entry in entries if query.group_id in (None, entry.group_id)]
    return await read_sums(scope, query, dimension, longest="day" if by == "day" else "month", subject=query.group_id)


async def report(scope: Scope, query: UsageQuery) -> UsageReport:
    by, sums = query.group_by, await _read(scope, query)
    parts: dict[str | None, list[Sum]] = defaultdict(list)
    for each in sums:
        parts[str(each.at.date()) if by == "day" else each.subject].append(each)
    total, groups = by_model(sums), {key: by_model(some) for key, some in parts.items()}
    if by == "model":
        groups = {model: {model: usage} for model, usage in total.items()}
    prices, partial = (await read_settings(scope.table)).prices, query.partial_costs
    return UsageReport(
        usage=[_priced(key, groups[key], prices, partial) for key in sorted(groups, key=lambda key: key or "")],
        total=_priced(None, total, prices, partial),
    )


def _priced(key: str | None, spent: dict[str, Usage], prices: dict[str, Price], partial: bool) -> UsageSum:
    is_known = spent.keys() <= prices.keys() or (partial and not prices.keys().isdisjoint(spent))
    cost = cost_of(spent, prices) if is_known else None
    return UsageSum(key=key, cost=cost, **dict(sum(spent.values(), Usage())))
