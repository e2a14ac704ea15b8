"""A run as it is stored, and where its items are.

Everything of one run shares a partition: its record, brief, lease and inbox, and an item for each step and event.
"""

from typing import Literal

from pydantic import Field

from chalicelib.platform.table import Key
from chalicelib.resources.agents import Agent
from chalicelib.resources.server_settings import ModelName
from chalicelib.resources.shape import JsonObject, Shape, Time
from chalicelib.resources.usage import Usage

RUN_JOB = "run"

Status = Literal["running", "completed", "error", "cancelled"]
Phase = Literal["queued", "working", "awaiting_approval"]


class RunInput(Shape):
    message: str = Field(min_length=1)
    variables: JsonObject | None = None
    tab_context: str | None = None
    message_id: str | None = Field(None, min_length=1, max_length=500)


class Brief(Shape):
    """What a run was asked to do. It holds the agent as it was then, so no later edit or deletion affects it."""

    program: str = "agent"
    agent: Agent | None = None
    input: RunInput
    model: ModelName | None = None


class RunResult(Shape):
    """What a run has to show: in its record, its last event and a sync reply."""

    content: str | None = None
    usage: Usage = Field(default_factory=Usage)


class Run(RunResult):
    run_id: str
    thread_id: str
    agent_id: str | None = None
    trigger_id: str | None = None
    status: Status = "running"
    phase: Phase | None = "queued"
    model: str | None = None
    created_at: Time
    finished_at: Time | None = None
    error: str | None = None
    error_code: str | None = None


class OpenCall(Shape):
    """A tool call that is in the thread's history and has no result there yet."""

    step: str
    id: str
    name: str


class Parked(Shape):
    inbox: str
    """The inbox's version that the run had seen. Any other means that there is news."""
    until: float | None = None


class StoredRun(Run):
    profile_id: str
    turn: int
    idempotency_keys: list[str] = Field(default_factory=list)
    epoch: int = 0
    stalls: int = 0
    """Takeovers since a step was last stored."""
    seq: int = 0
    messages: int = 0
    first_open_delta: int | None = None
    """The seq of the first delta of the model call under way."""
    open_calls: list[OpenCall] = Field(default_factory=list)
    parked: Parked | None = None


def run_partition(run_id: str) -> str:
    return f"run#{run_id}"


def run_key(run_id: str, name: str = "run") -> Key:
    return Key(run_partition(run_id), name)
