"""The gate for every model call of Skerry's: it is masked, waits its turn, keeps to its budgets, and is costed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from chalicelib.platform.table import Key, Put
from chalicelib.providers.admission import Caller, NoCapacity
from chalicelib.providers.messages import Delta, ModelError, ModelRequest, Reply, Sink
from chalicelib.providers.models import Models
from chalicelib.providers.reservation import BYTES_IN_A_TOKEN, Reservation, prompt_tokens
from chalicelib.resources.agents import AGENTS, Agent, anonymization_for
from chalicelib.resources.anonymization import Anonymization
from chalicelib.resources.base import now
from chalicelib.resources.budgets import allowances_of
from chalicelib.resources.meters import Allowance, BudgetExhausted, Hold, Meter, Prices, tokens_in
from chalicelib.resources.repository import Owned
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import read_settings
from chalicelib.resources.spending import Spend, Spender
from chalicelib.resources.threads import THREADS
from chalicelib.resources.usage import Usage

VISITORS_OUTPUT_TOKENS = 2048
HELD_OUTPUT_TOKENS = 8192
"""What is held for the output of a call that sets no limit on it."""
VISITORS_METER_KEPT_SECONDS = 2 * 86400


@dataclass(frozen=True)
class VisitorsAllowance(Allowance):
    """An assistant's `dailyTokenBudget`. Anyone can be a visitor, so a call must fit whole, and waits for no other."""

    max_tokens: int

    def hold_for(self, call: Hold, meter: Meter, prices: Prices) -> Hold:
        room = self.max_tokens - tokens_in(meter.committed) - call.prompt
        if room < VISITORS_OUTPUT_TOKENS:
            raise BudgetExhausted(
                f"Today's budget of {self.max_tokens} tokens for visitors is used up (dailyTokenBudget)."
            )
        return call._replace(output=min(call.output, room), is_deposit=True)


