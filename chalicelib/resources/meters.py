"""Meters count what model calls have spent of an allowance, and what the calls under way may yet spend.

A meter is one item, changed by conditional writes, so any number of servers share it and no restart refills it.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import parse_if_sound
from chalicelib.platform.errors import SkerryError
from chalicelib.platform.locks import lock_for
from chalicelib.platform.table import Item, Key, Put, until_settled, version_of
from chalicelib.resources.alerts import Alert, stage_alert
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import Price, read_settings
from chalicelib.resources.usage import Usage

T = TypeVar("T")
Prices = dict[str, Price]

ALERTS_AT_ONCE = 40
LAPSED_KEPT_SECONDS = 3600


class BudgetExhausted(SkerryError):
    status, code = 429, "budget_exhausted"


class Hold(NamedTuple):
    """The tokens that are set aside for one call under way."""

    model: str
    prompt: int
    output: int
    until: int = 0
    """After this time the call counts as cut short, because its worker has died."""
    is_deposit: bool = False
    """All of it is charged if the call is cut short."""

    @property
    def usage(self) -> Usage:
        return Usage(input_tokens=self.prompt, output_tokens=self.output)

    def when_cut(self, written: int = 0) -> Usage:
        """Vendors bill a call that is cut short, and report nothing for it."""
        return self.usage if self.is_deposit else Usage(input_tokens=self.prompt, output_tokens=written)


class Meter(CamelModel):
    spent: dict[str, Usage] = Field(default_factory=dict)
    """By model, so that the cost follows the prices as that of `GET /usage` does."""
    holds: dict[str, Hold] = Field(default_factory=dict)
    lapsed: dict[str, Hold] = Field(default_factory=dict)
    """Holds that were charged as cut short. Their workers may only have been paused, or cut off from the table."""
    seeded_for: float = 0
    """The `counts_from` for which `spent` was taken from the ledger."""
    alerted: dict[str, int] = Field(default_factory=dict)
    """For each budget, the highest percentage for which it has raised an alert."""

    @classmethod
    def read(cls, item: Item | None) -> Self:
        """A meter from an older Skerry is a number of tokens. Holds whose time is up are charged."""
        stored = item and item.value
        if stored and stored.lstrip(b"-").isdigit():
            return cls(spent={"": Usage(input_tokens=int(stored))})
        meter = (item and parse_if_sound(item, cls)) or cls()
        for call_id in [call_id for call_id, hold in meter.holds.items() if hold.until < time.time()]:
            hold = meter.lapsed[call_id] = meter.holds.pop(call_id)
            meter.charge(hold.model, hold.when_cut())
        forget_before = time.time() - LAPSED_KEPT_SECONDS
        meter.lapsed = {call_id: hold for call_id, hold in meter.lapsed.items() if hold.until > forget_before}
        return meter

    def release(self, call_id: str) -> Hold | None:
        """Takes a call's hold off the meter. If the hold had lapsed, what was charged for it is given back."""
        if hold := self.lapsed.pop(call_id, None):
            self.spent[hold.model] -= hold.when_cut()
        return self.holds.pop(call_id, hold)

    def charge(self, model: str, usage: Usage) -> None:
        self.spent[model] = self.spent.get(model, Usage()) + usage

    @property
    def committed(self) -> dict[str, Usage]:
        """What is spent, with all that is held."""
        total = {model: usage.model_copy() for model, usage in self.spent.items()}
        for hold in self.holds.values():
            usage = total.get(hold.model) or total.setdefault(hold.model, Usage())
            usage.input_tokens += hold.prompt
            usage.output_tokens += hold.output
        return total


def tokens_in(spent: dict[str, Usage]) -> int:
    return sum(usage.total_tokens for usage in spent.values())


@dataclass(frozen=True)
class Allowance(ABC):
    """A limit on one meter. Several allowances can share a meter."""

    key: Key
    expires_at: float

    @abstractmethod
    def hold_for(self, call: Hold, meter: Meter, prices: Prices) -> Hold | None:
        """What to set aside for the call, or None if it must wait for others to end. Raises `BudgetExhausted`."""

    @property
    def needs_prices(self) -> bool:
        return False

    @property
    def counts_from(self) -> float:
        """The time before which calls may have passed the meter by, or 0 if none can have."""
        return 0

    async def spent_by_the_ledger(self, scope: Scope) -> dict[str, Usage]:
        return {}

    def new_alerts(self, meter: Meter, prices: Prices) -> list[Alert]:
        """It notes them in the meter, so that each is raised once."""
        return []


async def seed(scope: Scope, meter: Meter, allowances: Sequence[Allowance]) -> None:
    """Takes what is spent from the ledger, unless the oldest of the meter's allowances has counted all of it."""
    oldest = min(allowances, key=lambda each: each.counts_from)
    if meter.seeded_for < oldest.counts_from:
        meter.spent, meter.seeded_for = await oldest.spent_by_the_ledger(scope), oldest.counts_from
        meter.lapsed = {}  # the ledger has no charge for them to give back


async def change_meters(
    scope: Scope, allowances: Sequence[Allowance], change: Callable[[dict[Key, Meter], Prices], T], *, seeds: bool
) -> T:
    """Changes all the meters in one transaction, with the alerts that follow. It writes none that stays the same.

    A change that `seeds` can create a meter, so it fails for a user who was erased. Any other gives holds back, and
    must go through: the user's group and profile have them too.
    """
    sharing = {key: [each for each in allowances if each.key == key] for key in sorted({a.key for a in allowances})}

    async def attempt() -> T:
        items = {key: await scope.table.get(key) for key in sharing}
        meters = {key: Meter.read(item) for key, item in items.items()}
        for key in sharing if seeds else ():
            await seed(scope, meters[key], sharing[key])
        prices = (await read_settings(scope.table)).prices if any(each.needs_prices for each in allowances) else {}
        alerts: list[Alert] = []
        batch = scope.batch() if seeds else Batch(scope.platform)
        result = change(meters, prices)
        for allowance in allowances:
            if len(alerts) < ALERTS_AT_ONCE:  # the next change raises the rest
                alerts += allowance.new_alerts(meters[allowance.key], prices)
        for alert in alerts:
            await stage_alert(batch, scope, alert)
        for key, item in items.items():
            if item or meters[key] != Meter():
                value = meters[key].encode()
                if item is None or value != item.value:
                    batch.add(Put(key, value, version_of(item), sharing[key][0].expires_at))
        if batch.writes:
            await batch.commit()
        return result

    async with AsyncExitStack() as held:
        for key in sharing:
            await held.enter_async_context(lock_for(key))
        return await until_settled(attempt)
