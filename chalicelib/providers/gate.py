"""The gate for every model call of Skerry's: it waits its turn, keeps to its budgets, and has its cost noted."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pydantic_core import to_json

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.table import Key, Put, Table, until_settled, version_of
from chalicelib.providers.admission import Caller, NoCapacity
from chalicelib.providers.messages import ModelError, ModelRequest, Reply, Sink
from chalicelib.providers.models import Models
from chalicelib.resources.agents import Agent
from chalicelib.resources.base import now
from chalicelib.resources.repository import Owned
from chalicelib.resources.scope import Scope
from chalicelib.resources.spending import Spend

BUDGETED_OUTPUT_TOKENS = 2048
BYTES_IN_A_TOKEN = 3
BUDGET_KEPT_SECONDS = 2 * 86400


class BudgetExhausted(SkerryError):
    status, code = 429, "budget_exhausted"


@dataclass(frozen=True)
class TokenBudget:
    """Tokens that several calls share. They are an item and not a counter, so that no restart refills them.

    A call reserves what it may cost and then settles, so calls at the same time cannot all spend the same tokens. One
    that a crash or a cancel cuts short stays charged.
    """

    key: Key
    limit: int
    used_up: BudgetExhausted
    kept_seconds: float
    typical_call: int | None = None
    """For calls whose output has no limit. Such a call reserves at least this, and may start while anything is left."""

    async def reserve(self, table: Table, prompt_tokens: int) -> int:
        if self.typical_call is None:
            tokens = prompt_tokens + BUDGETED_OUTPUT_TOKENS
            await self.add(table, tokens, unless_above=self.limit - tokens)
        else:
            tokens = max(prompt_tokens, self.typical_call)
            await self.add(table, tokens, unless_above=self.limit - 1)
        return tokens

    async def reserve_up_to(self, table: Table, tokens: int) -> int:
        """Takes as many of the tokens as are left, unless another call takes them first."""
        item = await table.get(self.key)
        tokens = max(min(tokens, self.limit - int(item.value if item else 0)), 0)
        try:
            await self.add(table, tokens, unless_above=self.limit - tokens)
        except BudgetExhausted:
            return 0
        return tokens

    async def require_some_left(self, table: Table) -> None:
        if (item := await table.get(self.key)) and int(item.value) >= self.limit:
            raise self.used_up

    async def add(self, table: Table, tokens: int, unless_above: int | None = None) -> None:
        async def attempt() -> None:
            item = await table.get(self.key)
            spent = int(item.value) if item else 0
            if unless_above is not None and spent > unless_above:
                raise self.used_up
            await table.transact(
                Put(self.key, b"%d" % (spent + tokens), version_of(item), time.time() + self.kept_seconds)
            )

        await until_settled(attempt)


@dataclass(frozen=True)
class ModelGate:
    """Calls models for the scope's principal. The agent and the trigger are what `GET /usage` counts them under."""

    models: Models
    scope: Scope
    agent: Agent | None = None
    trigger_id: str | None = None
    run: Caller | None = None
    """Set for a run's own call, which raises `NoCapacity` once it is in the queue. Any other call waits here."""
    budgets: Sequence[TokenBudget] = ()
    owner: Owned | None = None
    """The user and the group to count calls under, if not the principal's."""

    def bounded(self, request: ModelRequest) -> ModelRequest:
        """The request as it will be sent. A budget can reserve only for a call whose output has a limit."""
        if not self._daily_budget():
            return request
        return replace(request, max_output_tokens=BUDGETED_OUTPUT_TOKENS, hides_thinking=True)

    async def complete(
        self, request: ModelRequest, sink: Sink | None = None, *, stage: Callable[[Put], None] | None = None
    ) -> Reply:
        """With `stage`, the ledger's entry goes into the caller's next transaction, and not one of its own."""
        reply = await self._in_turn(self.bounded(request), sink)
        agent_id = self.agent.id if self.agent else None
        owner = dict((self.owner or self.scope.principal).narrow_to(Owned))
        entry = Spend(agent_id=agent_id, trigger_id=self.trigger_id, model=reply.model, usage=reply.usage, **owner)
        if stage:
            stage(entry.put(self.scope))
        else:
            batch = self.scope.batch()
            batch.add(entry.put(self.scope))
            await batch.commit()
        return reply

    def _daily_budget(self) -> TokenBudget | None:
        if not (self.scope.principal.visitor_id and self.agent and self.agent.assistant):
            return None
        key = Key(self.scope.partition(f"agent#{self.agent.id}"), f"budget#{now().date()}")
        limit = self.agent.assistant.daily_token_budget
        used_up = BudgetExhausted(f"Today's budget of {limit} tokens for visitors is used up (dailyTokenBudget).")
        return TokenBudget(key, limit, used_up, BUDGET_KEPT_SECONDS)

    async def _in_turn(self, request: ModelRequest, sink: Sink | None) -> Reply:
        caller = self.run or Caller(profile_id=self.scope.profile_id)
        while True:
            try:
                return await self._within_budgets(request, sink, caller)
            except NoCapacity as full:
                if self.run:
                    await full.join_queue()
                    raise
                await full.wait_here()

    async def _within_budgets(self, request: ModelRequest, sink: Sink | None, caller: Caller) -> Reply:
        if not (budgets := [*filter(None, [daily := self._daily_budget()]), *self.budgets]):
            return await self.models.complete(request, sink, caller)
        table, reserved = self.scope.table, list[int]()
        prompt = len(to_json([request.system, request.messages, request.tools], exclude_none=True))

        async def settle(spent: int) -> None:
            for budget, tokens in zip(budgets, reserved, strict=False):
                await budget.add(table, spent - tokens)

        try:
            for budget in budgets:
                reserved.append(await budget.reserve(table, prompt // BYTES_IN_A_TOKEN))
            if daily and (wanted := await self.models.thinking_room(request)):
                room = await daily.reserve_up_to(table, wanted)
                reserved[0] += room
                request = replace(request, thinking_tokens=room)
            reply = await self.models.complete(request, sink, caller)
        except (ModelError, BudgetExhausted, NoCapacity):
            await settle(0)
            raise
        if reply.usage.total_tokens:  # a server that reports no usage must not make calls free
            await settle(reply.usage.total_tokens)
        return reply
