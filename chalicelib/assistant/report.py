"""Pre-flight's decisions beside what really happened. A record holds no text of the visitor's."""

import time
from collections import Counter
from typing import Any, Literal

from pydantic import Field

from chalicelib.assistant.choices import Choice
from chalicelib.assistant.preflight import decide, is_sure
from chalicelib.platform.table import Delete, Key, Put, walk
from chalicelib.resources.assistant_results import Answers, Guess, Preflight
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.base import CamelModel, CamelModelWithNulls
from chalicelib.resources.scope import Scope
from chalicelib.resources.spending import Period
from chalicelib.resources.threads import thread_partition
from chalicelib.runs.engine.context import RunContext

KEPT_SECONDS = 90 * 86400
POINTER = "preflight#"
THRESHOLDS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)

Question = Literal["flow", "faq", "human"]
QUESTIONS: tuple[Question, ...] = ("flow", "faq", "human")


class Observation(Preflight):
    happened: Choice


class Score(CamelModelWithNulls):
    decided: int
    agreed: int
    coverage: float | None = Field(description="The share of messages that it would have decided.")
    precision: float | None = Field(description="The share of those on which the router did the same.")


class Row(Score):
    threshold: float
    current: bool


class Report(CamelModel):
    messages: int = Field(description="Those seen in shadow mode. Only they have something to be compared with.")
    failed: int
    failures: dict[str, int] = Field(description="The failed calls by their cause, such as `timeout`.")
    routed: int = Field(description="Those seen in routing mode.")
    overall: Score = Field(description="With the assistant's thresholds as they are now.")
    thresholds: dict[Question, list[Row]]


def _key(scope: Scope, agent_id: str, run_id: str) -> Key:
    return Key(scope.partition(f"preflight#{agent_id}"), run_id)


def observation_writes(context: RunContext, looked: Preflight, happened: Choice) -> list[Put]:
    if context.spec.trial:
        return []
    run, expires_at = context.run, time.time() + KEPT_SECONDS
    observation, agent_id = Observation(**dict(looked), happened=happened), run.agent_id or ""
    return [
        Put(_key(context.scope, agent_id, run.run_id), observation.encode(), expires_at=expires_at),
        Put(Key(thread_partition(run.thread_id), POINTER + run.run_id), agent_id.encode(), expires_at=expires_at),
    ]


async def erase_observations(scope: Scope, thread_id: str) -> None:
    async for item in walk(scope.table, thread_partition(thread_id), prefix=POINTER):
        await scope.table.transact(Delete(_key(scope, item.value.decode(), item.key.sort.removeprefix(POINTER))))


async def build_report(scope: Scope, agent_id: str, assistant: Assistant, period: Period) -> Report:
    after, before = period.bounds("run")
    modes, failures = Counter[str](), Counter[str]()
    seen: list[tuple[Answers, Choice]] = []
    async for item in walk(scope.table, _key(scope, agent_id, "").partition, after=after, before=before):
        observation = Observation.model_validate_json(item.value)
        modes[observation.mode] += 1
        if observation.mode == "shadow" and observation.answers:
            seen.append((observation.answers, observation.happened))
        elif observation.mode == "shadow":
            failures[observation.error_code or "unknown"] += 1

    def score(agreements: list[bool]) -> Score:
        decided, agreed = len(agreements), sum(agreements)
        coverage = round(decided / modes["shadow"], 4) if modes["shadow"] else None
        return Score(
            decided=decided, agreed=agreed, coverage=coverage, precision=round(agreed / decided, 4) if decided else None
        )

    def rows(question: Question) -> list[Row]:
        current = getattr(assistant.thresholds, question)
        pairs: list[tuple[Guess[Any], object]] = [(getattr(a, question), getattr(h, question)) for a, h in seen]
        return [
            Row(
                threshold=threshold,
                current=threshold == current,
                **dict(score([guess.value == real for guess, real in pairs if is_sure(guess, threshold)])),
            )
            for threshold in sorted({*THRESHOLDS, current})
        ]

    decisions = [(decide(assistant, answers), happened) for answers, happened in seen]
    return Report(
        messages=modes["shadow"],
        failed=modes["shadow"] - len(seen),
        failures=dict(failures.most_common()),
        routed=modes["routing"],
        overall=score([_same(choice, happened) for choice, happened in decisions if choice != Choice()]),
        thresholds={question: rows(question) for question in QUESTIONS},
    )


def _same(one: Choice, other: Choice) -> bool:
    return all(getattr(one, question) == getattr(other, question) for question in QUESTIONS)
