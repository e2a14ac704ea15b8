"""One message to an assistant, and what has been said in answer so far."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from chalicelib.assistant import sentences
from chalicelib.platform.errors import SkerryError, StorageUnavailable
from chalicelib.providers.messages import Delta, Message, ModelError, ModelRequest, Text
from chalicelib.resources.agents import Agent
from chalicelib.resources.assistant_results import AnswerPart, Source
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.languages import AnyText, in_language
from chalicelib.resources.meters import BudgetExhausted
from chalicelib.runs.agent.model_calls import consult_model
from chalicelib.runs.engine.context import OutcomeUnknown, RunContext
from chalicelib.runs.engine.history import read_history
from chalicelib.runs.engine.messages import HistoryMessage
from chalicelib.runs.engine.steps import Step

log = logging.getLogger(__name__)

BETWEEN_PARTS = "\n\n"
EFFECT_SECONDS = 120


class Said(Step):
    """A stored text was said. The step holds nothing: its result is the message that it staged."""

    kind: Literal["said"] = "said"


class Effect(Step):
    """What came of acting on the outside world."""

    kind: Literal["effect"] = "effect"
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
    _stored: set[int] = field(default_factory=set)
    """The places in `parts` of the texts that no model wrote."""

    @classmethod
    def of(cls, context: RunContext) -> "Turn":
        agent = context.spec.agent
        assert agent and agent.assistant, "only an assistant's spec names this program"
        return cls(context, agent, agent.assistant)

    @property
    def message(self) -> str:
        return self.context.spec.input.message

    @property
    def content(self) -> str:
        return BETWEEN_PARTS.join(self.parts)

    @property
    def no_answer_text(self) -> str | None:
        """The sentence that a new assistant is given is ours, so we have its translations."""
        stored = self.assistant.no_answer_text
        return in_language(sentences.NO_ANSWER if stored == sentences.NO_ANSWER["en"] else stored, self.languages)

    @property
    def languages(self) -> list[str]:
        return self.context.run.languages or []

    def words(self, text: AnyText) -> str:
        """A stored text or a sentence of our own, in the visitor's language."""
        return in_language(text, self.languages)

    @property
    def mixed_parts(self) -> list[AnswerPart] | None:
        """The parts with their kinds, if there are both kinds."""
        if len(self._stored) in (0, len(self.parts)):
            return None
        return [AnswerPart(text=text, generated=place not in self._stored) for place, text in enumerate(self.parts)]

    def leave_unanswered(self) -> None:
        self.context.run.unanswered = True

    async def say(self, step: str, text: str) -> None:
        """Says a stored text, which reaches the visitor byte for byte."""
        journal, gap = self.context.journal, BETWEEN_PARTS if self.parts else ""

        async def stage() -> Said:
            journal.stream(Delta("text", gap + text))
            journal.append_reply(Message(role="assistant", parts=[Text(text=text)]))
            return Said()

        await self.context.step(step, Said, stage, seconds=0)
        self._stored.add(len(self.parts))
        self.parts.append(text)

    def cite(self, source: Source) -> None:
        run = self.context.run
        if source not in (run.sources or []):
            run.sources = [*(run.sources or []), source]

    async def effect(self, step: str, do: Callable[[], Awaitable[Effect]], *, repeatable: bool = False) -> Effect:
        """Acts on the outside world, and gives what came of it, a failure included."""
        context = self.context

        async def attempt() -> Effect:
            try:
                return await context.act(step, do, repeatable=repeatable)
            except StorageUnavailable:
                raise
            except SkerryError as error:
                return Effect(outcome="unknown" if error.code == OutcomeUnknown.code else "failed", error=str(error))

        with context.journal.insisting():
            effect = await context.step(step, Effect, attempt, EFFECT_SECONDS)
            if not repeatable:
                await context.journal.flush()
        return effect

    async def consult(self, step: str, request: ModelRequest) -> str | None:
        """A model's answer that the visitor never sees, or None if the call fails."""
        try:
            reply = await consult_model(self.context, step, request)
        except (ModelError, BudgetExhausted) as error:
            log.warning("Run %s goes on without its step %s (%s).", self.context.run.run_id, step, error.code)
            self.context.run.router_error_code = error.code
            return None
        return reply.message.text

    async def transcript(self) -> str:
        entries = await read_history(self.context.scope.table, self.context.run, HistoryMessage)
        said = [(_speaker(entry), entry.message.text) for entry in entries if is_spoken(entry.message)]
        said += [("Assistant", part) for part in self.parts]
        # Indented, so that nobody can write a line in another's name.
        return "\n".join(f"{speaker}: " + "\n  ".join(text.splitlines()) for speaker, text in said)


def _speaker(entry: HistoryMessage) -> str:
    if entry.staff_name:
        return f"Staff ({entry.staff_name})"
    return "Visitor" if entry.message.role == "user" else "Assistant"


def is_spoken(message: Message) -> bool:
    return message.role != "tool" and bool(message.parts) and not message.tool_calls
