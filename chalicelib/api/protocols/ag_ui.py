"""AG-UI, which CopilotKit and others speak. One of its runs is a stretch of ours, up to a pause or the ending."""

import json
from collections.abc import Iterator
from typing import Any

from ag_ui import core as ag
from pydantic import Field, ValidationError

from chalicelib.api.call import Call
from chalicelib.api.protocols import updates
from chalicelib.api.protocols.requests import Answers, ClientFile, ClientMessage, ClientRequest, Position, converse
from chalicelib.api.replies import Stream, frame
from chalicelib.platform.errors import Invalid, SkerryError
from chalicelib.resources.base import CamelModel, invalid_input, iso
from chalicelib.resources.run_secrets import GivenSecrets
from chalicelib.runs.agent.approvals import Choice
from chalicelib.runs.agent.client_tools import ClientResult
from chalicelib.runs.engine.records import ClientTool, StoredRun
from chalicelib.tools.long_results import as_text

MAX_MESSAGES, MAX_TOOLS, LONGEST_ID = 2000, 128, 500
APPROVED = {"type": "object", "properties": {"approved": {"type": "boolean"}}, "required": ["approved"]}


class _ForwardedProps(CamelModel):
    secrets: GivenSecrets | None = Field(None, repr=False)


async def run_agent(call: Call, agent_id: str) -> Stream:
    try:
        given = ag.RunAgentInput.model_validate(call.json_object())
        end = 1 + max((place for place, said in enumerate(given.messages) if said.role == "user"), default=-1)
        request = _request(agent_id, given, end)
    except ValidationError as error:
        raise invalid_input(error) from None

    async def regenerates(run: StoredRun) -> bool:
        """A client that drops an answer which it had whole, and runs again, wants another."""
        return len(given.messages) == end and await updates.delivered_to(call.scope, run) not in (None, given.run_id)

    position = await converse(call, given.thread_id, request, _answers(given, end), regenerates)
    # Unless the client has just answered a pause, what it holds of the run may be cut off, so it is told all again.
    again = not position.after and len(given.messages) > end
    translator = _Events(given, given.messages[:end] if again else list(given.messages))
    first = [translator.started(position.run), *([translator.snapshot()] if again else [])]
    return updates.translated(
        call.scope, Position(position.run, position.after), first, translator.of, reader=given.run_id
    )


def _request(agent_id: str, given: ag.RunAgentInput, end: int) -> ClientRequest:
    for path, count, limit in (
        ("messages", len(given.messages), MAX_MESSAGES),
        ("tools", len(given.tools or ()), MAX_TOOLS),
    ):
        if count > limit:
            raise Invalid.field(path, f"there may be at most {limit}")
    if not all(
        0 < len(each) <= LONGEST_ID for each in (given.thread_id, given.run_id, *(said.id for said in given.messages))
    ):
        raise Invalid(f"The threadId, the runId and each message's id must have 1 to {LONGEST_ID} characters.")
    told = [said.content for said in given.messages if isinstance(said, ag.SystemMessage | ag.DeveloperMessage)]
    props = _ForwardedProps.model_validate(given.forwarded_props if isinstance(given.forwarded_props, dict) else {})
    return ClientRequest(
        secrets=props.secrets,
        agent_id=agent_id,
        messages=[_message(said) for said in given.messages[:end] if said.role in ("user", "assistant")],
        instructions="\n\n".join(told),
        page_context="\n\n".join(f"{each.description}:\n{each.value}" for each in given.context or ()),
        tools=[_tool(tool) for tool in given.tools or ()],
    )


def _tool(tool: ag.Tool) -> ClientTool:
    schema = {"input_schema": tool.parameters} if tool.parameters else {}
    return ClientTool(name=tool.name, description=tool.description, **schema)


def _text(content: str | list[Any] | None) -> str:
    if isinstance(content, list):
        return "\n\n".join(part.text for part in content if isinstance(part, ag.TextPart))
    return content or ""


def _message(said: Any) -> ClientMessage:
    files = [_file(part) for part in said.content if part.type != "text"] if isinstance(said.content, list) else []
    return ClientMessage(said.role, _text(said.content), said.id, files)


def _file(part: Any) -> ClientFile:
    """A URL is passed on as it is, and refused unless it is a data URL."""
    source, name = part.source, part.metadata.get("filename") if isinstance(part.metadata, dict) else None
    url = f"data:{source.mime_type};base64,{source.value}" if source.type == "data" else source.value
    return ClientFile(url, name if isinstance(name, str) else None)


def _answers(given: ag.RunAgentInput, end: int) -> Answers:
    results = {
        said.tool_call_id: ClientResult(error=said.error) if said.error else ClientResult(result=_text(said.content))
        for said in given.messages[end:]
        if isinstance(said, ag.ToolMessage)
    }
    return Answers(results, {entry.interrupt_id: _decision(entry) for entry in given.resume or ()})


def _decision(entry: ag.ResumeEntry) -> Choice:
    approved = entry.payload.get("approved") if isinstance(entry.payload, dict) else entry.payload
    if entry.status == "resolved" and not isinstance(approved, bool):
        raise Invalid.field("resume", 'the payload of a resolved approval must be {"approved": true} or false')
    return "allow" if entry.status == "resolved" and approved else "deny"


