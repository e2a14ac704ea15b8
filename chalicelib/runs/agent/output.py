"""Answers that must fit an `outputSchema`."""

import asyncio
import json
from dataclasses import dataclass

from pydantic_core import from_json

from chalicelib.providers.messages import Message, Text
from chalicelib.resources.base import JsonObject
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.outcomes import Failed, Finished
from chalicelib.tools.schemas import listed, problems_with

MAX_REPAIRS = 2
REMINDER_LENGTH = 2000


def instruction(schema: JsonObject) -> str:
    """Few providers can enforce every schema, and none says why an answer has its form."""
    return f"Give your final answer as JSON that fits this JSON Schema, with no other text:\n{json.dumps(schema)}"


def _unfenced(text: str) -> str:
    """Models put JSON in a Markdown code block even when told not to."""
    text = text.strip()
    if text.startswith("```") and text.endswith("```"):
        return text[3:-3].removeprefix("json").strip()
    return text


@dataclass
class Output:
    context: RunContext
    schema: JsonObject
    repairs: int = 0

    async def judge(self, text: str) -> Finished | Failed | Message:
        """The run's ending, or a message that asks the model to try again."""
        written = _unfenced(text)
        try:
            value = from_json(written, allow_inf_nan=False)
            json.dumps(value, allow_nan=False)  # 1e999 is read as infinity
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
        request = self.context.spec.input.message[:REMINDER_LENGTH]
        said = f"That answer does not fit the schema: {faults}\nAnswer again, with only the JSON. I asked:\n{request}"
        return Message(role="user", parts=[Text(text=said)])
