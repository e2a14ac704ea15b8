"""One model call's holds on its meters, from before it starts until its cost is known."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from pydantic_core import to_json

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.locks import lock_for
from chalicelib.platform.table import Key, nonce, retry_while_storage_is_down
from chalicelib.providers.messages import Media, Message, ModelRequest
from chalicelib.providers.truncation import size_of
from chalicelib.resources.meters import Allowance, BudgetExhausted, Hold, Meter, Prices, change_meters
from chalicelib.resources.scope import Scope
from chalicelib.resources.usage import Usage

BYTES_IN_A_TOKEN = 3
HOLD_SECONDS = 30
"""A hold is renewed while its call goes on. A deposit is not, because a crash would not give it back."""
DEPOSIT_SECONDS = 6 * 3600


class BudgetHeld(Exception):
    """Calls under way hold all that is left of a budget. It is no `SkerryError`, because nothing has failed."""

    def __init__(self, retry_at: float) -> None:
        self.retry_at = retry_at


def prompt_tokens(request: ModelRequest) -> int:
    """A guess on the high side. A picture counts as a model sees it, and not by its bytes."""
    media = [part for message in request.messages for part in message.parts if isinstance(part, Media)]
    size = len(to_json([request.system, request.messages, request.tools], exclude_none=True))
    size += size_of([Message(role="user", parts=list(media))]) - sum(len(part.data) * 4 // 3 for part in media)
    return size // BYTES_IN_A_TOKEN


class Reservation:
    def __init__(self, scope: Scope, allowances: Sequence[Allowance]) -> None:
        self._scope, self._allowances = scope, allowances
        self._id, self._topic = nonce(6), scope.partition("budgets")
        self.holds: dict[Key, Hold] = {}

    async def take(self, call: Hold, current: Callable[[], Awaitable[Sequence[Allowance]]], *, can_park: bool) -> None:
        """Waits while other calls hold what is left. `current` gives the allowances, which may change meanwhile."""
        if (full := await self._try(call)) is None:
            return
        pace, signals = self._scope.platform.pace, self._scope.platform.signals
        park_at = time.monotonic() + pace.lease_seconds / 3
        async with lock_for(full, "waiting"):  # so that only the first in line keeps looking
            with signals.listen(self._topic, pace.poll_seconds) as listener:
                while True:
                    self._allowances = await current()
                    if await self._try(call) is None:
                        return
                    if can_park and time.monotonic() > park_at:
                        raise BudgetHeld(time.time() + random.uniform(0, pace.lease_seconds))
                    await listener.wait()

    @asynccontextmanager
    async def renewed(self) -> AsyncIterator[None]:
        def renew(meters: dict[Key, Meter], prices: Prices) -> None:
            for meter in meters.values():
                if hold := meter.release(self._id):
                    meter.holds[self._id] = hold if hold.is_deposit else _from_now(hold)

        async def keep_renewing() -> None:
            while not all(hold.is_deposit for hold in self.holds.values()):
                await asyncio.sleep(HOLD_SECONDS / 3)
                with suppress(StorageUnavailable):
                    await change_meters(self._scope, self._allowances, renew, seeds=False)

        renewing = asyncio.create_task(keep_renewing())
        try:
            yield
        finally:
            renewing.cancel()

    async def settle(self, charge: Callable[[Hold], Usage] | None, model: str | None = None) -> None:
        """Replaces each hold with its charge. A hold that is gone was settled, or its user was erased."""

        def change(meters: dict[Key, Meter], prices: Prices) -> None:
            for meter in meters.values():
                if (hold := meter.release(self._id)) and charge:
                    meter.charge(model or hold.model, charge(hold))

        if self.holds:
            attempt = partial(change_meters, self._scope, self._allowances, change, seeds=False)
            await retry_while_storage_is_down(attempt, self._scope.platform.pace.lease_seconds)
            self._scope.platform.signals.send(self._topic)

    async def _try(self, call: Hold) -> Key | None:
        """Holds on every meter, or on none: then it gives the one that has no room."""

        def change(meters: dict[Key, Meter], prices: Prices) -> BudgetExhausted | Key | None:
            self.holds = {}
            try:
                wanted = [(each.key, each.hold_for(call, meters[each.key], prices)) for each in self._allowances]
            except BudgetExhausted as refusal:  # not raised here, so that its alert is stored
                return refusal
            if full := next((key for key, hold in wanted if hold is None), None):
                return full
            self.holds = {key: _from_now(hold) for key, hold in wanted if hold}
            for key, hold in self.holds.items():
                meters[key].holds[self._id] = hold
            return None

        outcome = await change_meters(self._scope, self._allowances, change, seeds=True)
        if isinstance(outcome, BudgetExhausted):
            raise outcome
        return outcome


def _from_now(hold: Hold) -> Hold:
    return hold._replace(until=round(time.time() + (DEPOSIT_SECONDS if hold.is_deposit else HOLD_SECONDS)))
