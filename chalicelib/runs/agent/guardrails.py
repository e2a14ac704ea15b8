"""Guardrails: code that checks what a model writes in the agent loop, before anyone relies on it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from chalicelib.providers.excerpts import start_of
from chalicelib.providers.messages import Message, ModelRequest, Reply, Sink, Text, ToolCall
from chalicelib.resources.base import JsonObject, read_json
from chalicelib.runs.engine.context import Failed, Finished, RunContext
from chalicelib.tools.schemas import listed, problems_with

MAX_REPAIRS = 2
REMINDER_LENGTH = 2000


class Guardrail:
    """This one lets everything through. A subclass overrides what it checks."""

    @property
    def allows_tools(self) -> bool:
        return True

    def watch(self, sink: Sink) -> Sink:
        """Comes before each model call, and gives the sink that the call's deltas go to."""
        return sink

    def amend(self, request: ModelRequest, reply: Reply) -> Reply:
        """Gives the reply as it is to be stored."""
        return reply

    async def note_results(self, calls: Sequence[ToolCall], results: Sequence[Message]) -> None:
        """Is told what the tools returned, on every claim."""

    async def judge(self, answer: Reply) -> Finished | Failed | Message:
        """Gives the loop's ending, or a message that asks the model to try again."""
        return Finished(answer.message.text)


def _unfenced(text: str) -> str:
    """Models put JSON in a Markdown code block even when told not to."""
    text = text.strip()
    if text.startswith("```") and text.endswith("```"):
        return text[3:-3].removeprefix("json").strip()
    return text


@dataclass
class StructuredOutput(Guardrail):
    """The answer must be JSON that fits an `outputSchema`."""

    context: RunContext
    schema: JsonObject
    repairs: int = 0

    @property
    def allows_tools(self) -> bool:
        """Servers that enforce a schema by grammar can do so only with no tools, so a repair is offered none."""
        return not self.repairs

    async def judge(self, answer: Reply) -> Finished | Failed | Message:
        text = answer.message.text
        written = _unfenced(text)
        try:
            value = read_json(written)
        except ValueError as error:
            faults = f"it is not valid JSON ({error})"
        else:
            faults = listed(await asyncio.to_thread(problems_with, self.schema, value, "answer"))
            if not faults:
                self.context.run.output = value
                return Finished(written)
        if self.repairs == MAX_REPAIRS:
            message = f"After {MAX_REPAIRS} repairs the answer still does not fit outputSchema: {faults}"
            return Failed("output_schema_mismatch", message, text)
        self.repairs += 1
        # Small models answer the last message alone, so it says again what was asked.
        request = start_of(self.context.spec.input.message, REMINDER_LENGTH, self.context.spec.anonymization)
        said = f"That answer does not fit the schema: {faults}\nAnswer again, with only the JSON. I asked:\n{request}"
        return Message(role="user", parts=[Text(text=said)])
