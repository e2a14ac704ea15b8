"""A run's events: where they are stored, and reading them as they come."""

from collections.abc import AsyncGenerator
from functools import partial
from typing import Literal, NamedTuple

from pydantic_core import to_json

from chalicelib.platform.ports import Platform
from chalicelib.platform.table import Key, retry_while_storage_is_down
from chalicelib.runs.engine.records import StoredRun, run_key, run_partition

EVENT_PREFIX = "event#"
READ_AT_ONCE = 200

EventType = Literal[
    "GENERATION_STARTED",
    "STREAMING_CONTENT",
    "THINKING",
    "STEP_RESTARTED",
    "TOOL_CALL_STARTED",
    "TOOL_CALL_COMPLETED",
    "TOOL_CALL_FAILED",
    "TOOL_APPROVAL_REQUIRED",
    "SUB_AGENT_STARTED",
    "SUB_AGENT_PROGRESS",
    "SUB_AGENT_COMPLETED",
    "NODE_STARTED",
    "NODE_FINISHED",
    "PROGRESS",
    "GENERATION_COMPLETE",
    "GENERATION_ERROR",
    "GENERATION_CANCELLED",
    "RUN_SNAPSHOT",
]
ENDINGS = tuple(b'{"type":"GENERATION_%s"' % name for name in (b"COMPLETE", b"ERROR", b"CANCELLED"))


class Event(NamedTuple):
    seq: int
    json: bytes


def encode_event(kind: EventType, run: StoredRun, /, **fields: object) -> Event:
    """The type comes first, so a reader knows an ending without parsing it."""
    return Event(run.seq, to_json({"type": kind, "seq": run.seq, "runId": run.run_id, **fields}, exclude_none=True))


def event_key(run_id: str, seq: int) -> Key:
    return run_key(run_id, f"{EVENT_PREFIX}{seq:010d}")


def events_topic(run_id: str) -> str:
    return f"events#{run_id}"


async def follow_events(platform: Platform, run_id: str, after: int) -> AsyncGenerator[list[Event], None]:
    """Yields the new events after each look, perhaps none, and stops after the run's last."""
    seconds = platform.pace.lease_seconds  # a reader that has had no event yet does not know which run to resume
    with platform.signals.listen(events_topic(run_id), platform.pace.poll_seconds) as listener:
        while True:
            events = await retry_while_storage_is_down(partial(_read, platform, run_id, after), seconds)
            yield events
            if events:
                if events[-1].json.startswith(ENDINGS):
                    return
                after = events[-1].seq
                listener.found_news()
            elif await retry_while_storage_is_down(partial(_nothing_more, platform, run_id, after), seconds):
                return
            if len(events) < READ_AT_ONCE:
                await listener.wait()


async def _read(platform: Platform, run_id: str, after: int) -> list[Event]:
    items = await platform.table.query(
        run_partition(run_id), prefix=EVENT_PREFIX, after=event_key(run_id, after).sort, limit=READ_AT_ONCE
    )
    return [Event(int(item.key.sort.removeprefix(EVENT_PREFIX)), item.value) for item in items]


async def _nothing_more(platform: Platform, run_id: str, after: int) -> bool:
    """The reader's position may be at or past the ending, or the run may have been erased."""
    item = await platform.table.get(run_key(run_id))
    run = StoredRun.model_validate_json(item.value) if item else None
    return run is None or (run.status != "running" and run.seq <= after)
