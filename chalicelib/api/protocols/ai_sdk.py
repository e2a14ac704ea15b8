"""The AI SDK's UI message stream, which `useChat` reads. A run is one assistant message."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field, JsonValue
from pydantic_core import to_json

from chalicelib.api.call import Call
from chalicelib.api.protocols import updates
from chalicelib.api.protocols.requests import (
    Answers,
    ClientFile,
    ClientMessage,
    ClientRequest,
    Position,
    converse,
    find_thread,
)
from chalicelib.api.replies import Stream, frame
from chalicelib.platform.errors import SkerryError
from chalicelib.resources.base import CamelModel
from chalicelib.resources.run_secrets import GivenSecrets
from chalicelib.resources.scope import Scope
from chalicelib.runs.agent.approvals import Choice
from chalicelib.runs.agent.client_tools import ClientResult
from chalicelib.runs.engine.index import RunQuery, list_runs
from chalicelib.runs.engine.records import ClientTool, StoredRun

DONE = frame(b"[DONE]")
PARTS = {"text": "text", "thinking": "reasoning"}


class UiApproval(CamelModel):
    id: str
    approved: bool | None = None


class UiPart(CamelModel):
    type: str
    text: str = ""
    url: str | None = Field(None, description="Of a file: a data URL.")
    filename: str | None = None
    tool_call_id: str | None = None
    state: str | None = None
    provider_executed: bool | None = None
    output: JsonValue = None
    error_text: str | None = None
    approval: UiApproval | None = None


class UiMessage(CamelModel):
    id: str = Field(min_length=1, max_length=500)
    role: Literal["system", "user", "assistant"]
    parts: list[UiPart]

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if part.type == "text")


class UiChatRequest(CamelModel):
    id: str = Field(min_length=1, max_length=500, description="The chat's id: the client's own, or a thread's.")
    messages: list[UiMessage] = Field(min_length=1, max_length=2000)
    trigger: str | None = None
    client_tools: list[ClientTool] = Field(default_factory=list, max_length=128)
    secrets: GivenSecrets | None = Field(None, repr=False, description="As for a run.")


async def chat(call: Call, agent_id: str, body: UiChatRequest) -> Stream:
    end = 1 + max((place for place, said in enumerate(body.messages) if said.role == "user"), default=-1)
    request = ClientRequest(
        agent_id=agent_id,
        messages=[_message(said) for said in body.messages[:end] if said.role != "system"],
        instructions="\n\n".join(said.text for said in body.messages if said.role == "system"),
        tools=body.client_tools,
        secrets=body.secrets,
    )
    answers = _answers([part for said in body.messages[end:] for part in said.parts])

    async def regenerates(_: StoredRun) -> bool:
        return body.trigger == "regenerate-message"

    return _stream(call.scope, await converse(call, body.id, request, answers, regenerates))


async def resume(scope: Scope, chat_id: str) -> Stream | None:
    """The latest answer from its start, unless the client has had all of it."""
    thread = await find_thread(scope, chat_id)
    latest = (await list_runs(scope, RunQuery(thread_id=thread.id, limit=1))).items if thread else []
    if not latest or latest[0].ended_early or await updates.delivered_to(scope, latest[0]) is not None:
        return None
    return _stream(scope, Position(latest[0]))


def _message(said: UiMessage) -> ClientMessage:
    if said.role != "user":
        return ClientMessage("assistant", said.text, said.id)
    files = [ClientFile(part.url, part.filename) for part in said.parts if part.type == "file" and part.url]
    return ClientMessage("user", said.text, said.id, files)


def _answers(parts: list[UiPart]) -> Answers:
    results = {
        part.tool_call_id: ClientResult(result=part.output, error=part.error_text)
        for part in parts
        if part.tool_call_id and not part.provider_executed and part.state in ("output-available", "output-error")
    }
    decisions: dict[str, Choice] = {
        part.approval.id: "allow" if part.approval.approved else "deny"
        for part in parts
        if part.approval and part.approval.approved is not None
    }
    return Answers(results, decisions)


def _stream(scope: Scope, position: Position) -> Stream:
    run = position.run
    metadata = {"runId": run.run_id, "threadId": run.thread_id}
    start = _chunk("start", messageId=f"msg_{run.run_id.removeprefix('run_')}", messageMetadata=metadata)
    reply = updates.translated(scope, position, [start], _Chunks().of, reader="useChat")
    reply.headers["x-vercel-ai-ui-message-stream"] = "v1"
    return reply


def _chunk(chunk_type: str, **fields: Any) -> bytes:
    """The client refuses a null in an optional field, but a tool's output may be one."""
    kept = {name: value for name, value in fields.items() if value is not None or name == "output"}
    return frame(to_json({"type": chunk_type, **kept}))


def _input(call_id: str, name: str, given: JsonValue, *, on_server: bool | None) -> bytes:
    return _chunk("tool-input-available", toolCallId=call_id, toolName=name, input=given, providerExecuted=on_server)


class _Chunks:
    def __init__(self) -> None:
        self._in_step = False

    def of(self, update: updates.Update | SkerryError) -> Iterator[bytes]:
        match update:
            case updates.StepStarted():
                yield from self._finish_step()
                self._in_step = True
                yield _chunk("start-step")
            case updates.Opened(block):
                yield _chunk(f"{PARTS[block.kind]}-start", id=block.id)
            case updates.Piece(block, text):
                yield _chunk(f"{PARTS[block.kind]}-delta", id=block.id, delta=text)
            case updates.Closed(block):
                yield _chunk(f"{PARTS[block.kind]}-end", id=block.id)
            case updates.Retracted():
                yield _chunk("reset-step")
            case updates.Called():
                yield _input(update.id, update.name, update.input, on_server=True)
            case updates.Returned(call, denied=True):
                yield _chunk("tool-output-denied", toolCallId=call.id)
            case updates.Returned(call, error=None):
                yield _chunk("tool-output-available", toolCallId=call.id, output=update.result)
            case updates.Returned(call):
                yield _chunk("tool-output-error", toolCallId=call.id, errorText=update.error)
            case updates.Paused():
                yield from self._requests(update)
                yield from self._finish("tool-calls")
            case updates.Ended(run):
                for source in run.sources or ():
                    if source.url:
                        yield _chunk("source-url", sourceId=source.id, url=source.url, title=source.name)
                    else:
                        yield _chunk("source-document", sourceId=source.id, mediaType="text/plain", title=source.name)
                yield from self._finish("stop")
            case SkerryError():
                yield _chunk("error", errorText=str(update)) + DONE

    def _requests(self, paused: updates.Paused) -> Iterator[bytes]:
        for asked in paused.approvals:
            if (call_id := asked.tool_call_id) not in paused.told:
                yield _input(call_id, asked.name, asked.input, on_server=True)
                yield _chunk(
                    "tool-approval-request", approvalId=call_id, toolCallId=call_id, reason=asked.risk_explanation
                )
        for call in paused.client_calls:
            if call.tool_call_id not in paused.told:
                yield _input(call.tool_call_id, call.name, call.input, on_server=None)

    def _finish_step(self) -> Iterator[bytes]:
        if self._in_step:
            yield _chunk("finish-step")

    def _finish(self, reason: str) -> Iterator[bytes]:
        yield from self._finish_step()
        yield _chunk("finish", finishReason=reason) + DONE
