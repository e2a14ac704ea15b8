"""The meters under the gate, in the test's own process."""

import asyncio
import time
from datetime import timedelta
from unittest.mock import patch

import pytest

from chalicelib.platform.table import Key, Put
from chalicelib.providers.gate import ModelGate
from chalicelib.providers.messages import Message, ModelRequest, Text
from chalicelib.providers.reservation import HOLD_SECONDS, Reservation
from chalicelib.resources.agents import AGENTS, Agent
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.base import now
from chalicelib.resources.budgets import BUDGETS, Budget, BudgetAllowance, require_budget_left
from chalicelib.resources.meters import LAPSED_KEPT_SECONDS, BudgetExhausted, Hold, Meter, change_meters, tokens_in
from chalicelib.resources.principal import Principal
from chalicelib.resources.scope import Scope
from chalicelib.resources.spending import Spender, end_of
from chalicelib.resources.usage import Usage
from chalicelib.runs.engine.records import RunInput, RunSpec
from tests.support.manual_queue import drain
from tests.support.scripted import scripted_runtime
from tests.support.starting import submit

HELLO = ModelRequest(messages=[Message(role="user", parts=[Text(text="hi")])])


@pytest.fixture
async def runtime(platform, model):
    async with scripted_runtime(platform, model) as runtime:
        yield runtime


@pytest.fixture
def scope(runtime):
    return Scope(runtime.platform, "default", Principal(kind="admin"))


async def test_with_no_budget_a_run_looks_for_one_at_its_start_and_before_its_call_and_writes_nothing(runtime, scope):
    spec, table = RunSpec.for_agent(await AGENTS.get(scope, "general"), RunInput(message="hi")), scope.table
    with (
        patch.object(table, "get", wraps=table.get) as get,
        patch.object(table, "query", wraps=table.query) as query,
        patch.object(table, "transact", wraps=table.transact) as transact,
    ):
        await submit(scope, spec)
        await drain(runtime)

    assert [sum("budget" in str(call) for call in each.mock_calls) for each in (query, get, transact)] == [2, 0, 0]


@pytest.mark.parametrize("period", ["day", "month"])
async def test_a_budget_starts_again_with_its_next_period(runtime, scope, period):
    await BUDGETS.create(scope, Budget(id="bud_a", per="profile", period=period, max_tokens=1))
    await ModelGate(runtime.models, scope).complete(HELLO)
    end = end_of(period, now())

    with patch("chalicelib.resources.budgets.now", lambda: end - timedelta(seconds=1)), pytest.raises(BudgetExhausted):
        await require_budget_left(scope, Spender())
    with patch("chalicelib.resources.budgets.now", lambda: end):
        await require_budget_left(scope, Spender())


async def test_the_hold_of_a_worker_that_died_is_given_back_but_for_its_prompt(runtime, scope):
    budget = await BUDGETS.create(scope, Budget(id="bud_a", per="profile", period="month", max_tokens=1000))
    allowance = BudgetAllowance.of(scope, budget, None, now())
    left = Meter(holds={"dead": Hold("a/b", 100, 8192, int(time.time()) - 1)}, seeded_for=allowance.counts_from)
    await scope.table.transact(Put(allowance.key, left.encode()))

    reply = await ModelGate(runtime.models, scope).complete(HELLO)

    meter = Meter.read(await scope.table.get(allowance.key))
    assert (tokens_in(meter.spent), meter.holds) == (100 + reply.usage.total_tokens, {})


async def lapsed_reservation(scope):
    """A call's hold has lapsed, and another call has stored that."""
    budget = await BUDGETS.create(scope, Budget(id="bud_a", per="profile", period="month", max_tokens=10_000))
    allowance = BudgetAllowance.of(scope, budget, None, now())
    reservation = Reservation(scope, [allowance])
    with patch("chalicelib.providers.reservation.HOLD_SECONDS", -HOLD_SECONDS):
        await reservation.take(Hold("a/b", 100, 8192), None, can_park=False)
    await change_meters(scope, [allowance], lambda *_: None, seeds=True)
    return reservation, allowance.key


@pytest.mark.parametrize(
    ("charge", "tokens"), [(lambda _: Usage(input_tokens=60, output_tokens=5000), 5060), (None, 0)]
)
async def test_a_call_that_outlives_its_hold_is_charged_what_it_spent_once(scope, charge, tokens):
    reservation, key = await lapsed_reservation(scope)

    await reservation.settle(charge)
    await reservation.settle(charge)

    assert tokens_in(Meter.read(await scope.table.get(key)).spent) == tokens


async def test_a_call_that_goes_on_after_its_hold_lapsed_holds_again(scope):
    reservation, key = await lapsed_reservation(scope)
    before, sleep = await scope.table.get(key), asyncio.sleep

    with patch("asyncio.sleep", lambda _: sleep(0.01)):
        async with reservation.renewed(), asyncio.timeout(60):
            while await scope.table.get(key) == before:
                await sleep(0.01)

    meter = Meter.read(await scope.table.get(key))
    assert (tokens_in(meter.spent), tokens_in(meter.committed)) == (0, 8292)


async def test_a_meter_forgets_a_lapsed_hold_in_time_and_keeps_its_charge(scope):
    _, key = await lapsed_reservation(scope)
    item = await scope.table.get(key)

    with patch("time.time", return_value=time.time() + LAPSED_KEPT_SECONDS):
        meter = Meter.read(item)

    assert (tokens_in(meter.spent), meter.lapsed) == (100, {})


async def test_what_visitors_spent_today_under_the_first_release_still_counts(runtime, scope):
    key = Key(scope.partition("agent#shop"), f"budget#{now().date()}")
    await scope.table.transact(Put(key, b"9000"))

    def gate(limit):
        agent = Agent(id="shop", assistant=Assistant(daily_token_budget=limit))
        return ModelGate(runtime.models, scope.acting_as(Principal(kind="visitor", id="ada")), agent)

    with pytest.raises(BudgetExhausted):
        await gate(10_000).complete(HELLO)
    reply = await gate(20_000).complete(HELLO)

    assert tokens_in(Meter.read(await scope.table.get(key)).spent) == 9000 + reply.usage.total_tokens
