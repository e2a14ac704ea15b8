"""Pre-flight in shadow mode: its call goes on beside the turn, and no answer waits for it."""

import asyncio
import time
from contextlib import suppress
from typing import Literal

from chalicelib.assistant import preflight
from chalicelib.assistant.choices import Choice, routing_request
from chalicelib.assistant.report import observation_writes
from chalicelib.assistant.routing import RouteStep
from chalicelib.assistant.turn import Turn
from chalicelib.platform.errors import NotFound
from chalicelib.platform.jobs import postpone
from chalicelib.platform.table import Check, ConditionFailed, Delete
from chalicelib.providers.messages import ModelError
from chalicelib.resources.assistant_results import Preflight
from chalicelib.resources.meters import BudgetExhausted
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS
from chalicelib.resources.usage import Usage
from chalicelib.runs.engine.context import read_only_context
from chalicelib.runs.engine.records import spec_key
from chalicelib.runs.engine.steps import Step
from chalicelib.runs.runtime import Delivery, Runtime

SHADOW_JOB = "shadow-preflight"
GRACE_SECONDS = 2
"""How long a run that has said its answer stays open, to show the shadow's decision in its last event."""
CALL_SECONDS = 60


class ShadowStep(Step):
    """It holds nothing: its result is the observation that it staged, or the job that will make one."""

    kind: Literal["shadow"] = "shadow"


async def _ask(turn: Turn) -> tuple[Preflight, Usage]:
    """The call is no step of the run, so a full provider or a held budget parks nothing."""
    request = routing_request(turn.agent, turn.assistant, preflight.TASK, turn.message, turn.context.spec.anonymization)
    try:
        async with asyncio.timeout(CALL_SECONDS):
            reply = await turn.context.gate.complete(request)
    except (ModelError, BudgetExhausted) as error:
        return Preflight(mode="shadow", outcome="failed", error_code=error.code), Usage()
    except TimeoutError:
        return Preflight(mode="shadow", outcome="failed", error_code="timeout"), Usage()
    if answers := preflight.read_answers(reply.message.text):
        outcome = preflight.outcome_of(preflight.decide(turn.assistant, answers))
        return Preflight(mode="shadow", answers=answers, outcome=outcome), reply.usage
    return Preflight(mode="shadow", outcome="failed", error_code="unreadable_reply"), reply.usage


class Shadow:
    """The call of one turn. Leaving its `with` block stops the call, if `settle` has not taken its result."""

    def __init__(self, turn: Turn, *, wanted: bool) -> None:
        self._turn = turn
        self._call = asyncio.create_task(_ask(turn)) if wanted and "shadow" not in turn.context.steps else None

    async def __aenter__(self) -> "Shadow":
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._call:
            self._call.cancel()
            await asyncio.gather(self._call, return_exceptions=True)

    async def settle(self, happened: Choice) -> None:
        """Stores the decision with the run if it comes at once, and otherwise leaves the call to a job."""
        if (call := self._call) is None:
            return
        context = self._turn.context

        async def stage() -> ShadowStep:
            await asyncio.wait([call], timeout=GRACE_SECONDS)
            if call.done():
                context.run.preflight, usage = call.result()
                context.run.usage += usage
                context.journal.staged.add(*observation_writes(context, context.run.preflight, happened))
            else:
                context.journal.staged.start(SHADOW_JOB, context.scope.subject(context.run.run_id))
            return ShadowStep()

        await context.step("shadow", ShadowStep, stage, GRACE_SECONDS)


async def observe_later(runtime: Runtime, delivery: Delivery) -> None:
    """Moving the job's row past the call's limit claims it, so that no sweep starts a second call meanwhile."""
    scope, run_id = Scope.of_subject(runtime.platform, delivery.job.subject)
    if (claim := await postpone(runtime.platform, delivery.job, time.time() + 2 * CALL_SECONDS)) is None:
        return
    with suppress(NotFound, ConditionFailed):  # the thread was erased
        context = await read_only_context(runtime, scope, run_id)
        looked, _ = await _ask(Turn.of(context))
        route, spec = context.steps.get("route", RouteStep), await scope.table.get(spec_key(run_id))
        if route and spec and await THREADS.find(scope, context.run.thread_id):
            writes = observation_writes(context, looked, route.choice)
            await scope.table.transact(Check(spec.key, spec.version), *writes)
    await scope.table.transact(Delete(claim.key))
