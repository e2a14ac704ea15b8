"""A run's events: what each one carries, and reading them as they come."""

from collections.abc import AsyncGenerator, Iterator
from functools import cache, partial
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, JsonValue, TypeAdapter
from typing_extensions import TypeAliasType

from chalicelib.platform.ports import Platform
from chalicelib.platform.table import Table, retry_while_storage_is_down
from chalicelib.resources.base import CamelModel, CamelModelWithNulls
from chalicelib.resources.usage import Usage
from chalicelib.resources.workflows import NodeResult
from chalicelib.runs.engine.packs import EVENT_PREFIX, event_key, events_in
from chalicelib.runs.engine.records import (
    CallState,
    PendingApproval,
    PendingClientCall,
    Run,
    RunResult,
    Status,
    StoredRun,
    run_key,
    run_partition,
)

READ_AT_ONCE = 200


def _always_sent(schema: dict[str, Any]) -> None:
    schema["required"] = ["type", "seq", "runId", *schema.get("required", ())]


class Event(CamelModel):
    """The journal fills in `seq` and `run_id`. The type is written first, so a reader knows an ending unparsed."""

    model_config = ConfigDict(json_schema_extra=_always_sent)

    type: str
    seq: int = 0
    run_id: str = ""


class GenerationStarted(Event):
    type: Literal["GENERATION_STARTED"] = "GENERATION_STARTED"
    thread_id: str


class DeltaEvent(Event):
    delta: str
    message_index: int | None = Field(
        None, description="Which of the run's messages this is a piece of. The user's message is 0."
    )


class StreamingContent(DeltaEvent):
    type: Literal["STREAMING_CONTENT"] = "STREAMING_CONTENT"


class ThinkingContent(DeltaEvent):
    type: Literal["THINKING"] = "THINKING"


class StepRestarted(Event):
    type: Literal["STEP_RESTARTED"] = "STEP_RESTARTED"
    discard_from_seq: int = Field(description="The deltas from this seq up to here belong to an abandoned model call.")


class ToolCallEvent(Event):
    tool_call_id: str
    name: str


class ToolCallStarted(ToolCallEvent):
    type: Literal["TOOL_CALL_STARTED"] = "TOOL_CALL_STARTED"
    input: JsonValue


class ToolCallCompleted(ToolCallEvent, CamelModelWithNulls):
    type: Literal["TOOL_CALL_COMPLETED"] = "TOOL_CALL_COMPLETED"
    result: JsonValue


class ToolCallFailed(ToolCallEvent):
    type: Literal["TOOL_CALL_FAILED"] = "TOOL_CALL_FAILED"
    error: str
    state: CallState | None = Field(None, description="Any but `done`. Events of release 0.1.0 have none.")


class ToolApprovalRequired(PendingApproval, Event):
    type: Literal["TOOL_APPROVAL_REQUIRED"] = "TOOL_APPROVAL_REQUIRED"


class ClientToolRequested(PendingClientCall, Event):
    type: Literal["CLIENT_TOOL_REQUESTED"] = "CLIENT_TOOL_REQUESTED"


class SubAgentEvent(Event):
    agent_id: str | None
    tool_call_id: str
    child_run_id: str
    child_thread_id: str


class SubAgentStarted(SubAgentEvent):
    type: Literal["SUB_AGENT_STARTED"] = "SUB_AGENT_STARTED"


class SubAgentProgress(SubAgentEvent):
    type: Literal["SUB_AGENT_PROGRESS"] = "SUB_AGENT_PROGRESS"
    activity: str = Field(description="The type of the sub-agent's own event.")
    name: str = Field(description="The tool that the sub-agent calls.")


class SubAgentCompleted(SubAgentEvent):
    type: Literal["SUB_AGENT_COMPLETED"] = "SUB_AGENT_COMPLETED"
    status: Status
    usage: Usage


class NodeStarted(Event):
    type: Literal["NODE_STARTED"] = "NODE_STARTED"
    node_id: str
    agent_id: str
    node_run_id: str
    thread_id: str


class NodeFinished(Event):
    type: Literal["NODE_FINISHED"] = "NODE_FINISHED"
    node_id: str
    result: NodeResult


