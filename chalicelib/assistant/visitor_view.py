"""What a visitor sees of a run. Each shape here is a list of allowed fields: nothing else gets through."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Literal

from pydantic import Field

from chalicelib.assistant import sentences
from chalicelib.platform.damage import unless_damaged
from chalicelib.platform.errors import NotFound
from chalicelib.resources.assistant_results import ActionStatus, AnswerPart, Button, Escalation, Handover, Source
from chalicelib.resources.base import CamelModel, Time
from chalicelib.resources.languages import in_language
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import StoredThread, thread_partition
from chalicelib.runs.agent.retrieval import SEARCHING
from chalicelib.runs.engine.cuts import is_cut, read_cuts
from chalicelib.runs.engine.events import (
    GenerationCancelled,
    GenerationComplete,
    GenerationError,
    GenerationStarted,
    Progress,
    RunEvent,
    StepRestarted,
    StreamingContent,
    ToolCallStarted,
)
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.messages import DESK_PREFIX, StoredMessage, find_opening, message_key, opening_message
from chalicelib.runs.engine.records import Feedback, Status, StoredRun, find_spec

TURNS_SHOWN = 50
ERRORS = {"budget_exhausted": sentences.OUT_OF_BUDGET, "failed": sentences.RUN_FAILED}
DOING = {
    "search_knowledge": sentences.SEARCHING,
    "read_source": sentences.READING,
    "api_details": sentences.CHECKING_APIS,
    "api_query": sentences.LOOKING_IT_UP,
}


class Shown(CamelModel):
    content: str | None = None
    parts: list[AnswerPart] | None = None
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
    feedback: Feedback | None = None


class VisitorMessage(VisitorRun):
    role: Literal["user", "assistant", "staff"]
    id: str | None = Field(None, description="Set on a message that no run wrote, whose `runId` is empty.")
    name: str | None = Field(None, description="On a message of the staff, who wrote it.")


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


def _apology(code: str | None, languages: Sequence[str]) -> dict[str, str]:
    shown = code if code in ERRORS else "failed"
    return {"error": in_language(ERRORS[shown], languages), "code": shown}


def shown_run(run: StoredRun) -> VisitorRun:
    fields = run.model_dump(include={"run_id", "status", "created_at", *Shown.model_fields})
    fields["feedback"] = run.feedback if run.rated_by_visitor else None
    apology = _apology(run.error_code, run.languages or ()) if run.status == "error" else {}
    return VisitorRun.model_validate(fields | apology)


def shown_event(event: RunEvent, languages: Sequence[str]) -> VisitorEvent | None:
    shown = VisitorEvent(type=event.type, seq=event.seq, run_id=event.run_id)
    match event:
        case GenerationStarted() | GenerationCancelled():
            pass
        case StreamingContent():
            shown.delta = event.delta
        case StepRestarted():
            shown.discard_from_seq = event.discard_from_seq
        case Progress():
            shown.text = in_language(sentences.SEARCHING, languages) if event.text == SEARCHING else event.text
        case ToolCallStarted():
            shown.type, shown.text = "PROGRESS", in_language(DOING.get(event.name, sentences.WORKING), languages)
        case GenerationComplete():
            return shown.model_copy(update=dict(Shown.model_validate(event.model_dump())))
        case GenerationError():
            return shown.model_copy(update=_apology(event.code, languages))
        case _:
            return None
    return shown


async def _own_opening(scope: Scope, run: StoredRun) -> StoredMessage | None:
    """The visitor's message that opens a run's turn. Until a worker has claimed the run, only its spec holds that.

    The owner may write in a visitor's thread too, and those turns are not the visitor's to see.
    """
    message = await find_opening(scope.table, run.thread_id, run.turn)
    if message is None and (spec := await find_spec(scope.table, run.run_id)):
        message = opening_message(run, spec)
    return message if message and message.author and message.author.visitor_id == scope.principal.visitor_id else None


async def own_run(scope: Scope, thread: StoredThread | None, run_id: str) -> StoredRun:
    run = await find_run(scope, run_id)
    if thread and run and run.thread_id == thread.id and await _own_opening(scope, run):
        return run
    raise NotFound(f"There is no run with the id {run_id[:200]!r}.")


async def question_of(scope: Scope, run: StoredRun) -> VisitorMessage | None:
    if (opening := await unless_damaged(_own_opening(scope, run))) is None:
        return None
    said = opening.message.text
    return VisitorMessage(role="user", content=said, run_id=run.run_id, status=run.status, created_at=run.created_at)


def answer_of(run: StoredRun) -> VisitorMessage | None:
    """A run has none while it works, or if it only stored a message for a person to read."""
    if run.status == "running" or (run.status == "completed" and not (run.content or run.route)):
        return None
    return VisitorMessage(role="assistant", **dict(shown_run(run)) | {"content": run.content or ""})


def desk_message(stored: StoredMessage | None) -> VisitorMessage | None:
    if not (stored and stored.is_from_desk):
        return None
    return VisitorMessage(
        id=stored.id,
        role="staff" if stored.staff_name else "assistant",
        name=stored.staff_name,
        content=stored.message.text,
        run_id="",
        status="completed",
        created_at=stored.created_at,
    )


async def history(scope: Scope, thread: StoredThread) -> list[VisitorMessage]:
    """Each of the visitor's messages with its run's result, and what the desk wrote to them.

    The rest of a turn holds tool calls and reasoning.
    """
    latest = partial(scope.table.query, thread_partition(thread.id), descending=True, limit=TURNS_SHOWN)
    found = await asyncio.gather(*(find_run(scope, item.key.sort) for item in await latest(prefix="run_")))
    runs = {run.turn: run for run in found if run}
    of_desk = {int(item.key.sort.removeprefix(DESK_PREFIX)) for item in await latest(prefix=DESK_PREFIX)}
    cuts = await read_cuts(scope.table, thread.id)

    async def messages_of(turn: int) -> list[VisitorMessage | None]:
        if is_cut(cuts, message_key(thread.id, turn, 0)):
            return []
        if turn in of_desk:
            return [desk_message(await unless_damaged(find_opening(scope.table, thread.id, turn)))]
        question = await question_of(scope, runs[turn])
        return [question, answer_of(runs[turn])] if question else []

    turns = await asyncio.gather(*map(messages_of, sorted({*runs, *of_desk})[-TURNS_SHOWN:]))
    return [message for turn in turns for message in turn if message]
