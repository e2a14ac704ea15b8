"""Steps: what a program has stored of its progress, each under a name and tagged with its kind."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from pydantic import Field, JsonValue

from chalicelib.platform.table import Key, Table, walk
from chalicelib.providers.messages import Message, ToolResult
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.runs.engine.records import CallState, run_key, run_partition
from chalicelib.tools.long_results import as_text

STEP_PREFIX = "step#"
_FIRST_RELEASES_ERRORS: dict[CallState, str] = {
    "denied": r"^(The user denied this call|The request for approval expired|This call needs approval)",
    "stopped": r"^The run .* so it never started\.$",
    "may_have_happened": r"may (or may not )?have (had an effect|taken effect|been sent)",
}


class Step(CamelModel):
    """Each program defines the steps that it needs as subclasses, with a literal `kind` of their own."""

    kind: str


S = TypeVar("S", bound=Step)


class Intent(Step):
    """Stored before an action starts, under `intent_of` the action's step."""

    kind: Literal["intent"] = "intent"
    started_at: Time = Field(default_factory=now)
    repeatable: bool | None = None


def state_by_error(error: str | None) -> CallState:
    """The state of a call that was stored with none. In the first release, only its error's words tell."""
    if error is None:
        return "done"
    return next((state for state, words in _FIRST_RELEASES_ERRORS.items() if re.search(words, error)), "failed")


class ToolStep(Step):
    """How a tool call ended. The engine knows this one, because a run's ending closes the calls that are open."""

    kind: Literal["tool"] = "tool"
    finished_at: Time = Field(default_factory=now)
    result: JsonValue = None
    error: str | None = None
    failure: CallState | None = None
    """Which kind of ending `error` describes."""

    @property
    def state(self) -> CallState:
        return self.failure or state_by_error(self.error)

    def message(self, call_id: str) -> Message:
        if self.error is not None:
            part = ToolResult(call_id=call_id, content=self.error, is_error=True)
        else:
            part = ToolResult(call_id=call_id, content=as_text(self.result))
        return Message(role="tool", parts=[part])


def intent_of(step: str) -> str:
    return f"{step}/intent"


def step_key(run_id: str, step: str) -> Key:
    return run_key(run_id, STEP_PREFIX + step)


@dataclass(frozen=True)
class Steps:
    """A run's stored steps by name. Each is parsed only when it is asked for."""

    stored: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    async def read(cls, table: Table, run_id: str) -> "Steps":
        items = walk(table, run_partition(run_id), prefix=STEP_PREFIX)
        return cls({item.key.sort.removeprefix(STEP_PREFIX): item.value async for item in items})

    def __contains__(self, step: str) -> bool:
        return step in self.stored

    def get(self, step: str, step_type: type[S]) -> S | None:
        return step_type.model_validate_json(self.stored[step]) if step in self.stored else None

    def of_type(self, step_type: type[S]) -> dict[str, S]:
        kind = step_type.model_fields["kind"].default
        return {
            name: step_type.model_validate_json(value)
            for name, value in self.stored.items()
            if Step.model_validate_json(value).kind == kind
        }
