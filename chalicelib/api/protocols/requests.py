"""A request that carries a whole conversation, as a run: a new one, or the one that it goes on with."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

from chalicelib.api.auditing import ANSWER_APPROVAL, audited_as
from chalicelib.api.call import Call
from chalicelib.platform.errors import Conflict, Invalid, NotFound, TooLarge
from chalicelib.providers.messages import Message, Part, Text, ToolCall, ToolResult
from chalicelib.resources.agents import AGENTS, Agent
from chalicelib.resources.attachments import save_attachment
from chalicelib.resources.base import JsonObject, is_id
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, StoredThread
from chalicelib.resources.uploads import FileSource, read_source
from chalicelib.runs.agent.approvals import Approval, Choice, decide, may_decide
from chalicelib.runs.agent.client_tools import ClientResult, check_client_tools, give_result
from chalicelib.runs.agent.pending import still_pending
from chalicelib.runs.engine.branching import replacing, stop_replaced
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.messages import SUMMARY_MARK, StoredMessage, conversation, read_message, seed_thread
from chalicelib.runs.engine.records import ClientTool, PendingApproval, PendingClientCall, RunInput, RunSpec, StoredRun
from chalicelib.runs.engine.start import (
    Idempotency,
    Submission,
    check_input,
    new_thread,
    run_with_key,
    start_run,
    title_of,
)

MAX_FILES = 50
NO_TEXT = "(a file)"
INSTRUCTIONS = "client.instructions"
"""The client's system messages join the prompt as a variable's value, so they are never read as a template."""


class ClientFile(NamedTuple):
    data_url: str
    name: str | None = None


@dataclass(frozen=True)
class ClientMessage:
    role: Literal["user", "assistant", "tool"]
    text: str
    id: str | None = None
    files: Sequence[ClientFile] = ()
    calls: Sequence[ToolCall] = ()
    call_id: str = ""
    """The call that a tool's message answers."""

    @property
    def stored_text(self) -> str:
        return self.text if self.text.strip() or not self.files else NO_TEXT

    @property
    def parts(self) -> list[Part]:
        if self.role == "tool":
            return [ToolResult(call_id=self.call_id, content=self.text)]
        return [*([Text(text=self.stored_text)] if self.stored_text else []), *self.calls]


@dataclass(frozen=True, kw_only=True)
class ClientRequest:
    agent_id: str
    messages: Sequence[ClientMessage]
    """The conversation up to the last message of the user's."""
    instructions: str = ""
    page_context: str = ""
    secrets: Mapping[str, str] | None = field(default=None, repr=False)
    tools: Sequence[ClientTool] = ()
    temperature: float | None = None
    output_schema: JsonObject | None = None

    @property
    def asked(self) -> ClientMessage:
        if not self.messages or self.messages[-1].role != "user" or not self.messages[-1].stored_text.strip():
            raise Invalid.field("messages", "there must be a message of the user's, and the last must not be empty")
        return self.messages[-1]


@dataclass(frozen=True)
class Answers:
    """What a client says to the calls that its run paused at, by the ids of those calls."""

    results: Mapping[str, ClientResult] = field(default_factory=dict)
    decisions: Mapping[str, Choice] = field(default_factory=dict)

    @property
    def call_ids(self) -> frozenset[str]:
        return frozenset({*self.results, *self.decisions})


@dataclass(frozen=True)
class Position:
    """Where a client stands in a run: at its start, after a seq, or at the pause whose calls it has answered."""

    run: StoredRun
    after: int = 0
    answered: frozenset[str] = frozenset()