def _frame(event: ag.BaseEvent) -> bytes:
    return frame(event.model_dump_json(by_alias=True, exclude_none=True).encode())


class _Events:
    """Keeps the messages as the client does, since only a snapshot of them all can take text back."""

    def __init__(self, given: ag.RunAgentInput, messages: list[Any]) -> None:
        self._ids: dict[str, Any] = {"thread_id": given.thread_id, "run_id": given.run_id}
        self._messages, self._pieces = messages, list[str]()
        self._speaker: ag.AssistantMessage | None = None
        """The message that the step's tool calls belong to."""

    def started(self, run: StoredRun) -> bytes:
        ours = {"runId": run.run_id, "threadId": run.thread_id}
        return _frame(ag.RunStartedEvent(**self._ids, protocol_version=ag.PROTOCOL_VERSION, metadata=ours))

    def snapshot(self) -> bytes:
        return _frame(ag.MessagesSnapshotEvent(messages=self._messages))

    def of(self, update: updates.Update | SkerryError) -> Iterator[bytes]:
        return map(_frame, self._events(update))

    def _events(self, update: updates.Update | SkerryError) -> Iterator[ag.BaseEvent]:
        match update:
            case updates.StepStarted():
                self._speaker = None
            case updates.Opened(block) if block.kind == "text":
                yield ag.TextMessageStartEvent(message_id=block.id, role="assistant")
            case updates.Opened(block):
                yield ag.ReasoningStartEvent(message_id=block.id)
                yield ag.ReasoningMessageStartEvent(message_id=block.id, role="reasoning")
            case updates.Piece(block, text):
                self._pieces.append(text)
                content = ag.TextMessageContentEvent if block.kind == "text" else ag.ReasoningMessageContentEvent
                yield content(message_id=block.id, delta=text)
            case updates.Closed(block):
                yield from self._close(block)
            case updates.Retracted(blocks):
                gone, self._speaker = {block.id for block in blocks}, None
                self._messages = [said for said in self._messages if said.id not in gone]
                yield ag.MessagesSnapshotEvent(messages=self._messages)
            case updates.Called():
                yield from self._call(update.id, update.name, update.input)
            case updates.Returned(call, from_client=False):
                said = ag.ToolMessage(
                    id=f"result_{call.id}", tool_call_id=call.id, content=update.error or as_text(update.result)
                )
                self._messages.append(said)
                yield ag.ToolCallResultEvent(
                    message_id=said.id, tool_call_id=call.id, content=said.content, role="tool"
                )
            case updates.Paused():
                yield from self._pause(update)
            case updates.Ended(run):
                yield ag.RunFinishedEvent(**self._ids, result=run.output)
            case updates.RunFailed() if update.run.status == "cancelled":
                yield ag.RunFinishedEvent(**self._ids, outcome=ag.RunFinishedCancelledOutcome())
            case SkerryError():
                yield ag.RunErrorEvent(message=str(update), code=update.code)

    def _close(self, block: updates.Block) -> Iterator[ag.BaseEvent]:
        content, self._pieces = "".join(self._pieces), []
        if block.kind == "text":
            self._speaker = ag.AssistantMessage(id=block.id, content=content)
            self._messages.append(self._speaker)
            yield ag.TextMessageEndEvent(message_id=block.id)
        else:
            self._messages.append(ag.ReasoningMessage(id=block.id, content=content))
            yield ag.ReasoningMessageEndEvent(message_id=block.id)
            yield ag.ReasoningEndEvent(message_id=block.id)

    def _call(self, call_id: str, name: str, given: object) -> Iterator[ag.BaseEvent]:
        if self._speaker is None:
            self._speaker = ag.AssistantMessage(id=f"caller_{call_id}")
            self._messages.append(self._speaker)
        function = ag.FunctionCall(name=name, arguments=json.dumps(given, ensure_ascii=False))
        self._speaker.tool_calls = [*(self._speaker.tool_calls or ()), ag.ToolCall(id=call_id, function=function)]
        yield ag.ToolCallStartEvent(tool_call_id=call_id, tool_call_name=name, parent_message_id=self._speaker.id)
        yield ag.ToolCallArgsEvent(tool_call_id=call_id, delta=function.arguments)
        yield ag.ToolCallEndEvent(tool_call_id=call_id)

    def _pause(self, paused: updates.Paused) -> Iterator[ag.BaseEvent]:
        for each in paused.requests:
            if each.tool_call_id not in paused.told:
                yield from self._call(each.tool_call_id, each.name, each.input)
        interrupts = [
            ag.Interrupt(
                id=each.tool_call_id,
                reason="tool_call",
                message=each.risk_explanation or f"Allow {each.name}?",
                tool_call_id=each.tool_call_id,
                response_schema=APPROVED,
                expires_at=iso(each.expires_at),
            )
            for each in paused.approvals
        ]
        waiting = ag.RunFinishedSuccessOutcome(
            pending_tool_call_ids=[each.tool_call_id for each in paused.client_calls]
        )
        outcome = ag.RunFinishedInterruptOutcome(interrupts=interrupts) if interrupts else waiting
        yield ag.RunFinishedEvent(**self._ids, outcome=outcome)
