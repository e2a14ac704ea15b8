"""Evaluations: cases that an agent is tried on, and what came of each."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, JsonValue

from chalicelib.platform.damage import parse_if_sound
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import ABSENT, Key, Put, put_all, until_settled, walk
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.resources.indexes import Index
from chalicelib.resources.paging import Paging
from chalicelib.resources.principal import NOBODY, Principal
from chalicelib.resources.repository import Installable, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import ModelName

MOST_TRIALS = 1000


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"this is no regular expression: {error}") from None
    return pattern


Text = Annotated[str, Field(min_length=1, max_length=10_000)]
Texts = Annotated[list[Text], Field(max_length=100)]
Message = Annotated[str, Field(max_length=100_000, pattern=r"\S")]


class Expectations(CamelModel):
    """What must hold for the last answer. A misspelled one is refused, since it would pass without a check."""

    model_config = ConfigDict(extra="forbid")

    contains: Texts | None = Field(None, description="In any case, and with any white space.")
    not_contains: Texts | None = None
    matches: Annotated[str, Field(max_length=1000), AfterValidator(_compiles)] | None = None
    tools_called: Texts | None = Field(None, description="In any turn. An empty list expects no call at all.")
    sources: Texts | None = Field(None, description="Names of documents. An empty list expects none.")
    flow: Text | None = Field(None, description="The id of the assistant's flow that must answer.")
    faq: Text | None = None
    human: bool | None = Field(None, description="Whether the assistant must offer a person.")
    judge: Text | None = Field(None, description="A statement about the answer, for a model to judge.")


class EvalCase(CamelModel):
    model_config = ConfigDict(extra="forbid")

    name: Text | None = None
    input: Message | Annotated[list[Message], Field(min_length=1, max_length=50)]
    tool_results: dict[str, JsonValue] | None = Field(None, description="What each tool returns, in place of running.")
    expect: Expectations = Field(default_factory=Expectations)

    @property
    def turns(self) -> list[str]:
        return [self.input] if isinstance(self.input, str) else self.input

    @property
    def title(self) -> str:
        return self.name or " ".join(self.turns[-1].split())[:200]


class Cases(CamelModel):
    cases: list[EvalCase] = Field(min_length=1, max_length=MOST_TRIALS)


class Verdict(CamelModel):
    check: str = Field(description="The expectation's name, or `run` if there was no answer to check.")
    passed: bool
    detail: str
    judged_by: str | None = Field(None, description="Set when this is a model's opinion: the model.")

    @classmethod
    def on_route(cls, question: str, expected: str | bool | None, actual: str | bool | None) -> "Verdict":
        detail = f"it is {actual or 'none'}" + ("" if actual == expected else f", not {expected or 'none'}")
        return cls(check=question, passed=actual == expected, detail=detail)


class TrialResult(CamelModel):
    """One try at one case."""

    case: int
    repeat: int = 0
    title: str
    passed: bool
    verdicts: list[Verdict]
    notes: list[str] | None = None
    answer: str | None = None
    run_id: str | None = None
    tokens: int = 0
    cost: float | None = Field(None, description="Absent if a model has no price.")
    seconds: float | None = None


class EvalOptions(CamelModel):
    agent_id: str = Field(min_length=1)
    name: Text | None = None
    agent_revision: int | None = Field(None, ge=1, description="The latest if unset.")
    model: ModelName | None = Field(None, description="In place of the agent's.")
    judge_model: ModelName | None = Field(None, description="The server's default model if unset.")
    repeat: int = Field(1, ge=1, le=100, description="How often each case is tried.")


class Evaluation(EvalOptions, Installable):
    status: Literal["running", "passed", "failed"] = "running"
    trials: int
    passed: int = 0
    failed: int = 0
    tokens: int = 0
    cost: float | None = 0
    finished_at: Time | None = None


class StoredEvaluation(Evaluation):
    principal: Principal = NOBODY
    started: int = 0
    """How many trials have been taken up. Trial n is a try at case `n // repeat`."""
    open: list[int] = Field(default_factory=list)

    def count(self, result: TrialResult) -> None:
        self.passed, self.failed = self.passed + result.passed, self.failed + (not result.passed)
        self.tokens += result.tokens
        self.cost = None if self.cost is None or result.cost is None else round(self.cost + result.cost, 10)
        if self.passed + self.failed == self.trials:
            self.status, self.finished_at = "failed" if self.failed else "passed", now()


class EvalQuery(Paging):
    agent_id: str | None = None


EVAL_JOB = "evaluate"
EVALS = Repository("evaluation", StoredEvaluation, "evals", Index("agent_id"))


def eval_key(scope: Scope, eval_id: str, name: str) -> Key:
    return Key(scope.partition(f"eval#{eval_id}"), name)


def put_result(scope: Scope, eval_id: str, trial: int, result: TrialResult) -> Put:
    return Put(eval_key(scope, eval_id, f"result#{trial:04}"), result.encode(), ABSENT)


async def results_of(scope: Scope, eval_id: str) -> list[TrialResult]:
    items = walk(scope.table, eval_key(scope, eval_id, "").partition, prefix="result#")
    return [result async for item in items if (result := parse_if_sound(item, TrialResult))]


async def delete_evaluation(scope: Scope, eval_id: str) -> None:
    """Its job then cancels its runs, and erases them with the results."""

    async def attempt() -> None:
        batch = scope.batch()
        EVALS.stage_removal(batch, scope, await EVALS.get(scope, eval_id))
        batch.start(EVAL_JOB, scope.subject(eval_id))
        await batch.commit()

    await until_settled(attempt)


async def replace_evaluation(scope: Scope, evaluation: StoredEvaluation, results: Sequence[TrialResult]) -> None:
    """Stores one that was carried out with no runs, in place of its agent's earlier ones of that name."""
    puts = [put_result(scope, evaluation.id, number, result) for number, result in enumerate(results)]
    for result in results:
        evaluation.count(result)
    await EVALS.create(scope, evaluation)
    await put_all(scope.table, puts)
    for earlier in (await EVALS.page(scope, EvalQuery(agent_id=evaluation.agent_id))).items:
        if earlier.name == evaluation.name and earlier.id < evaluation.id and not earlier.started:
            with suppress(NotFound):
                await delete_evaluation(scope, earlier.id)
