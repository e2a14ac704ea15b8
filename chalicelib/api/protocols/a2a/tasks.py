"""A message as a run or as an answer to one, and a run as a task."""

import json
from collections.abc import Iterator

from pydantic import JsonValue

from chalicelib.api.call import Call
from chalicelib.api.protocols import updates
from chalicelib.api.protocols.a2a.shapes import Artifact, Message, Part, Task, TaskState, TaskStatus, TaskUpdate
from chalicelib.api.protocols.requests import (
    Answers,
    ClientFile,
    ClientMessage,
    ClientRequest,
    Position,
    answer,
    awaited_from_client,
    find_thread,
    key_of,
    start_in_conversation,
    submission_for,
)
from chalicelib.platform.errors import Conflict, Invalid
from chalicelib.platform.table import ABSENT, Check, Put, until_settled, version_of
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.runs.agent.approvals import Choice
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import PendingApproval, StoredRun, find_spec, run_key
from chalicelib.runs.engine.start import Submission

OWN_CONTEXT = "a2aContextId"
"""In a run's metadata, the context's id when the client chose it."""
HOW_TO_ANSWER = 'Answer with the text "allow" or "deny", or with a data part {"approved": true or false, "toolCallId"}.'
ENDINGS: dict[str, TaskState] = {
    "completed": "TASK_STATE_COMPLETED",
    "error": "TASK_STATE_FAILED",
    "cancelled": "TASK_STATE_CANCELED",
}


def context_of(run: StoredRun) -> str:
    return (run.metadata or {}).get(OWN_CONTEXT, run.thread_id)


async def start_task(call: Call, agent_id: str, message: Message) -> Position:
    scope, context_id = call.scope, message.context_id or None
    text = "\n\n".join(filter(None, map(_text, message.parts)))
    files = [_file(part) for part in message.parts if part.raw is not None or part.url]
    request = ClientRequest(agent_id=agent_id, messages=[ClientMessage("user", text, message.message_id, files)])

    async def prepare() -> Submission:
        submission = await submission_for(scope, request, await find_thread(scope, context_id) if context_id else None)
        if context_id and context_id != submission.thread.id:
            submission.spec.metadata = {OWN_CONTEXT: context_id}
        return submission

    thread = await find_thread(scope, context_id) if context_id else None
    attempt = key_of("a2a", agent_id, message.encode().decode())
    return Position(await start_in_conversation(call, context_id, thread, attempt, prepare))


def _text(part: Part) -> str | None:
    return part.text if part.data is None else json.dumps(part.data, ensure_ascii=False)


def _file(part: Part) -> ClientFile:
    """A URL is passed on as it is, and refused unless it is a data URL."""
    return ClientFile(part.url or f"data:{part.media_type or ''};base64,{part.raw}", part.filename)


class _Meaning(CamelModel):
    decisions: dict[str, Choice]


async def answer_task(call: Call, run: StoredRun, message: Message) -> Position:
    """What a message meant is kept, so that one which is sent again cannot allow a later call."""
    if message.context_id and message.context_id != context_of(run):
        raise Invalid.field("message.contextId", "this is not the context of the task")
    scope = call.scope
    key = run_key(run.run_id, f"a2a#{key_of(message.encode().decode())}")

    async def meaning() -> _Meaning:
        if earlier := await scope.table.get(key):
            return _Meaning.model_validate_json(earlier.value)
        version = version_of(await scope.table.get(run_key(run.run_id)))
        _, asked = await awaited_from_client(scope, await get_run(scope, run.run_id))
        if not asked:
            raise Conflict("This task awaits no input. To go on, send a message with its contextId and no taskId.")
        meant = _Meaning(decisions=dict(each for part in message.parts for each in _decisions(part, asked)))
        if not meant.decisions:
            raise Invalid.field("message.parts", f"this task awaits an approval. {HOW_TO_ANSWER}")
        await scope.table.transact(Check(run_key(run.run_id), version), Put(key, meant.encode(), ABSENT))
        return meant

    decisions = (await until_settled(meaning)).decisions
    return await answer(call, await get_run(scope, run.run_id), Answers(decisions=decisions))


