"""Budgets: the most that a profile, a group, a user or an agent may spend on models in a day or a month."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import Key, erase
from chalicelib.resources.alerts import ALERTS, Alert
from chalicelib.resources.base import CamelModel, now
from chalicelib.resources.indexes import Index, digest
from chalicelib.resources.meters import Allowance, BudgetExhausted, Hold, Meter, Prices, change_meters, tokens_in
from chalicelib.resources.paging import Paging
from chalicelib.resources.principal import UserId
from chalicelib.resources.repository import Record, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import cost_of
from chalicelib.resources.spending import Period, Spender, by_model, end_of, read_sums, start_of
from chalicelib.resources.usage import Usage

Per = Literal["profile", "group", "user", "agent"]

METERS = "budgets#meters"
METER_KEPT_SECONDS = 86400
READ_AT_ONCE = 20
"""A profile with no more budgets than this has them read in one query. With more, an index finds those that apply."""
ALERT_TYPES = {80: "budget_warning", 100: "budget_exhausted"}


class BudgetFields(CamelModel):
    per: Per
    subject: UserId | None = Field(None, description="A group's, user's or agent's id. With none, each has its own.")
    period: Literal["day", "month"] = Field(description="In UTC.")
    max_tokens: int | None = Field(None, ge=0, le=10**15)
    max_cost: float | None = Field(None, ge=0, description="In the currency of the settings' `prices`.")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.max_tokens is None and self.max_cost is None:
            raise ValueError("give maxTokens, maxCost or both")
        if self.per == "profile" and self.subject is not None:
            raise ValueError("a budget per profile is for the request's own profile, so it takes no subject")
        return self


class Budget(BudgetFields, Record):
    @property
    def applies_to(self) -> str:
        return _applies_to(self.per, self.subject)

    def percent_used(self, spent: dict[str, Usage], prices: Prices) -> float:
        """Of the limit that is nearer."""
        limits = ((tokens_in(spent), self.max_tokens), (cost_of(spent, prices), self.max_cost))
        return max(round(100 * (used / most), 9) if most else 100 for used, most in limits if most is not None)


class _Applying(Paging):
    applies_to: str


BUDGETS = Repository("budget", Budget, "budgets", Index("applies_to"))


def _applies_to(per: Per, subject: str | None) -> str:
    return f"{per}#{subject or ''}"


def meter_prefix(per: Per, subject: str | None) -> str:
    return f"{per}#{digest(subject)}#"


def _alert_prefix(per: Per, subject: str | None) -> str:
    return f"budget-{per}-{digest(subject)}-"


@dataclass(frozen=True)
class BudgetAllowance(Allowance):
    """One subject's allowance under a budget, in one period."""

    budget: Budget
    subject: str | None
    start: datetime
    end: datetime

    @classmethod
    def of(cls, scope: Scope, budget: Budget, subject: str | None, at: datetime) -> Self:
        start, end = start_of(budget.period, at), end_of(budget.period, at)
        key = Key(scope.partition(METERS), f"{meter_prefix(budget.per, subject)}{budget.period}#{start.date()}")
        return cls(key, end.timestamp() + METER_KEPT_SECONDS, budget, subject, start, end)

    def hold_for(self, call: Hold, meter: Meter, prices: Prices) -> Hold | None:
        """Most calls spend far less than is held for them, so holds make a call wait and never refuse it."""
        self.require_some_left(meter, prices)
        return call if self.budget.percent_used(meter.committed, prices) < 100 else None

    def require_some_left(self, meter: Meter, prices: Prices) -> None:
        """A user may read the message, so it has no amounts."""
        if self.budget.percent_used(meter.spent, prices) >= 100:
            raise BudgetExhausted(
                f"The {self.budget.per}'s budget for this {self.budget.period} is used up ({self.budget.id}). "
                f"It starts again on {self.end.date()} at 00:00 UTC."
            )

    @property
    def needs_prices(self) -> bool:
        return self.budget.max_cost is not None

    @property
    def counts_from(self) -> float:
        return self.budget.updated_at.timestamp() if self.budget.updated_at >= self.start else 0

    async def spent_by_the_ledger(self, scope: Scope) -> dict[str, Usage]:
        per, period = self.budget.per, Period(since=self.start, until=self.end)
        return by_model(await read_sums(scope, period, "agent" if per == "profile" else per, subject=self.subject))

    def new_alerts(self, meter: Meter, prices: Prices) -> list[Alert]:
        """A limit that is raised can be reached again, and then alerts again."""
        used, alerted = self.budget.percent_used(meter.spent, prices), meter.alerted.pop(self.budget.id, 0)
        if reached := [percent for percent in ALERT_TYPES if used >= percent]:
            meter.alerted[self.budget.id] = max(reached)
        return [self._alert(percent) for percent in reached if percent > alerted]

    def _alert(self, percent: int) -> Alert:
        budget, who = self.budget, f"The {self.budget.per} {self.subject!r}" if self.subject else "This profile"
        return Alert(
            id=f"{_alert_prefix(budget.per, self.subject)}{budget.id}-{percent}",
            type=ALERT_TYPES[percent],
            message=f"{who} has used {percent}% of the budget for the {budget.period} from {self.start.date()}."
            + (" No more model calls start until it ends." if percent == 100 else ""),
            budget_id=budget.id,
            agent_id=self.subject if budget.per == "agent" else None,
        )


async def _budgets_naming(scope: Scope, per: Per, subject: str | None) -> Sequence[Budget]:
    return (await BUDGETS.page(scope, _Applying(applies_to=_applies_to(per, subject)))).items


async def allowances_of(scope: Scope, spender: Spender) -> list[BudgetAllowance]:
    """Where there is no budget, this costs one read that finds nothing."""
    first = await BUDGETS.page(scope, Paging(limit=READ_AT_ONCE))
    if not (budgets := first.items):
        return []
    subjects: dict[Per, str | None] = {"profile": None}
    subjects |= {per: subject for per in ("group", "user", "agent") if (subject := spender.subject(per))}
    if first.next_cursor:
        named = {(per, each) for per, subject in subjects.items() for each in (None, subject)}
        budgets = [budget for each in named for budget in await _budgets_naming(scope, *each)]
    return [
        BudgetAllowance.of(scope, budget, subjects[budget.per], now())
        for budget in budgets
        if budget.per in subjects and budget.subject in (None, subjects[budget.per])
    ]


async def require_budget_left(scope: Scope, spender: Spender) -> None:
    if allowances := await allowances_of(scope, spender):
        meters, prices = await change_meters(scope, allowances, lambda *read: read, seeds=True)
        for allowance in allowances:
            allowance.require_some_left(meters[allowance.key], prices)


async def budgets_of_user(scope: Scope, user_id: str) -> Sequence[Budget]:
    return await _budgets_naming(scope, "user", user_id)


async def erase_budgets_of_user(scope: Scope, user_id: str) -> None:
    """Their meters go too, and the alerts that name them."""
    for budget in await budgets_of_user(scope, user_id):
        with suppress(NotFound):
            await BUDGETS.delete(scope, budget.id)
    await erase(scope.table, scope.partition(METERS), meter_prefix("user", user_id))
    await ALERTS.purge(scope, _alert_prefix("user", user_id))