async def submission_for(scope: Scope, request: ClientRequest, thread: StoredThread | None) -> Submission:
    """A run of the last message. With no thread, the messages before it become the first turn of a new one."""
    scope.principal.require_agent(request.agent_id)  # before it is looked up, so a refusal does not say that it exists
    spec = await _spec(scope, await AGENTS.get(scope, request.agent_id), request)
    files = [file for message in (request.messages[-1:] if thread else request.messages) for file in message.files]
    if len(files) > MAX_FILES:
        raise TooLarge(f"The messages hold {len(files)} files, and the limit is {MAX_FILES}.")
    contents = [await read_source(scope, FileSource(data_url=file.data_url)) for file in files]
    if thread is None:
        thread = new_thread(scope, spec).model_copy(update={"title": title_of(spec.input.message)})
        if len(request.messages) == 1 and not files:
            return Submission(spec, thread)
        await seed_thread(scope, thread, [_stored(scope, said) for said in request.messages[:-1] if said.parts])
        thread = await THREADS.get(scope, thread.id)
    for number, (file, (data, kind)) in enumerate(zip(files, contents, strict=True), 1):
        name = file.name or f"file-{number}"
        saved = await save_attachment(
            scope, thread_id=thread.id, data=data, content_type=kind, file_name=name, type="user_upload"
        )
        spec.input.attachments = [*(spec.input.attachments or ()), saved.id]
    return Submission(spec, thread)


def _stored(scope: Scope, said: ClientMessage) -> StoredMessage:
    stored = StoredMessage(author=scope.principal, message=Message(role=said.role, parts=said.parts))
    stored.id = said.id or stored.id
    return stored


async def _spec(scope: Scope, agent: Agent, request: ClientRequest) -> RunSpec:
    settings, context = agent.default_settings.model_copy(), request.page_context
    given = RunInput(message=request.asked.stored_text, message_id=request.asked.id)
    if not scope.principal.can("customize_runs"):  # what a user's browser sends has no place in the owner's prompt
        context = "\n\n".join(filter(None, (request.instructions, context)))
    elif request.instructions:
        settings.system_prompt += "\n\n{{" + INSTRUCTIONS + "}}"
        given.variables = {INSTRUCTIONS: request.instructions}
    given.tab_context = context or None
    if request.temperature is not None:
        settings.temperature = request.temperature
    check_input(given)
    tools = [] if agent.assistant else list(request.tools)  # front ends send theirs to every agent
    if tools:
        await asyncio.to_thread(check_client_tools, tools)
    return RunSpec.for_agent(
        agent.model_copy(update={"default_settings": settings}),
        given,
        client_tools=tools or None,
        output_schema=request.output_schema,
        interactive=True,
    )


def instructions_of(spec: RunSpec) -> str:
    """The instructions that a request with no page context gave its run."""
    return str((spec.input.variables or {}).get(INSTRUCTIONS) or spec.input.tab_context or "")


async def answer(call: Call, run: StoredRun, answers: Answers) -> Position:
    """Gives the run the answers that it still waits for. The others are old, or came too late to count."""
    scope = call.scope
    awaited_calls, awaited_approvals = await awaited_from_client(scope, run)
    calls = [each.tool_call_id for each in awaited_calls if each.tool_call_id in answers.results]
    approvals = [each.tool_call_id for each in awaited_approvals if each.tool_call_id in answers.decisions]
    for call_id in calls:
        with suppress(Conflict):
            await give_result(scope, run.run_id, call_id, answers.results[call_id])
    for call_id in approvals:
        ids, choice = {"id": run.run_id, "tool_call_id": call_id}, answers.decisions[call_id]
        deciding = partial(decide, scope, run.run_id, call_id, choice)
        with suppress(Conflict):
            await audited_as(call, ANSWER_APPROVAL, ids, Approval(decision=choice), deciding)
    return Position(run, after=run.seq) if calls or approvals else Position(run, answered=answers.call_ids)


async def awaited_from_client(scope: Scope, run: StoredRun) -> tuple[list[PendingClientCall], list[PendingApproval]]:
    """What the run waits for that this caller can give. The other approvals are the owner's."""
    now = await still_pending(scope.table, run)
    asked = now.pending_approvals or ()
    return now.pending_client_calls or [], [
        each for each in asked if await may_decide(scope, each.child_run_id or run.run_id)
    ]


