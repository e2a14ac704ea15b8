"""Replaying the labelled messages, to notice when pre-flight no longer decides as it should."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress

from chalicelib.assistant import preflight
from chalicelib.assistant.cases import Case, Casebook, change_casebook, next_night, read_casebook
from chalicelib.assistant.choices import routing_request
from chalicelib.assistant.report import QUESTIONS, Question
from chalicelib.platform.errors import NotFound
from chalicelib.providers.gate import ModelGate
from chalicelib.providers.messages import ModelError
from chalicelib.providers.models import Models
from chalicelib.resources.agents import AGENTS, Agent
from chalicelib.resources.alerts import ALERTS, Alert, raise_alert
from chalicelib.resources.assistant_results import Answers
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.base import CamelModel, CamelModelWithNulls, new_id
from chalicelib.resources.evals import StoredEvaluation, TrialResult, Verdict, replace_evaluation
from chalicelib.resources.meters import BudgetExhausted
from chalicelib.resources.scope import Scope
from chalicelib.runs.runtime import Delivery, Runtime

EVAL_NAME = "Pre-flight's labelled messages"
AT_ONCE = 8
REPLAY_SECONDS = 240


class Change(CamelModelWithNulls):
    case: int
    message: str
    decision: Question
    expected: str | bool | None
    actual: str | bool | None


class Replay(CamelModel):
    cases: int
    failed: int
    changes: list[Change]


async def replay(models: Models, scope: Scope, agent: Agent, assistant: Assistant) -> Replay:
    """A case with no answer in time, or none that can be read, has failed. That is not drift, nor proof of none."""
    book = await read_casebook(scope, agent.id)
    cases, room = book.cases if book else [], asyncio.Semaphore(AT_ONCE)
    give_up_at = asyncio.get_running_loop().time() + REPLAY_SECONDS
    gate = ModelGate(models, scope, agent)

    async def try_case(index: int, case: Case) -> tuple[TrialResult, list[Change] | None]:
        answers, tokens, cause = None, 0, "the model's answer could not be read"
        try:
            async with asyncio.timeout_at(give_up_at), room:
                request = routing_request(agent, assistant, preflight.TASK, case.message, gate.anonymization)
                reply = await gate.complete(request)
            answers, tokens = preflight.read_answers(reply.message.text), reply.usage.total_tokens
        except (ModelError, BudgetExhausted, TimeoutError) as error:
            cause = str(error) or "the model did not answer in time"
        checks = list(_checks(assistant, index, case, answers)) if answers else []
        verdicts = [Verdict.on_route(each.decision, each.expected, each.actual) for each in checks]
        verdicts += [] if answers else [Verdict(check="run", passed=False, detail=cause)]
        passed = all(verdict.passed for verdict in verdicts)
        result = TrialResult(case=index, title=case.message[:200], passed=passed, verdicts=verdicts, tokens=tokens)
        return result, [each for each in checks if each.actual != each.expected] if answers else None

    tried = await asyncio.gather(*(try_case(index, case) for index, case in enumerate(cases)))
    if cases:
        fields = {"agent_id": agent.id, "agent_revision": agent.revision, "name": EVAL_NAME, "trials": len(cases)}
        await replace_evaluation(scope, StoredEvaluation(id=new_id("evl"), **fields), [result for result, _ in tried])
    changes = [change for _, found in tried for change in found or ()]
    result = Replay(cases=len(cases), failed=sum(found is None for _, found in tried), changes=changes)
    await _update_alert(scope, agent, result)
    return result


def _checks(assistant: Assistant, index: int, case: Case, answers: Answers) -> Iterator[Change]:
    """Besides the labelled questions, one that now takes the message away from them counts."""
    labels = case.expected.to_json()
    acts_on = preflight.outcome_of(preflight.decide(assistant, answers))
    for question in QUESTIONS:
        if question in labels or (question == acts_on and (any(labels.values()) or not labels)):
            guess, nothing = getattr(answers, question), False if question == "human" else None
            actual = guess.value if preflight.is_sure(guess, getattr(assistant.thresholds, question)) else nothing
            expected = getattr(case.expected, question) or nothing
            yield Change(case=index, message=case.message, decision=question, expected=expected, actual=actual)


async def _update_alert(scope: Scope, agent: Agent, result: Replay) -> None:
    alert_id = f"drift:{agent.id}"
    named = "; ".join(
        f"{change.decision} for {change.message[:60]!r} is {change.actual or 'none'}, not {change.expected or 'none'}"
        for change in result.changes
    )
    alert = Alert(
        id=alert_id,
        type="preflight_drift",
        agent_id=agent.id,
        message=f"Pre-flight of {agent.name} has drifted: {named}.",
        details=[change.to_json() for change in result.changes],
    )

    if result.changes:
        await raise_alert(scope, alert)
    elif not result.failed:
        with suppress(NotFound):
            await ALERTS.delete(scope, alert_id)


async def replay_nightly(runtime: Runtime, delivery: Delivery) -> float | None:
    scope, subject = Scope.of_subject(runtime.platform, delivery.job.subject)
    agent_id, _, job = subject.partition("#")
    now = time.time()

    def claim(book: Casebook) -> None:
        if book.job == job and book.busy_until <= now:
            book.busy_until = now + REPLAY_SECONDS + 30

    def finish(book: Casebook) -> None:
        if book.job == job:
            book.job, book.next_at, book.busy_until = new_id("job"), next_night(max(now, book.next_at)), 0

    book = await change_casebook(scope, agent_id, claim)
    if book.job != job:
        return None
    if book.busy_until > now:
        return book.busy_until
    agent = await AGENTS.find(scope, agent_id)
    if agent and agent.assistant:
        await replay(runtime.models, scope, agent, agent.assistant)
    await change_casebook(scope, agent_id, finish)
    return None