def _decisions(part: Part, asked: list[PendingApproval]) -> Iterator[tuple[str, Choice]]:
    """An answer that names no call is for all that the task has asked about."""
    data = part.data if isinstance(part.data, dict) else {}
    approved = data.get("approved", {"allow": True, "deny": False}.get((part.text or "").strip().lower()))
    for each in asked if isinstance(approved, bool) else ():
        if data.get("toolCallId", each.tool_call_id) == each.tool_call_id:
            yield each.tool_call_id, "allow" if approved else "deny"


async def task_of(scope: Scope, run: StoredRun, history_length: int | None = None) -> Task:
    task = Task(
        id=run.run_id, context_id=context_of(run), status=_status(run, (await awaited_from_client(scope, run))[1])
    )
    if run.status == "completed":
        task.artifacts = [_artifact(run)]
    if history_length != 0 and (spec := await find_spec(scope.table, run.run_id)):
        asked = _message(run, spec.input.message_id or f"{run.run_id}-asked", [Part(text=spec.input.message)])
        task.history = [asked.model_copy(update={"role": "ROLE_USER"})]
    return task


def _message(run: StoredRun, message_id: str, parts: list[Part]) -> Message:
    return Message(
        message_id=message_id, context_id=context_of(run), task_id=run.run_id, role="ROLE_AGENT", parts=parts
    )


def _status(run: StoredRun, asked: list[PendingApproval]) -> TaskStatus:
    if run.status != "running":
        cause = _message(run, f"{run.run_id}-error", [Part(text=run.error)]) if run.error else None
        return TaskStatus(state=ENDINGS[run.status], message=cause, timestamp=run.finished_at)
    if not asked:
        return TaskStatus(state="TASK_STATE_SUBMITTED" if run.phase == "queued" else "TASK_STATE_WORKING")
    calls: JsonValue = [each.model_dump(mode="json", by_alias=True, exclude_none=True) for each in asked]
    question = f"May I use {', '.join(each.name for each in asked)}? {HOW_TO_ANSWER}"
    parts = [Part(text=question), Part(data={"approvals": calls})]
    return TaskStatus(state="TASK_STATE_INPUT_REQUIRED", message=_message(run, f"{run.run_id}-{run.seq}", parts))


def _artifact(run: StoredRun) -> Artifact:
    return Artifact(parts=[Part(text=run.content or "") if run.output is None else Part(data=run.output)])


class TaskUpdates:
    """The one artifact holds the text of the latest model call, and in the end the answer."""

    def __init__(self, run: StoredRun) -> None:
        self._ids = TaskUpdate(task_id=run.run_id, context_id=context_of(run))
        self._pieces = list[str]()

    def of(self, update: updates.Update | updates.RunFailed) -> Iterator[TaskUpdate]:
        match update:
            case updates.StepStarted():
                self._pieces = []
                yield self._update(status=TaskStatus(state="TASK_STATE_WORKING"))
            case updates.Retracted():
                self._pieces = []
            case updates.Piece(block, text) if block.kind == "text":
                yield self._update(artifact=Artifact(parts=[Part(text=text)]), append=bool(self._pieces))
                self._pieces.append(text)
            case updates.Paused():
                yield self._update(status=_status(update.run, update.approvals))
            case updates.Ended(run):
                is_whole = bool(self._pieces) and run.output is None and run.content == "".join(self._pieces)
                last = Artifact(parts=[Part(text="")]) if is_whole else _artifact(run)
                yield self._update(artifact=last, append=is_whole, last_chunk=True)
                yield self._update(status=_status(run, []))
            case updates.RunFailed():
                yield self._update(status=_status(update.run, []))

    def _update(self, **fields: object) -> TaskUpdate:
        return self._ids.model_copy(update=fields)
