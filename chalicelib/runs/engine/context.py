"""What a program sees of the run that it is carrying out."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import StoredThread
from chalicelib.runs.engine.ancestors import require_wanted
from chalicelib.runs.engine.journal import Journal
from chalicelib.runs.engine.records import RunSpec, StoredRun
from chalicelib.runs.runtime import Runtime
from chalicelib.tools.tool import ToolContext

S = TypeVar("S", bound=CamelModel)


class HandOver(Exception):
    """The invocation is too near its deadline for the next step. Another will go on."""


@dataclass
class RunContext:
    runtime: Runtime
    journal: Journal
    spec: RunSpec
    thread: StoredThread
    """As it was when this worker claimed the run."""
    steps: dict[str, bytes]
    deadline: float | None = None
    _stepped: bool = field(default=False, init=False)

    @property
    def run(self) -> StoredRun:
        return self.journal.run

    @property
    def scope(self) -> Scope:
        return self.journal.scope

    @property
    def tool_switches(self) -> dict[str, bool]:
        """The agent's, with the thread's on top."""
        agent = self.spec.agent
        return (agent.default_settings.enabled_tools if agent else {}) | (self.thread.thread_tool_overrides or {})

    @property
    def tool_context(self) -> ToolContext:
        return ToolContext(
            scope=self.scope,
            models=self.runtime.models,
            thread_id=self.run.thread_id,
            run_id=self.run.run_id,
            agent=self.spec.agent,
            attachment_ids=self.spec.input.attachments or (),
            visitor_id=self.spec.visitor_id,
        )

    def recall(self, step: str, shape: type[S]) -> S | None:
        return shape.model_validate_json(self.steps[step]) if step in self.steps else None

    async def begin(self, seconds: float) -> None:
        """Comes before any step: stores what went before, and hands over unless there is this much time left."""
        await self.journal.flush()
        await require_wanted(self.scope, self.run)
        if self._stepped and self.deadline and self.deadline - asyncio.get_running_loop().time() < seconds:
            raise HandOver
        self._stepped = True

    async def step(self, step: str, shape: type[S], do: Callable[[], Awaitable[S]], seconds: float = 60) -> S:
        """Does something that is safe to repeat, unless its result is stored.

        What `do` stages after its last `await` commits with the result: before the next step, or with the ending.
        """
        if result := self.recall(step, shape):
            return result
        await self.begin(seconds)
        result = await do()
        self.journal.record(step, result)
        return result
