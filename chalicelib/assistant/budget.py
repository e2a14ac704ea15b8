"""The tokens that an assistant's visitors may spend in a day."""

import time
from dataclasses import dataclass

from pydantic_core import to_json

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.table import Key, Put, until_settled, version_of
from chalicelib.providers.messages import ModelError, ModelRequest, Reply, Sink
from chalicelib.providers.models import Models
from chalicelib.resources.base import now
from chalicelib.resources.scope import Scope

OUTPUT_TOKENS = 2048
"""The limit on each answer in a visitor's run."""
BYTES_IN_A_TOKEN = 3
KEPT_SECONDS = 2 * 86400


class BudgetExhausted(SkerryError):
    status, code = 429, "budget_exhausted"


@dataclass(frozen=True)
class Budget:
    """An item and not a counter, so that a restart does not refill it."""

    scope: Scope
    agent_id: str
    daily_tokens: int

    async def complete(self, models: Models, request: ModelRequest, sink: Sink | None) -> Reply:
        """Reserves what the call may cost, then settles. A call that a crash or a cancel cuts short stays charged."""
        prompt = len(to_json([request.system, request.messages, request.tools], exclude_none=True))
        reserved = prompt // BYTES_IN_A_TOKEN + OUTPUT_TOKENS
        key = Key(self.scope.partition(f"agent#{self.agent_id}"), f"budget#{now().date()}")
        await self._add(key, reserved, limit=self.daily_tokens)
        try:
            reply = await models.complete(request, sink)
        except ModelError:
            await self._add(key, -reserved)
            raise
        if reply.usage.total_tokens:  # a server that reports no usage must not make calls free
            await self._add(key, reply.usage.total_tokens - reserved)
        return reply

    async def _add(self, key: Key, tokens: int, limit: int | None = None) -> None:
        async def attempt() -> None:
            item = await self.scope.table.get(key)
            total = (int(item.value) if item else 0) + tokens
            if limit is not None and total > limit:
                raise BudgetExhausted(f"Today's budget of {limit} tokens for visitors is used up (dailyTokenBudget).")
            await self.scope.table.transact(Put(key, b"%d" % total, version_of(item), time.time() + KEPT_SECONDS))

        await until_settled(attempt)
