"""Carrying an evaluation through. A trial has no state of its own: its runs are found by their idempotency keys."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from chalicelib.automation.evals.checks import Observed, verdicts_on
from chalicelib.automation.evals.judging import judge_spec, verdict_of
from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import parse
from chalicelib.platform.errors import Invalid, SkerryError, StorageUnavailable
from chalicelib.platform.locks import lock_for
from chalicelib.platform.table import Put, erase, until_settled
from chalicelib.providers.vendors import require_model_names
from chalicelib.resources.agents import Agent
from chalicelib.resources.base import new_id, now
from chalicelib.resources.evals import (
    EVAL_JOB,
    EVALS,
    MOST_TRIALS,
    Cases,
    EvalCase,
    EvalOptions,
    StoredEvaluation,
    TrialResult,
    Verdict,
    eval_key,
    put_result,
)
from chalicelib.resources.paging import Paging
from chalicelib.resources.revisions import agent_at
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import read_settings
from chalicelib.resources.threads import THREADS
from chalicelib.runs.agent.stand_ins import NO_RESULT
from chalicelib.runs.engine.erasure import erase_thread
from chalicelib.runs.engine.records import RunInput, RunSpec, StoredRun, Trial
from chalicelib.runs.engine.start import Idempotency, on_thread, start_run
from chalicelib.runs.runtime import Delivery, Runtime

AT_ONCE = 8
KEPT_CHARACTERS = 5000


class Plan(Cases):
    agent: Agent
    """As it was at the start, so that every trial meets the same one."""


class _ThreadsOf(Paging):
    eval_id: str


async def start_evaluation(
    scope: Scope, options: EvalOptions, cases: list[EvalCase], hub_package_id: str | None = None
) -> StoredEvaluation:
    if (trials := len(cases) * options.repeat) > MOST_TRIALS:
        raise Invalid.field("repeat", f"that makes {trials} trials, and the limit is {MOST_TRIALS}")
    require_model_names({"model": options.model, "judgeModel": options.judge_model})
    agent = await agent_at(scope, options.agent_id, options.agent_revision)
    fields = dict(options) | {"agent_revision": agent.revision, "hub_package_id": hub_package_id}
    evaluation = StoredEvaluation(id=new_id("evl"), trials=trials, principal=scope.principal, **fields)
    batch = scope.batch()
    batch.add(Put(eval_key(scope, evaluation.id, "plan"), Plan(cases=cases, agent=agent).encode()))
    batch.start(EVAL_JOB, scope.subject(evaluation.id))
    stored = EVALS.stage(batch, scope, evaluation)
    await batch.commit()
    return stored


async def wake_evaluation(batch: Batch, scope: Scope, run: StoredRun) -> None:
    """For every run's ending. So a run that started just as its evaluation was deleted is erased too."""
    if run.eval_id and not run.parent_run_id:
        batch.start(EVAL_JOB, scope.subject(run.eval_id))


async def evaluate(runtime: Runtime, delivery: Delivery) -> None:
    scope, eval_id = Scope.of_subject(runtime.platform, delivery.job.subject)
    async with lock_for(delivery.job.subject):
        while await until_settled(partial(_advance, scope, eval_id)):
            pass
        if await EVALS.find(scope, eval_id) is None:
            for thread in (await THREADS.page(scope, _ThreadsOf(eval_id=eval_id))).items:
                await erase_thread(runtime, scope, thread.id)
            await erase(scope.table, eval_key(scope, eval_id, "").partition)