class Progress(Event):
    type: Literal["PROGRESS"] = "PROGRESS"
    text: str


class GenerationComplete(RunResult, Event):
    type: Literal["GENERATION_COMPLETE"] = "GENERATION_COMPLETE"


class GenerationError(Event):
    type: Literal["GENERATION_ERROR"] = "GENERATION_ERROR"
    error: str
    code: str
    usage: Usage


class GenerationCancelled(Event):
    type: Literal["GENERATION_CANCELLED"] = "GENERATION_CANCELLED"
    usage: Usage


class RunSnapshot(Event):
    """The one event that a reader of a finished run gets, unless it names a position."""

    type: Literal["RUN_SNAPSHOT"] = "RUN_SNAPSHOT"
    run: Run


RunEvent = TypeAliasType(
    "RunEvent",
    Annotated[
        GenerationStarted
        | StreamingContent
        | ThinkingContent
        | StepRestarted
        | ToolCallStarted
        | ToolCallCompleted
        | ToolCallFailed
        | ToolApprovalRequired
        | ClientToolRequested
        | SubAgentStarted
        | SubAgentProgress
        | SubAgentCompleted
        | NodeStarted
        | NodeFinished
        | Progress
        | GenerationComplete
        | GenerationError
        | GenerationCancelled
        | RunSnapshot,
        Field(discriminator="type"),
    ],
)
_ENDINGS = tuple(b'{"type":"GENERATION_%s"' % name for name in (b"COMPLETE", b"ERROR", b"CANCELLED"))


@cache
def _parser() -> TypeAdapter[RunEvent]:
    return TypeAdapter(RunEvent)


class StoredEvent(NamedTuple):
    """An event as its JSON, which the run's own stream passes on unparsed."""

    seq: int
    json: bytes

    def parse(self) -> RunEvent:
        return _parser().validate_json(self.json)


def events_topic(run_id: str) -> str:
    return f"events#{run_id}"


def halts_topic(run_id: str) -> str:
    """It is signalled when the run ends or parks."""
    return f"halts#{run_id}"


async def read_events(table: Table, run_id: str, after: int) -> list[StoredEvent]:
    """The next events after a seq, and fewer than `READ_AT_ONCE` only if there are no more."""
    items = await table.query(
        run_partition(run_id), prefix=EVENT_PREFIX, after=event_key(run_id, after).sort, limit=READ_AT_ONCE
    )
    events: list[StoredEvent] = []
    for item in items:
        first, lines = events_in(item)
        seen = max(after + 1 - first, 0)
        events += [StoredEvent(seq, line) for seq, line in enumerate(lines[seen:], first + seen)]
        after = events[-1].seq
        if len(events) >= READ_AT_ONCE:
            break
    return events


async def follow_events(platform: Platform, run_id: str, after: int) -> AsyncGenerator[list[StoredEvent], None]:
    """Yields the new events after each look, perhaps none, and stops after the run's last."""
    table = platform.table
    timeout = platform.pace.lease_seconds  # a reader that has had no event yet does not know which run to resume
    with platform.signals.listen(events_topic(run_id), platform.pace.poll_seconds) as listener:
        while True:
            if isinstance(listener.news, tuple) and listener.news[0].seq == after + 1:
                events = list(listener.news)
            else:
                events = await retry_while_storage_is_down(partial(read_events, table, run_id, after), timeout)
            count = len(events)
            after, ended = (events[-1].seq, events[-1].json.startswith(_ENDINGS)) if events else (after, False)
            yield events
            if ended:
                return
            if count:
                listener.found_news()
            elif await retry_while_storage_is_down(partial(_nothing_more, table, run_id, after), timeout):
                return
            if count < READ_AT_ONCE:
                await listener.wait()


def drain(events: list[StoredEvent]) -> Iterator[StoredEvent]:
    """Empties a look as it is read, so that a stream holds none of it while it waits for a slow client."""
    events.reverse()
    while events:
        yield events.pop()


async def _nothing_more(table: Table, run_id: str, after: int) -> bool:
    """The reader's position may be at or past the ending, or the run may have been erased."""
    item = await table.get(run_key(run_id))
    run = StoredRun.model_validate_json(item.value) if item else None
    return run is None or (run.status != "running" and run.seq <= after)
