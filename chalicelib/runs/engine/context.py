"""What a program sees of the run that it is carrying out: its steps, its actions, and how it may leave the run."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

from chalicelib.platform.errors import NotFound, SkerryError
from chalicelib.platform.table import Check, retry_while_storage_is_down
from chalicelib.providers.gate import ModelGate
from chalicelib.resources.agents import AgentSettings
from chalicelib.resources.principal import Principal
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, StoredThread
from chalicelib.runs.engine.index import find_run, get_run
from chalicelib.runs.engine.journal import Journal, Superseded
from chalicelib.runs.engine.records import Phase, RunSpec, StoredRun, find_spec
from chalicelib.runs.engine.steps import Intent, S, Steps, intent_of
from chalicelib.tools.tool import ToolContext
from chalicelib.tools.user_values import NO_SECRETS, RunSecrets

if TYPE_CHECKING:
    from chalicelib.runs.runtime import Runtime

T = TypeVar("T")


@dataclass(frozen=True)
class Finished:
    content: str


@dataclass(frozen=True)
class Failed:
    code: str
    message: str
    content: str | None = None
    """As much of an answer as there was."""


@dataclass(frozen=True)
class Cancelled:
    text: str = ""
    """As much of the reply under way as its readers had been sent."""
    results: Mapping[str, str] = field(default_factory=dict)
    """What came of the open calls that the run's client carried out, by their ids."""


@dataclass(frozen=True)
class Waiting:
    """The run holds no worker until an answer wakes it, or until the given time."""

    phase: Phase = "working"
    until: float | None = None

    @classmethod
    def for_any(cls, waits: Sequence["Waiting"]) -> "Waiting":
        """An approval comes first among the phases, since it is what people look for."""
        phases: list[Phase] = [each.phase for each in waits if each.phase != "working"]
        phase: Phase = "awaiting_approval" if "awaiting_approval" in phases else next(iter(phases), "working")
        return cls(phase, min((each.until for each in waits if each.until), default=None))


Ending = Finished | Failed | Cancelled
Outcome = Finished | Failed | Waiting


class HandOver(Exception):
    """The invocation is too near its deadline for the next step. Another will go on."""


class Abandoned(Superseded):
    """A run that this one works for has ended without it."""


class OutcomeUnknown(SkerryError):
    """An earlier worker started an action that is not safe to repeat, and stored no result."""

    code = "outcome_unknown"


@dataclass
class RunContext:
    runtime: "Runtime"
    journal: Journal
    spec: RunSpec
    thread: StoredThread
    """The thread as it was when this worker claimed the run."""
    steps: Steps
    """The steps that were stored when this worker claimed the run."""
    deadline: float | None = None
    fences: tuple[Check, ...] = ()
    """They hold until the run's user is erased, so that a tool which is still at work then stores nothing."""
    secrets: RunSecrets = field(default=NO_SECRETS, init=False)
    _stepped: bool = field(default=False, init=False)

    @property
    def run(self) -> StoredRun:
        return self.journal.run

    @property
    def principal(self) -> Principal:
        return self.spec.principal

    @cached_property
    def scope(self) -> Scope:
        return replace(self.journal.scope, principal=self.principal, fences=self.fences)

    @property
    def settings(self) -> AgentSettings:
        return self.spec.agent.default_settings if self.spec.agent else AgentSettings()

    @property
    def tool_switches(self) -> dict[str, bool]:
        """The agent's switches, with the thread's on top."""
        return self.settings.enabled_tools | (self.thread.thread_tool_overrides or {})

    @property
    def gate(self) -> ModelGate:
        """The way to a model for a call that is no step of the run, such as a tool's."""
        spec, run = self.spec, self.run
        return ModelGate(
            self.runtime.models,
            self.scope,
            spec.agent,
            spec.trigger_id,
            owner=run,
            thread_id=run.thread_id,
            anonymize=spec.anonymize,
        )

    @property
    def tool_context(self) -> ToolContext:
        return ToolContext(
            scope=self.scope,
            models=self.gate,
            thread_id=self.run.thread_id,
            run_id=self.run.run_id,
            agent=self.spec.agent,
            attachment_ids=self.spec.input.attachments or (),
            visitor_id=self.principal.visitor_id,
            secrets=self.secrets,
            anonymize=self.spec.anonymization,
        )

    async def begin(self, seconds: float) -> None:
        """Comes before any step: stores what went before, and hands over unless there is this much time left."""
        await self.journal.flush()
        await self._require_wanted()
        if self._stepped and self.deadline and self.deadline - asyncio.get_running_loop().time() < seconds:
            raise HandOver
        self._stepped = True

    async def step(self, step: str, step_type: type[S], do: Callable[[], Awaitable[S]], seconds: float = 60) -> S:
        """Does something that is safe to repeat, unless its result is stored.

        What `do` stages after its last `await` commits with the result: before the next step, or with the ending.
        """
        if result := self.steps.get(step, step_type):
            return result
        await self.begin(seconds)
        result = await do()
        self.journal.record(step, result)
        return result

    def was_started(self, step: str, *, repeatable: bool) -> bool:
        """Whether an earlier worker started this action. Raises `OutcomeUnknown` if so, unless it is `repeatable`."""
        started = intent_of(step) in self.steps
        if started and not repeatable:
            raise OutcomeUnknown(
                "The server was interrupted at this step, so it may or may not have taken effect. It was not repeated."
            )
        return started

    async def act(
        self, step: str, do: Callable[[], Awaitable[T]], *, repeatable: bool, on_start: Callable[[], None] | None = None
    ) -> T:
        """Acts on the outside world: at most once, unless `repeatable`. The caller stores the result as `step`.

        The intent is stored before the action starts, together with what `on_start` stages.
        """
        if not self.was_started(step, repeatable=repeatable):
            self.journal.record(intent_of(step), Intent(repeatable=repeatable or None))
            if on_start:
                on_start()
            await self.journal.flush()
        await self._require_wanted()  # the wait for the store may have been long
        return await do()

    async def is_wanted(self) -> bool:
        """A job cancels the children of a run that ended early. That job can be late, so a child looks for itself.

        It outlasts a failing store, because a failed read after an action's intent would make its outcome unknown.
        """
        run, timeout = self.run, self.scope.platform.pace.lease_seconds
        while run.parent_run_id:
            parent = await retry_while_storage_is_down(partial(find_run, self.scope, run.parent_run_id), timeout)
            if parent is None or parent.ended_early:
                return parent is None
            run = parent
        return True

    async def _require_wanted(self) -> None:
        if not await self.is_wanted():
            raise Abandoned


async def read_only_context(runtime: "Runtime", scope: Scope, run_id: str) -> RunContext:
    """A context for looking at what a run saw. Its journal is closed, so nothing that is staged there is stored."""
    run = await get_run(scope, run_id)
    journal, spec = await Journal.open(scope.platform, run_id), await find_spec(scope.table, run_id)
    thread = await THREADS.find(scope, run.thread_id)
    if not (journal and spec and thread):
        raise NotFound("The run's thread has been erased.")
    journal.close()
    return RunContext(runtime, journal, spec, thread, await Steps.read(scope.table, run_id))
