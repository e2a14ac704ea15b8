"""A budget as the API shows it, with what is spent of it."""

from collections import defaultdict

from pydantic import Field

from chalicelib.platform.table import walk
from chalicelib.resources.base import CamelModelWithNulls, Time, now
from chalicelib.resources.budgets import Budget, BudgetAllowance
from chalicelib.resources.meters import Meter, seed, tokens_in
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import cost_of, read_settings
from chalicelib.resources.spending import Period, Sum, by_model, read_sums
from chalicelib.resources.usage import Usage

SUBJECTS_SHOWN = 20


class Spent(CamelModelWithNulls):
    subject: str | None = None
    tokens: int
    cost: float = Field(description="At today's prices. Calls to a model with no price count as nothing.")
    percent: float = Field(description="Of the limit that is nearer. It can pass 100.")


class BudgetReport(Budget):
    resets_at: Time
    spent: Spent = Field(description="In this period. Where each has its own allowance, that of the one most used.")
    subjects: list[Spent] | None = Field(
        None, description=f"Where each has its own allowance, the {SUBJECTS_SHOWN} that are most used."
    )


async def _spent_by_one(scope: Scope, allowance: BudgetAllowance) -> dict[str, Usage]:
    meter = Meter.read(await scope.table.get(allowance.key))
    await seed(scope, meter, [allowance])
    return meter.spent


async def _spent_by_each(scope: Scope, any_one: BudgetAllowance) -> dict[str | None, dict[str, Usage]]:
    """Only the ledger has the subjects' ids. Their meters also count the calls that were cut short."""
    budget, sums = any_one.budget, defaultdict[str, list[Sum]](list)
    period = Period(since=any_one.start, until=any_one.end)
    for each in await read_sums(scope, period, "agent" if budget.per == "profile" else budget.per):
        if each.subject:
            sums[each.subject].append(each)
    items = {item.key: item async for item in walk(scope.table, any_one.key.partition, prefix=f"{budget.per}#")}

    def spent(subject: str) -> dict[str, Usage]:
        item = items.get(BudgetAllowance.of(scope, budget, subject, any_one.start).key)
        meter = Meter.read(item)
        return meter.spent if item and meter.seeded_for >= any_one.counts_from else by_model(sums[subject])

    return {subject: spent(subject) for subject in sums}


async def report_budget(scope: Scope, budget: Budget, subject: str | None = None) -> BudgetReport:
    """`subject` picks one allowance of a budget that gives each its own."""
    is_for_each = budget.per != "profile" and budget.subject is None
    allowance = BudgetAllowance.of(scope, budget, subject if is_for_each else budget.subject, now())
    prices = (await read_settings(scope.table)).prices

    def shown(subject: str | None, spent: dict[str, Usage]) -> Spent:
        percent = round(budget.percent_used(spent, prices), 2)
        return Spent(subject=subject, tokens=tokens_in(spent), cost=cost_of(spent, prices), percent=percent)

    fields = dict(budget) | {"resets_at": allowance.end}
    if not is_for_each or subject:
        return BudgetReport(**fields, spent=shown(allowance.subject, await _spent_by_one(scope, allowance)))
    everyone = (shown(*each) for each in (await _spent_by_each(scope, allowance)).items())
    most = sorted(everyone, key=lambda each: (-each.percent, -each.tokens))[:SUBJECTS_SHOWN]
    return BudgetReport(**fields, spent=most[0] if most else shown(None, {}), subjects=most)
