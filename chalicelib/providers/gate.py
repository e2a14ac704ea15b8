"""The gate that every model call of Skerry's passes: it holds the call to its budget, and writes down what it spent."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from pydantic_core import to_json

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.table import Key, Put, Table, until_settled, version_of
from chalicelib.providers.messages import ModelError, ModelRequest, Reply, Sink
from chalicelib.providers.models import Models
from chalicelib.resources.agents import Agent
from chalicelib.resources.base import now
from chalicelib.resources.scope import Scope
from chalicelib.resources.spending import Spend

BUDGETED_OUTPUT_TOKENS = 2048
BYTES_IN_A_TOKEN = 3
BUDGET_KEPT_SECONDS = 2 * 86400


class BudgetExhausted(SkerryError):
    status, code = 429, "budget_exhausted"


@dataclass(frozen=True)
class ModelGate:
    """Calls models for the scope's principal. The agent and the trigger are what `GET /usage` counts them under."""

    models: Models
    scope: Scope
    agent: Agent | None = None
    trigger_id: str | None = None

    def bounded(self, request: ModelRequest) -> ModelRequest:
        """The request as it will be sent. A budget can reserve only for a call whose output has a limit."""
        return replace(request, max_output_tokens=BUDGETED_OUTPUT_TOKENS) if self._budget() else request

    async def complete(
        self, request: ModelRequest, sink: Sink | None = None, *, stage: Callable[[Put], None] | None = None
    ) -> Reply:
        """With `stage`, the ledger's entry goes into the caller's next transaction, and not one of its own."""
        if budget := self._budget():
            reply = await self._within(budget, self.bounded(request), sink)
        else:
            reply = await self.models.complete(request, sink)
        agent_id = self.agent.id if self.agent else None
        entry = Spend(agent_id=agent_id, trigger_id=self.trigger_id, model=reply.model, usage=reply.usage)
        if stage:
            stage(entry.put(self.scope))
        else:
            await self.scope.table.transact(entry.put(self.scope))
        return reply

    def _budget(self) -> "_DailyBudget | None":
        if not (self.scope.principal.visitor_id and self.agent and self.agent.assistant):
            return None
        key = Key(self.scope.partition(f"agent#{self.agent.id}"), f"budget#{now().date()}")
        return _DailyBudget(self.scope.table, key, self.agent.assistant.daily_token_budget)

    async def _within(self, budget: "_DailyBudget", request: ModelRequest, sink: Sink | None) -> Reply:
        """Reserves what the call may cost, then settles. A call that a crash or a cancel cuts short stays charged."""
        prompt = len(to_json([request.system, request.messages, request.tools], exclude_none=True))
        reserved = prompt // BYTES_IN_A_TOKEN + BUDGETED_OUTPUT_TOKENS
        await budget.add(reserved, within_limit=True)
        try:
            reply = await self.models.complete(request, sink)
        except ModelError:
            await budget.add(-reserved)
            raise
        if reply.usage.total_tokens:  # a server that reports no usage must not make calls free
            await budget.add(reply.usage.total_tokens - reserved)
        return reply


@dataclass(frozen=True)
class _DailyBudget:
    """What an assistant's visitors have spent today. It is an item and not a counter, so no restart refills it."""

    table: Table
    key: Key
    limit: int

    async def add(self, tokens: int, *, within_limit: bool = False) -> None:
        async def attempt() -> None:
            item = await self.table.get(self.key)
            total = (int(item.value) if item else 0) + tokens
            if within_limit and total > self.limit:
                raise BudgetExhausted(
                    f"Today's budget of {self.limit} tokens for visitors is used up (dailyTokenBudget)."
                )
            await self.table.transact(Put(self.key, b"%d" % total, version_of(item), time.time() + BUDGET_KEPT_SECONDS))

        await until_settled(attempt)