async def _advance(scope: Scope, eval_id: str) -> bool:
    """Takes the open trials as far as they go, and says whether that has made room for more."""
    evaluation = await EVALS.find(scope, eval_id)
    plan_item = await scope.table.get(eval_key(scope, eval_id, "plan")) if evaluation else None
    if not (evaluation and plan_item and evaluation.status == "running"):
        return False
    plan, acting = parse(plan_item, Plan), scope.acting_as(evaluation.principal)
    fresh = range(evaluation.started, min(evaluation.started + AT_ONCE - len(evaluation.open), evaluation.trials))
    numbers = [*evaluation.open, *fresh]
    results = await asyncio.gather(*(_Trial(acting, evaluation, plan, number).advance() for number in numbers))
    if not (fresh or any(results)):
        return False
    batch, evaluation.open = scope.batch(), []
    for number, result in zip(numbers, results, strict=True):
        if result:
            evaluation.count(result)
            batch.add(put_result(scope, eval_id, number, result))
        else:
            evaluation.open.append(number)
    evaluation.started += len(fresh)
    EVALS.stage(batch, scope, evaluation)
    await batch.commit()
    return any(results)


@dataclass(frozen=True)
class _Trial:
    scope: Scope
    evaluation: StoredEvaluation
    plan: Plan
    number: int

    @property
    def case(self) -> EvalCase:
        return self.plan.cases[self.number // self.evaluation.repeat]

    async def advance(self) -> TrialResult | None:
        """None while one of its runs is under way."""
        runs: list[StoredRun] = []
        try:
            for turn, message in enumerate(self.case.turns):
                spec = RunSpec.for_agent(self.plan.agent, RunInput(message=message), model=self.evaluation.model)
                runs.append(run := await self._run(str(turn), spec, runs[-1].thread_id if runs else None))
                if run.status == "running":
                    return None
                if run.status != "completed":
                    return await self._unanswered(runs, run.error or "it was cancelled")
            return await self._checked(runs)
        except StorageUnavailable:
            raise
        except SkerryError as refusal:  # such as a budget that is used up
            return await self._unanswered(runs, str(refusal))

    async def _checked(self, runs: list[StoredRun]) -> TrialResult | None:
        judged = None
        if self.case.expect.judge:
            judged = await self._run(
                "judge", judge_spec(self.plan.agent, self.case, runs[-1].content or "", self.evaluation.judge_model)
            )
            if judged.status == "running":
                return None
        seen = await Observed.read(self.scope.table, runs)
        verdicts = await asyncio.to_thread(list[Verdict], verdicts_on(seen, self.case.expect))
        result = await self._result(runs, [*verdicts, verdict_of(judged)] if judged else verdicts, judged)
        unanswered = dict.fromkeys(call.name for call in seen.calls if call.error == NO_RESULT)
        result.notes = [f"{name} was called, and the case has no toolResults for it" for name in unanswered] or None
        return result

    async def _run(self, name: str, spec: RunSpec, thread_id: str | None = None) -> StoredRun:
        spec.trial = Trial(eval_id=self.evaluation.id, tool_results=self.case.tool_results or {})
        once = Idempotency([f"{self.evaluation.id}/{self.number}/{name}"])
        return await start_run(self.scope, partial(on_thread, self.scope, spec, thread_id), once)

    async def _unanswered(self, runs: list[StoredRun], cause: str) -> TrialResult:
        return await self._result(runs, [Verdict(check="run", passed=False, detail=cause)], None)

    async def _result(
        self, runs: Sequence[StoredRun], verdicts: list[Verdict], judged: StoredRun | None
    ) -> TrialResult:
        prices = (await read_settings(self.scope.table)).prices
        spent = [(prices.get(run.model or ""), run.usage) for run in (*runs, judged) if run and run.usage.total_tokens]
        return TrialResult(
            case=self.number // self.evaluation.repeat,
            repeat=self.number % self.evaluation.repeat,
            title=self.case.title,
            passed=all(verdict.passed for verdict in verdicts),
            verdicts=verdicts,
            answer=(runs[-1].content or "")[:KEPT_CHARACTERS] if runs else None,
            run_id=runs[-1].run_id if runs else None,
            tokens=sum(usage.total_tokens for _, usage in spent),
            cost=sum(price.of(usage) for price, usage in spent if price) if all(price for price, _ in spent) else None,
            seconds=sum(((run.finished_at or now()) - run.created_at).total_seconds() for run in runs),
        )
