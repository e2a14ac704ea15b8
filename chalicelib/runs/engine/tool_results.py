"""Closing a tool call. Every call in a thread's history is closed here, once, whatever happened to it."""

from pydantic import Field, JsonValue

from chalicelib.providers.messages import Message, ToolResult
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.runs.engine.journal import Journal
from chalicelib.runs.engine.messages import Entry
from chalicelib.runs.engine.records import OpenCall
from chalicelib.tools.long_results import as_text


class ToolStep(CamelModel):
    finished_at: Time = Field(default_factory=now)
    result: JsonValue = None
    error: str | None = None

    def message(self, call_id: str) -> Message:
        if self.error is not None:
            part = ToolResult(call_id=call_id, content=self.error, is_error=True)
        else:
            part = ToolResult(call_id=call_id, content=as_text(self.result))
        return Message(role="tool", parts=[part])


class Intent(CamelModel):
    """Stored before a tool starts."""

    started_at: Time = Field(default_factory=now)


def close_call(journal: Journal, call: OpenCall, step: ToolStep) -> None:
    journal.record(call.step, step)
    journal.append(Entry(run_id=journal.run.run_id, message=step.message(call.id)))
    journal.run.open_calls.remove(call)
    if step.error is None:
        journal.emit("TOOL_CALL_COMPLETED", toolCallId=call.id, name=call.name, result=step.result)
    else:
        journal.emit("TOOL_CALL_FAILED", toolCallId=call.id, name=call.name, error=step.error)
