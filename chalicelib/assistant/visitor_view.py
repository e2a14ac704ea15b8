"""What a visitor sees of a run. Each shape here is a list of allowed fields: nothing else gets through."""

import asyncio
from typing import Literal

from pydantic_core import from_json

from chalicelib.platform.errors import NotFound
from chalicelib.resources.assistant_results import ActionStatus, Button, Escalation, Handover, Source
from chalicelib.resources.base import CamelModel, Time
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import StoredThread, thread_partition
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.records import RunInput, Status, StoredRun, run_key

TURNS_SHOWN = 50
ERRORS = {
    "budget_exhausted": "I cannot answer any more questions of this kind today. Please try again tomorrow.",
    "failed": "Sorry, something went wrong, and I could not answer. Please try again.",
}
DOING = {
    "search_knowledge": "Searching the help articles.",
    "read_source": "Reading an article.",
    "api_details": "Checking what I can look up.",
    "api_query": "Looking that up.",
}


class Shown(CamelModel):
    content: str | None = None
    sources: list[Source] | None = None
    buttons: list[Button] | None = None
    escalation: Escalation | None = None
    handover: Handover | None = None
    action_results: list[ActionStatus] | None = None


class VisitorRun(Shown):
    run_id: str
    status: Status
    created_at: Time
    error: str | None = None
    code: str | None = None


class VisitorMessage(VisitorRun):
    role: Literal["user", "assistant"]


class VisitorEvent(Shown):
    type: str
    seq: int
    run_id: str
    delta: str | None = None
    text: str | None = None
    discard_from_seq: int | None = None
    error: str | None = None
    code: str | None = None
    run: VisitorRun | None = None


class _Asked(CamelModel):
    """The part of a brief that says whose message it was."""

    input: RunInput
    visitor_id: str | None = None


def _apology(code: str | None) -> dict[str, str]:
    shown = code if code in ERRORS else "failed"
    return {"error": ERRORS[shown], "code": shown}


def shown_run(run: StoredRun) -> VisitorRun:
    fields = run.model_dump(include={"run_id", "status", "created_at", *Shown.model_fields})
    return VisitorRun.model_validate(fields | (_apology(run.error_code) if run.status == "error" else {}))


def shown_event(stored: bytes) -> VisitorEvent | None:
    event = from_json(stored)
    match kind := event["type"]:
        case "GENERATION_STARTED" | "GENERATION_CANCELLED":
            fields = {}
        case "STREAMING_CONTENT":
            fields = {"delta": event["delta"]}
        case "STEP_RESTARTED":
            fields = {"discardFromSeq": event["discardFromSeq"]}
        case "PROGRESS":
            fields = {"text": event["text"]}
        case "TOOL_CALL_STARTED":
            kind, fields = "PROGRESS", {"text": DOING.get(event["name"], "Working on it.")}
        case "GENERATION_COMPLETE":
            fields = dict(Shown.model_validate(event))
        case "GENERATION_ERROR":
            fields = _apology(event.get("code"))
        case _:
            return None
    return VisitorEvent.model_validate({"type": kind, "seq": event["seq"], "runId": event["runId"], **fields})


async def _own_turn(scope: Scope, thread: StoredThread, run_id: str) -> tuple[StoredRun, str] | None:
    """The owner may run other things on a visitor's thread, and those are not the visitor's to see."""
    run = await find_run(scope, run_id)
    spec = await scope.table.get(run_key(run_id, "brief")) if run and run.thread_id == thread.id else None
    asked = _Asked.model_validate_json(spec.value) if spec else None
    return (run, asked.input.message) if run and asked and asked.visitor_id == thread.visitor_id else None


async def own_run(scope: Scope, thread: StoredThread | None, run_id: str) -> StoredRun:
    if thread and (turn := await _own_turn(scope, thread, run_id)):
        return turn[0]
    raise NotFound(f"There is no run with the id {run_id[:200]!r}.")


async def history(scope: Scope, thread: StoredThread) -> list[VisitorMessage]:
    """From the runs, and not from the thread's messages, which hold tool calls and reasoning."""
    latest = await scope.table.query(thread_partition(thread.id), prefix="run_", descending=True, limit=TURNS_SHOWN)
    turns = await asyncio.gather(*(_own_turn(scope, thread, item.key.sort) for item in latest))
    messages = []
    for run, said in sorted(filter(None, turns), key=lambda turn: turn[0].turn):
        common = {"run_id": run.run_id, "status": run.status, "created_at": run.created_at}
        messages.append(VisitorMessage.model_validate({"role": "user", "content": said, **common}))
        if run.status != "running":
            messages.append(VisitorMessage(role="assistant", **dict(shown_run(run)) | {"content": run.content or ""}))
    return messages
