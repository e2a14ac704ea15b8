"""A request of either protocol as a segment: the next one of a paused run, or the first of a new run."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pydantic import JsonValue

from chalicelib.api.call import Call
from chalicelib.api.openai.retries import Attempts
from chalicelib.api.openai.segments import Options, Segment, SegmentId
from chalicelib.api.openai.shapes import InlineFile
from chalicelib.api.protocols.requests import (
    Answers,
    ClientFile,
    ClientMessage,
    ClientRequest,
    answer,
    awaited_from_client,
    instructions_of,
    submission_for,
    users_messages,
)
from chalicelib.platform.errors import Invalid, NotFound
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.base import JsonObject, Metadata
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, StoredThread
from chalicelib.runs.agent.approvals import Choice
from chalicelib.runs.agent.client_tools import CLIENT_CALL, ClientResult
from chalicelib.runs.agent.guardrails import REMINDER_LENGTH
from chalicelib.runs.engine.branching import fork
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.messages import StoredMessage
from chalicelib.runs.engine.records import ClientTool, StoredRun, find_spec
from chalicelib.runs.engine.start import Idempotency, Submission, start_run

GO_ON = "Go on with my request from where it stopped, using the results above. I asked:\n"
"""A run answers a user's message, so this opens one whose client sent only the results of tools."""

History = Sequence[ClientMessage]


@dataclass(frozen=True, kw_only=True)
class OpenAiRequest:
    agent_id: str
    messages: History
    """An assistant's message has the id of its item, or of its first call."""
    path: str
    """The field that holds the messages, for errors."""
    decisions: Mapping[str, Choice] = field(default_factory=dict)
    instructions: str
    tools: Sequence[ClientTool] | None
    temperature: float | None
    output_schema: JsonObject | None
    metadata: Metadata | None = None
    options: Options
    fingerprint: dict[str, JsonValue]
    """What must be the same in a retry with an idempotency key."""
    resolve: Callable[[Scope, History], Awaitable[History]] | None = None
    """Fills in the messages that were given by their ids alone."""


def file_of(given: InlineFile, path: str) -> ClientFile:
    if not (data := given.file_data):
        raise Invalid.field(path, "a file must come in file_data. This server takes no file_id or file_url")
    return ClientFile(data if data[:5].lower() == "data:" else f"data:;base64,{data}", given.filename)


async def open_segment(call: Call, request: OpenAiRequest, attempts: Attempts) -> Segment:
    scope = call.scope
    scope.principal.require_agent(request.agent_id)
    previous, new = await _what_it_follows(scope, request)
    if previous and _continues(previous, request, new):
        return await _answer_pause(call, previous, request)
    submitted: list[Submission] = []

    async def prepare() -> Submission:
        submitted.append(submission := await _submission(call, request, previous, new))
        return replace(
            submission,
            writes=lambda run: [request.options.put(SegmentId(run.run_id)), *([] if key else [attempts.started(run)])],
        )

    if key := call.header("idempotency-key"):
        run = await start_run(scope, prepare, Idempotency([key], request.fingerprint))
    else:
        says_retry = call.header("x-stainless-retry-count") not in (None, "0")  # from OpenAI's own clients
        run = await attempts.run_to_rejoin(says_retry=says_retry) or await start_run(scope, prepare)
    if not submitted and (joined := await Segment.find(scope, SegmentId(run.run_id))):
        return joined
    # Nothing is read for a new run: a failure between its start and its reply would make the client retry.
    spec = submitted[-1].spec if submitted else await find_spec(scope.table, run.run_id)
    if spec is None:
        raise NotFound(f"The run {run.run_id} has been erased.")
    return Segment(scope, SegmentId(run.run_id), run, spec, request.options)


async def _what_it_follows(scope: Scope, request: OpenAiRequest) -> tuple[Segment | None, History]:
    """The last reply that the request names, and the messages that come after it."""
    ours = [(place, found) for place, said in enumerate(request.messages) if (found := SegmentId.within(said.id))]
    end, last = ours[-1] if ours else (-1, None)
    if named := request.options.previous_response_id:
        return await Segment.get(scope, named), request.messages[end + 1 :]
    last = max(filter(None, [last, *map(SegmentId.within, request.decisions)]), default=None)
    previous = await Segment.find(scope, last)
    return previous, request.messages[end + 1 :] if previous else request.messages


def _continues(previous: Segment, request: OpenAiRequest, new: History) -> bool:
    """A run keeps its agent, instructions and tools, so a request that changes one, as a handoff does, needs another.

    An approval holds only in the run that asked for it, so that run goes on whatever has changed.
    """
    if not previous.pause or any(said.role != "tool" for said in new):
        return False
    spec = previous.spec
    return bool(previous.pause.approvals) or (
        request.agent_id == previous.run.agent_id
        and request.instructions in ("", instructions_of(spec))
        and request.tools in (None, spec.client_tools or [])
        and request.output_schema in (None, spec.output_schema)
    )


def _results(previous: Segment, messages: History) -> dict[str, str]:
    """The client's results for the segment's calls, by the run's own ids for them."""
    calls = previous.pause.calls if previous.pause else {}
    return {calls[said.call_id].tool_call_id: said.text for said in messages if said.call_id in calls}


