"""A long result is kept whole with its thread. The model gets its first window, and `read_result` for the rest."""

import hashlib
import json
from collections.abc import Iterable

from pydantic import JsonValue

from chalicelib.platform.table import Key, Put
from chalicelib.providers.messages import Message, ToolResult
from chalicelib.resources.anonymization import Anonymization
from chalicelib.resources.threads import thread_partition
from chalicelib.tools.decorator import tool
from chalicelib.tools.tool import ToolContext, ToolError
from chalicelib.tools.windows import DEFAULT_LENGTH, MAX_LENGTH, WindowInput, window

LONGEST_WHOLE = 2 * DEFAULT_LENGTH
RESULT_PREFIX = "result#"
OPENING = '{"resultId": '


class Reading(WindowInput):
    result_id: str


def as_text(result: JsonValue) -> str:
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


def result_key(thread_id: str, result_id: str) -> Key:
    return Key(thread_partition(thread_id), RESULT_PREFIX + hashlib.sha256(result_id.encode()).hexdigest())


def _is_window(result: JsonValue) -> bool:
    if not (isinstance(result, dict) and "totalLength" in result and isinstance(text := result.get("content"), str)):
        return False
    return len(text) <= MAX_LENGTH and len(as_text(result | {"content": ""})) <= DEFAULT_LENGTH


def shortened(
    thread_id: str, call_id: str, result: JsonValue, anonymize: Anonymization | None = None
) -> tuple[JsonValue, list[Put]]:
    """What the model gets, and what must be stored with it."""
    if _is_window(result) or len(text := as_text(result)) <= LONGEST_WHOLE:
        return result, []
    start = window(text, anonymize=anonymize)
    note = f"This is the start of a long result. To read on, call read_result with offset {start['length']}."
    return {"resultId": call_id, **start, "note": note}, [Put(result_key(thread_id, call_id), text.encode())]


def any_shortened(messages: Iterable[Message]) -> bool:
    parts = (part for message in messages if message.role == "tool" for part in message.parts)
    return any(isinstance(part, ToolResult) and part.content.startswith(OPENING) for part in parts)


async def _read(context: ToolContext, given: Reading) -> JsonValue:
    """Reads on in a long tool result, of which only the start was shown."""
    item = await context.scope.table.get(result_key(context.thread_id, given.result_id)) if context.thread_id else None
    if item is None:
        raise ToolError(f"This thread has no long result with the id {given.result_id[:200]!r}.")
    return window(item.value.decode(), given.offset, given.length, context.anonymize)


READ_RESULT = tool(_read, name="read_result", input_model=Reading, repeatable=True, contained=True)
