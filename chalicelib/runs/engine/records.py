"""A run as it is stored, and where its items are.

Everything of one run shares a partition: its record, spec, lease and inbox, and each step, event and answer.
"""

from typing import Any, Literal

from pydantic import Field, JsonValue

from chalicelib.platform.damage import parse, unless_damaged
from chalicelib.platform.table import Key, Table
from chalicelib.platform.tracing import TraceContext
from chalicelib.resources.agents import Agent, anonymization_for
from chalicelib.resources.anonymization import Anonymization
from chalicelib.resources.assistant_results import AssistantResult
from chalicelib.resources.base import CamelModel, JsonObject, Metadata, Time
from chalicelib.resources.indexes import Index, Indexes
from chalicelib.resources.languages import Locale
from chalicelib.resources.principal import NOBODY, Principal
from chalicelib.resources.repository import Owned
from chalicelib.resources.server_settings import ModelName
from chalicelib.resources.usage import Usage
from chalicelib.resources.workflows import Graph, WorkflowResult
from chalicelib.tools.tool import RiskTier

RUN_JOB = "run"
LISTED_CHARACTERS = 200

Status = Literal["running", "completed", "error", "cancelled"]
Phase = Literal["queued", "working", "awaiting_approval", "awaiting_client"]
Rating = Literal["up", "down"]
CallState = Literal["done", "denied", "failed", "stopped", "may_have_happened"]
"""How a tool call ended."""


class RunInput(CamelModel):
    message: str = Field(description="It may be blank only with attachments, and never for an assistant.")
    attachments: list[str] | None = Field(None, max_length=50)
    variables: JsonObject | None = None
    tab_context: str | None = None
    locale: Locale | None = None
    message_id: str | None = Field(None, min_length=1, max_length=500)


class ClientTool(CamelModel):
    """A tool that the run's caller carries out."""

    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    description: str = Field("", max_length=20_000)
    input_schema: JsonObject = Field({"type": "object", "properties": {}})


class ShownInput(CamelModel):
    message: str
    shortened: bool | None = Field(None, description="Set when this is only its start. `GET /runs/{id}` has it whole.")

    @classmethod
    def start_of(cls, message: str) -> "ShownInput":
        return cls(message=message[:LISTED_CHARACTERS], shortened=len(message) > LISTED_CHARACTERS or None)


class FamilyBudget(CamelModel):
    """What all the runs below one run may spend together."""

    run_id: str
    max_total_tokens: int
    spent_above: int
    """What that run had spent on its own calls."""
    typical_call: int
    """What one of those calls cost, as a guess at what one below it will."""


class Trial(CamelModel):
    """Marks a run of an evaluation. Nothing in it reaches outside, or asks for approval."""

    eval_id: str
    tool_results: JsonObject = Field(default_factory=dict)


class RunSpec(CamelModel):
    """What a run was asked to do. It holds the agent as it was then, so no later edit or deletion affects it."""

    principal: Principal = NOBODY
    """Who the run acts for. `stage_run` sets it."""
    program: str = "agent"
    agent: Agent | None = None
    input: RunInput
    model: ModelName | None = None
    output_schema: JsonObject | None = None
    client_tools: list[ClientTool] | None = None
    callback_url: str | None = None
    metadata: Metadata | None = None
    trigger_id: str | None = None
    approved_tools: list[str] | None = None
    """The run may use these tools without asking."""
    graph: Graph | None = None
    parent_run_id: str | None = None
    depth: int = 0
    """How many runs are above it."""
    reports_progress: bool = False
    """It wakes its parent whenever it calls tools."""
    synchronous: bool = False
    """Its caller waits for the ending, so the first delta is not worth a transaction of its own."""
    interactive: bool = False
    """Someone is waiting for the answer, so at a provider that is full it goes before its profile's other runs."""
    budgets: list[FamilyBudget] | None = None
    """The `maxTotalTokens` of the runs above it."""
    searches_first: bool | None = None
    """Its message may be searched for before the model is asked. Without it, a run of 0.1.0 replays as it went."""
    trial: Trial | None = None
    anonymize: Anonymization | None = None
    """The setting of the runs that its message or its thread's history comes from. It holds besides its own agent's."""

    @property
    def anonymization(self) -> Anonymization | None:
        return anonymization_for(self.agent, self.anonymize)

    @property
    def languages(self) -> list[str]:
        return self.agent.assistant.languages_for(self.input.locale) if self.agent and self.agent.assistant else []

    @classmethod
    def for_agent(cls, agent: Agent, given: RunInput, **fields: Any) -> "RunSpec":
        return cls(program=agent.program, agent=agent, input=given, searches_first=True, **fields)


class RunResult(AssistantResult, WorkflowResult):
    """What a run has to show: in its record, its last event and a sync reply."""

    content: str | None = None
    output: JsonValue = Field(None, description="The answer as a value that fits the run's outputSchema.")
    usage: Usage = Field(default_factory=Usage)