async def give_up_paused(call: Call, thread: StoredThread) -> None:
    """A client that sends a new message in place of its answers will never send them."""
    first = await find_run(call.scope, thread.pending[0]) if thread.pending else None
    if first and any(await awaited_from_client(call.scope, first)):
        with suppress(NotFound):
            await cancel_run(call.runtime, call.scope, first.run_id)


def key_of(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


async def find_thread(scope: Scope, conversation_id: str) -> StoredThread | None:
    """A client names a conversation by an id of its own, which is an idempotency key of its first run, or by ours.

    Raises `NotFound` for one of ours that is erased or someone else's, which must not pass for a new conversation.
    """
    first = await run_with_key(scope, key_of("conversation", conversation_id))
    thread_id = first.thread_id if first else conversation_id
    is_ours = first or is_id("thr", thread_id)
    return await THREADS.get(scope, thread_id) if is_ours else None


async def converse(
    call: Call,
    conversation_id: str,
    request: ClientRequest,
    answers: Answers,
    regenerates: Callable[[StoredRun], Awaitable[bool]],
) -> Position:
    """For protocols whose messages have ids. What the thread already holds is neither stored nor done again.

    When the last message already has a completed run, `regenerates` says whether the client wants another answer.
    """
    scope, asked = call.scope, request.asked
    scope.principal.require_agent(request.agent_id)
    thread = await find_thread(scope, conversation_id)
    stored = await users_messages(scope, thread.id) if thread else []
    same_id = next((each for each in reversed(stored) if each.id == asked.id), None)
    earlier = await find_run(scope, same_id.run_id) if same_id and same_id.run_id else None
    replaced = same_id or _first_dropped(stored, request)
    if earlier and same_id and same_id.message.text == asked.stored_text:
        is_last = same_id is stored[-1]
        if answers.call_ids or earlier.status == "running" or not (earlier.ended_early or await regenerates(earlier)):
            return await answer(call, earlier, answers)
        if earlier.ended_early and is_last:  # another try, whose model must know what the first one did
            replaced = None

    async def prepare() -> Submission:
        submission = await submission_for(scope, request, thread and await THREADS.get(scope, thread.id))
        submission = replace(submission, secrets=request.secrets)
        return await replacing(scope, submission, replaced.id) if replaced else submission

    attempt = key_of("message", conversation_id, asked.id, asked.text, earlier.run_id if earlier else None)
    run = await start_in_conversation(call, conversation_id, thread, attempt, prepare)
    if replaced:
        await stop_replaced(call.runtime, scope, run)
    return Position(run)


async def start_in_conversation(
    call: Call,
    conversation_id: str | None,
    thread: StoredThread | None,
    attempt: str,
    prepare: Callable[[], Awaitable[Submission]],
) -> StoredRun:
    """Starts one run for each `attempt`. The first run of a conversation makes `find_thread` know its id."""
    keys = [attempt] if thread or not conversation_id else [attempt, key_of("conversation", conversation_id)]
    is_new = await run_with_key(call.scope, attempt) is None
    run = await start_run(call.scope, prepare, Idempotency(keys, {"attempt": attempt}))
    if thread and is_new:
        await give_up_paused(call, thread)
    return run


async def users_messages(scope: Scope, thread_id: str) -> list[StoredMessage]:
    items = [item async for item in conversation(scope.table, thread_id) if SUMMARY_MARK not in item.key.sort]
    return [stored for item in items if (stored := read_message(item, StoredMessage)).message.role == "user"]


def _first_dropped(stored: list[StoredMessage], request: ClientRequest) -> StoredMessage | None:
    """Some clients give an edited message a new id. It then follows a message that already has a successor."""
    before = [said.id for said in request.messages[:-1] if said.role == "user"][-1:]
    places = [place for place, each in enumerate(stored) if each.id in before]
    return stored[places[-1] + 1] if places and places[-1] + 1 < len(stored) else None