async def _answer_pause(call: Call, previous: Segment, request: OpenAiRequest) -> Segment:
    scope, pause = previous.scope, previous.pause
    assert pause
    given = {*(said.call_id for said in request.messages), *request.decisions}
    if missing := [each for each in (*pause.calls, *pause.approvals) if each not in given]:
        raise Invalid.field(request.path, f"there is no answer to {', '.join(missing[:10])}")
    results = {call_id: ClientResult(result=text) for call_id, text in _results(previous, request.messages).items()}
    for call_id, result in results.items():
        earlier = await CLIENT_CALL.find_answer(scope.table, previous.id.run_id, call_id)
        if earlier and not earlier.expired and earlier != result:
            raise Invalid("A call already has another result, and its run has gone on from there.", code="call_settled")
    decisions = {asked.tool_call_id: request.decisions[name] for name, asked in pause.approvals.items()}
    await answer(call, previous.run, Answers(results, decisions))
    return await previous.open_next(request.options)


async def _submission(call: Call, request: OpenAiRequest, previous: Segment | None, new: History) -> Submission:
    scope, results = call.scope, _results(previous, request.messages) if previous else {}
    asked = _asked(request, previous, new)
    await AGENTS.get(scope, request.agent_id)  # before a thread is forked for it
    thread = await _thread_after(previous, request, new) if previous else None
    history: History = []
    if thread is None:
        history = request.messages[:-1] if new[-1].role == "user" else request.messages
        history = _joined(await request.resolve(scope, history) if request.resolve else history)
    elif new[-1].role == "user":
        said = [each for each in new if each.role == "user"]
        text = "\n\n".join(each.text for each in said if each.text)
        asked = ClientMessage("user", text, files=[file for each in said for file in each.files])
    given = ClientRequest(
        agent_id=request.agent_id,
        messages=[*history, asked],
        instructions=request.instructions,
        tools=request.tools or (),
        temperature=request.temperature,
        output_schema=request.output_schema,
    )
    submission = await submission_for(scope, given, thread)
    submission.spec.metadata = request.metadata
    if previous and previous.pause and await _give_up(call, previous.id.run_id, results) and thread:
        submission = replace(submission, thread=await THREADS.get(scope, thread.id))
    if thread is None and submission.spec.agent:  # a summary would be paid for again with each such request
        submission.spec.agent.default_settings.summarize = None
    if previous is None or submission.thread.id != previous.run.thread_id:
        submission.thread.archived = True  # so that a chatty client does not fill the sidebar
    return submission


def _asked(request: OpenAiRequest, previous: Segment | None, new: History) -> ClientMessage:
    if new and new[-1].role == "user" and new[-1].stored_text.strip():
        return new[-1]
    if not new or new[-1].role != "tool":
        raise Invalid.field(request.path, "the last message must be the user's, and not empty, or a tool's result")
    known = {call.id for said in request.messages for call in said.calls}
    if new[-1].call_id not in known.union(previous.pause.calls if previous and previous.pause else ()):
        raise Invalid.field(request.path, f"there is no tool call with the id {new[-1].call_id[:200]!r}")
    texts = [said.text for said in request.messages if said.role == "user"]
    first = previous.spec.input.message if previous and not texts else "".join(texts[-1:])
    return ClientMessage("user", GO_ON + first.removeprefix(GO_ON)[:REMINDER_LENGTH])


async def _give_up(call: Call, run_id: str, results: Mapping[str, str]) -> bool:
    """Ends a run that waits for a client which has moved on. The thread keeps the results that came."""
    with suppress(NotFound):
        if any(await awaited_from_client(call.scope, await get_run(call.scope, run_id))):
            await cancel_run(call.runtime, call.scope, run_id, results)
            return True
    return False


async def _thread_after(previous: Segment, request: OpenAiRequest, new: History) -> StoredThread | None:
    """The thread whose conversation ends with the previous reply, or None if the client's history tells another."""
    scope, run, by_id = previous.scope, previous.run, bool(request.options.previous_response_id)
    if any(said.role == "assistant" for said in new):
        if by_id:
            raise Invalid.field(request.path, "after previous_response_id, it cannot hold an assistant's messages")
        return None
    thread = await THREADS.find(scope, run.thread_id)
    before, after = await _users_messages_around(scope, run) if thread and not thread.deleted_at else ([], None)
    has_run = bool(before) and before[-1].run_id == run.run_id
    if thread is None or not (has_run or run.run_id in thread.pending):
        if by_id:
            raise NotFound("The previous response is in the trash, or is no longer part of its conversation.")
        return None
    if not (by_id or _tells_the_same(request.messages[: len(request.messages) - len(new)], before)):
        return None
    if thread.turns == run.turn + 1:
        return thread
    if run.run_id in thread.pending:
        raise Invalid("The previous response is not finished, and another already follows it. Wait for it to end.")
    return await fork(scope, thread.id, after.id if after else None)


async def _users_messages_around(scope: Scope, run: StoredRun) -> tuple[list[StoredMessage], StoredMessage | None]:
    """The user's messages up to the run's own, and the next one."""
    before: list[StoredMessage] = []
    for stored in await users_messages(scope, run.thread_id):
        if before and before[-1].run_id == run.run_id:
            return before, stored
        before.append(stored)
    return before, None


def _tells_the_same(sent: History, stored: Sequence[StoredMessage]) -> bool:
    """A client may leave out its oldest messages. If it has changed or removed any other, its own history counts."""
    theirs = "\n\n".join(said.stored_text for said in sent if said.role == "user")
    ours = "\n\n".join(each.message.text for each in stored if not each.message.text.startswith(GO_ON))
    return not theirs or f"\n\n{ours}".endswith(f"\n\n{theirs}")


def _joined(history: History) -> History:
    """Responses has an item for each call, and a model wants one message with them all. Ids are dropped."""
    joined: list[ClientMessage] = []
    for said in history:
        if said.calls and not said.text and joined and joined[-1].role == "assistant":
            joined[-1] = replace(joined[-1], calls=[*joined[-1].calls, *said.calls])
        else:
            joined.append(replace(said, id=None))
    return joined
