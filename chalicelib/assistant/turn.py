"""One message to an assistant, and what has been said in answer so far."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from chalicelib.assistant.budget import OUTPUT_TOKENS, Budget, BudgetExhausted
from chalicelib.platform.errors import SkerryError, StorageUnavailable
from chalicelib.providers.messages import Delta, Message, ModelError, ModelRequest, Reply, Sink, Text
from chalicelib.resources.agents import Agent
from chalicelib.resources.assistant_results import Source
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.base import CamelModel
from chalicelib.runs.agent.model_calls import ask_model
from chalicelib.runs.engine.ancestors import require_wanted
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.messages import Entry, opening_entries

log = logging.getLogger(__name__)

BETWEEN_PARTS = "\n\n"
EFFECT_SECONDS = 120
OUTCOME_UNKNOWN = (
    "The server was interrupted at this step, so it may or may not have taken effect. It was not repeated."
)


class Done(CamelModel):
    """A step whose whole result is what it staged."""


class Effect(CamelModel):
    """What came of acting on the outside world."""

    outcome: Literal["done", "failed", "unknown"] = "done"
    error: str | None = None
    status: int | None = None
    body: str | None = None


@dataclass
class Turn:
    """The program runs from its start on every claim, so whatever it stages, it stages inside a step."""

    context: RunContext
    agent: Agent
    assistant: Assistant
    parts: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, context: RunContext) -> "Turn":
        agent = context.spec.agent
        assert agent and agent.assistant, "only an assistant's brief names this program"
        return cls(context, agent, agent.assistant)

    @property
    def message(self) -> str:
        return self.context.spec.input.message

    @property
    def content(self) -> str:
        return BETWEEN_PARTS.join(self.parts)

    async def say(self, step: str, text: str) -> None:
        """Byte for byte."""
        journal, gap = self.context.journal, BETWEEN_PARTS if self.parts else ""

        async def stage() -> Done:
            journal.stream(Delta("text", gap + text))
            journal.append(Entry(run_id=journal.run.run_id, message=Message(role="assistant", parts=[Text(text=text)])))
            return Done()

        await self.context.step(step, Done, stage, seconds=0)
        self.parts.append(text)

    def cite(self, source: Source) -> None:
        run = self.context.run
        if source not in (run.sources or []):
            run.sources = [*(run.sources or []), source]

    async def effect(self, step: str, do: Callable[[], Awaitable[Effect]], *, repeatable: bool = False) -> Effect:
        """Unless it is safe to repeat, its intent is stored first, and it is done at most once."""
        context, intent = self.context, f"{step}/intent"

        async def attempt() -> Effect:
            if intent in context.steps:
                return Effect(outcome="unknown", error=OUTCOME_UNKNOWN)
            if not repeatable:
                context.journal.record(intent, Done())
                await context.journal.flush()
                await require_wanted(context.scope, context.run)
            try:
                return await do()
            except StorageUnavailable:
                raise
            except SkerryError as error:
                return Effect(outcome="unknown" if error.code == "outcome_unknown" else "failed", error=str(error))

        with context.journal.insisting():
            effect = await context.step(step, Effect, attempt, EFFECT_SECONDS)
            if not repeatable:
                await context.journal.flush()
        return effect

    def capped(self, request: ModelRequest) -> ModelRequest:
        """The budget can reserve only for a call whose output has a limit."""
        return request if self.context.spec.visitor_id is None else replace(request, max_output_tokens=OUTPUT_TOKENS)

    async def complete(self, request: ModelRequest, sink: Sink | None) -> Reply:
        models = self.context.runtime.models
        if self.context.spec.visitor_id is None:
            return await models.complete(request, sink)
        return await Budget(self.context.scope, self.agent.id, self.assistant.daily_token_budget).complete(
            models, request, sink
        )

    async def consult(self, step: str, request: ModelRequest) -> str | None:
        """A model's answer that the visitor never sees, or None if the call fails."""
        try:
            reply = await ask_model(
                self.context, step, lambda: self.capped(request), aloud=False, complete=self.complete
            )
        except (ModelError, BudgetExhausted) as error:
            log.warning("Run %s goes on without its step %s (%s).", self.context.run.run_id, step, error.code)
            return None
        return reply.message.text

    async def transcript(self) -> str:
        run = self.context.run
        entries = await opening_entries(self.context.scope.table, run.thread_id, run.turn)
        said = [(entry.message.role, entry.message.text) for entry in entries if is_spoken(entry.message)]
        said += [("assistant", part) for part in self.parts]
        # Indented, so that nobody can write a line in another's name.
        return "\n".join(
            f"{'Visitor' if role == 'user' else 'Assistant'}: " + "\n  ".join(text.splitlines()) for role, text in said
        )


def is_spoken(message: Message) -> bool:
    return message.role != "tool" and not message.tool_calls