@dataclass(frozen=True)
class ModelGate:
    """Calls models for the scope's principal. The agent and the trigger are what `GET /usage` counts them under."""

    models: Models
    scope: Scope
    agent: Agent | None = None
    trigger_id: str | None = None
    run: Caller | None = None
    """Set for a run's own call, which raises `NoCapacity` or `BudgetHeld` to be parked. Any other call waits here."""
    allowances: Sequence[Allowance] = ()
    """Those that hold besides the profile's budgets."""
    owner: Owned | None = None
    """The user and the group to count calls under, if not the principal's."""
    thread_id: str | None = None
    """The thread that keeps the anonymiser's placeholders."""
    anonymize: Anonymization | None = None
    """What to mask besides what the agent does."""

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            """A plug-in has the gate as `context.models`, and may use the rest of `Models` through it."""
            return getattr(object.__getattribute__(self, "models"), name)

    @classmethod
    async def for_thread(cls, models: Models, scope: Scope, thread_id: str | None) -> "ModelGate":
        """For a call outside any run. It is masked if the thread's agent anonymises, or if another there did."""
        if not (thread := await THREADS.find(scope, thread_id) if thread_id else None):
            return cls(models, scope)
        agent = await AGENTS.find(scope, thread.mode_id)
        setting = anonymization_for(agent, thread.masked_by_others(agent.id if agent else None))
        return cls(models, scope, thread_id=thread.id, anonymize=setting)

    @property
    def anonymization(self) -> Anonymization | None:
        return anonymization_for(self.agent, self.anonymize)

    async def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        return await self.models.embed(model, texts, self.anonymization)

    def bounded(self, request: ModelRequest) -> ModelRequest:
        """The request as it will be sent. What a visitor is told has a limit, so that their budget is never passed."""
        if not self._visitors_allowance():
            return request
        return replace(request, max_output_tokens=VISITORS_OUTPUT_TOKENS, hides_thinking=True)

    async def complete(
        self, request: ModelRequest, sink: Sink | None = None, *, stage: Callable[[Put], None] | None = None
    ) -> Reply:
        """With `stage`, the ledger's entry goes into the caller's next transaction, and not one of its own."""
        if setting := self.anonymization:
            from chalicelib.providers.anonymiser.masking import mask_call

            request, restorer = await mask_call(self.scope, self.thread_id, setting, request, sink)
            reply = restorer.finish(await self._in_turn(self.bounded(request), restorer.stream))
        else:
            reply = await self._in_turn(self.bounded(request), sink)
        entry = Spend(**dict(self._spender()), model=reply.model, usage=reply.usage)
        if stage:
            stage(entry.put(self.scope))
        else:
            batch = self.scope.batch()
            batch.add(entry.put(self.scope))
            await batch.commit()
        return reply

    def _spender(self) -> Spender:
        owner, agent_id = self.owner or self.scope.principal, self.agent.id if self.agent else None
        return Spender(agent_id=agent_id, trigger_id=self.trigger_id, user_id=owner.user_id, group_id=owner.group_id)

    def _visitors_allowance(self) -> VisitorsAllowance | None:
        if not (self.scope.principal.visitor_id and self.agent and self.agent.assistant):
            return None
        key = Key(self.scope.partition(f"agent#{self.agent.id}"), f"budget#{now().date()}")
        return VisitorsAllowance(
            key, time.time() + VISITORS_METER_KEPT_SECONDS, self.agent.assistant.daily_token_budget
        )

    async def _all_allowances(self) -> list[Allowance]:
        budgets = await allowances_of(self.scope, self._spender())
        return [*filter(None, [self._visitors_allowance()]), *self.allowances, *budgets]

    async def _in_turn(self, request: ModelRequest, sink: Sink | None) -> Reply:
        caller = self.run or Caller(profile_id=self.scope.profile_id)
        while True:
            try:
                if allowances := await self._all_allowances():
                    return await self._within(allowances, request, sink, caller)
                return await self.models.complete(request, sink, caller)
            except NoCapacity as full:
                if self.run:
                    await full.join_queue()
                    raise
                await full.wait_here()

    async def _within(
        self, allowances: list[Allowance], request: ModelRequest, sink: Sink | None, caller: Caller
    ) -> Reply:
        request, call = await self._plan(allowances, request)
        reservation, written = Reservation(self.scope, allowances), 0

        def counting(delta: Delta) -> None:
            nonlocal written
            written += len(delta.text.encode())
            if sink:
                sink(delta)

        def as_cut(hold: Hold) -> Usage:
            return hold.when_cut(written // BYTES_IN_A_TOKEN)

        def as_reported(hold: Hold) -> Usage:
            """A server that reports no usage must not make calls free."""
            return reply.usage if reply.usage.total_tokens else as_cut(hold)

        charge = model = None
        try:
            await reservation.take(call, self._all_allowances, can_park=self.run is not None)
            if self._visitors_allowance() and call.output > VISITORS_OUTPUT_TOKENS:  # the rest is for thinking
                room = min(hold.output for hold in reservation.holds.values()) - VISITORS_OUTPUT_TOKENS
                request = replace(request, thinking_tokens=room)
            charge = as_cut
            async with reservation.renewed():
                reply = await self.models.complete(request, counting, caller)
            charge, model = as_reported, reply.model if reply.model in request.models else None
        except (ModelError, NoCapacity):
            charge = None
            raise
        finally:
            await reservation.settle(charge, model)
        return reply

    async def _plan(self, allowances: list[Allowance], request: ModelRequest) -> tuple[ModelRequest, Hold]:
        """The request without the models that it may not use, and the most that it is expected to spend."""
        names = request.models or [await self.models.default_model()]
        prices = (await read_settings(self.scope.table)).prices
        priced = [name for name in names if name in prices]
        if any(each.needs_prices for each in allowances):
            if not priced:
                message = (
                    f"A budget limits cost, and the model {names[0]} has no price. Add one to the settings' prices."
                )
                raise ModelError(message, code="model_has_no_price")
            names = priced
        request = replace(request, models=names)
        output = request.max_output_tokens or HELD_OUTPUT_TOKENS
        if self._visitors_allowance():
            output += await self.models.thinking_room(request)
        dearest = max(priced, key=lambda name: prices[name].output, default=names[0])
        return request, Hold(dearest, prompt_tokens(request), output)