class PendingApproval(CamelModel):
    tool_call_id: str
    name: str
    input: JsonObject
    risk_tier: RiskTier
    risk_explanation: str | None = None
    expires_at: Time
    child_run_id: str | None = Field(None, description="Set when it is a run below this one that asks.")


class PendingClientCall(CamelModel):
    tool_call_id: str
    name: str
    input: JsonObject
    expires_at: Time


class Feedback(CamelModel):
    rating: Rating
    comment: str | None = Field(None, max_length=4000)


class Run(RunResult, Owned):
    run_id: str
    thread_id: str
    agent_id: str | None = None
    agent_revision: int | None = None
    eval_id: str | None = Field(None, description="The evaluation that it is part of. Only that one's list shows it.")
    trigger_id: str | None = None
    parent_run_id: str | None = None
    input: ShownInput | None = None
    status: Status = "running"
    phase: Phase | None = None
    queued_at_provider: bool | None = Field(None, description="Set while it is `queued` because its model is busy.")
    replaced: bool | None = Field(
        None, description="Set once a later run has taken its place. A list has it only when filtered by threadId."
    )
    pending_approvals: list[PendingApproval] | None = None
    pending_client_calls: list[PendingClientCall] | None = None
    model: str | None = None
    created_at: Time
    finished_at: Time | None = None
    error: str | None = None
    error_code: str | None = None
    metadata: Metadata | None = None
    feedback: Feedback | None = None

    @property
    def rating(self) -> Rating | None:
        return self.feedback.rating if self.feedback else None


class OpenCall(CamelModel):
    """A tool call that is in the thread's history and has no result there yet."""

    step: str
    id: str
    name: str


class CallList(CamelModel):
    """The calls of a reply that has too many for the run's record, which is written again as each starts and ends."""

    calls: list[OpenCall]


class Parked(CamelModel):
    inbox: str
    """The inbox's version that the run had seen. Any other means that there is news."""
    until: float | None = None


class StoredRun(Run):
    profile_id: str
    turn: int
    idempotency_keys: list[str] = Field(default_factory=list)
    has_children: bool = False
    model_calls: int = 0
    sub_agents: int = 0
    usage_below: Usage | None = None
    """The part of `usage` that its sub-agents have spent."""
    has_callback: bool = False
    languages: list[str] | None = None
    """The languages in which an assistant looks for its texts, in order."""
    rated_by_visitor: bool | None = None
    """A visitor is shown only the feedback that they gave."""
    router_error_code: str | None = None
    """Why a model call failed that an assistant went on without."""
    secrets_of: str | None = None
    """The run whose secrets it may use: itself, or one above it."""
    trace: TraceContext | None = None
    """Set if its spans are to be sent."""
    epoch: int = 0
    stalls: int = 0
    """Takeovers since a step was last stored."""
    seq: int = 0
    messages: int = 0
    first_open_delta: int | None = None
    """The seq of the first delta of the model call under way."""
    open_calls: list[OpenCall] = Field(default_factory=list)
    open_in_lists: dict[str, int] | None = None
    """For each `CallList`, by what its calls' steps begin with, one bit for each call that is still open."""
    parked: Parked | None = None
    last_lane: str | None = None
    """Where it last waited its turn for a model."""

    @property
    def ended_early(self) -> bool:
        return self.status in ("error", "cancelled")


RUN_INDEXES = Indexes(
    "runs",
    Index("eval_id"),
    Index("user_id"),
    Index("phase", common=("queued", "working")),
    Index("rating"),
    Index("unanswered"),
    Index("trigger_id"),
    Index("group_id"),
    Index("status", common=("completed",)),
    Index("agent_id"),
)
"""The run's `Journal` keeps their rows."""


def run_partition(run_id: str) -> str:
    return f"run#{run_id}"


def run_key(run_id: str, name: str = "run") -> Key:
    return Key(run_partition(run_id), name)


def call_list_key(run_id: str, name: str) -> Key:
    return run_key(run_id, f"calls#{name}")


def inbox_key(run_id: str) -> Key:
    return run_key(run_id, "inbox")


def spec_key(run_id: str) -> Key:
    return run_key(run_id, "brief")


async def find_spec(table: Table, run_id: str) -> RunSpec | None:
    item = await table.get(spec_key(run_id))
    return parse(item, RunSpec) if item else None


async def with_input(table: Table, run: StoredRun, *, whole: bool) -> StoredRun:
    """The record is written at every step, so it holds only the message's start, and in release 0.1.0 none of it."""
    if run.input and not (whole and run.input.shortened):
        return run
    if (spec := await unless_damaged(find_spec(table, run.run_id))) is None:
        return run
    shown = ShownInput(message=spec.input.message) if whole else ShownInput.start_of(spec.input.message)
    return run.model_copy(update={"input": shown})
