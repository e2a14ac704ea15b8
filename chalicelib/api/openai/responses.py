"""OpenAI's Responses: creating, reading, resuming and cancelling one."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import replace

from chalice.app import Response
from pydantic_core import to_json

from chalicelib.api.call import Call
from chalicelib.api.openai import response_shapes as shapes
from chalicelib.api.openai.requests import History, OpenAiRequest, file_of, open_segment
from chalicelib.api.openai.response_events import ResponseWriter
from chalicelib.api.openai.retries import Attempts, never_retried
from chalicelib.api.openai.segments import Options, Segment, SegmentId
from chalicelib.api.openai.tools import client_tools
from chalicelib.api.protocols.requests import ClientFile, ClientMessage
from chalicelib.api.replies import Stream, event_stream, json_reply
from chalicelib.api.run_replies import why_no_answer
from chalicelib.platform.errors import Invalid, SkerryError
from chalicelib.providers.messages import ToolCall
from chalicelib.resources.base import JsonObject
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.tools.schemas import check_schema


async def create(call: Call, body: shapes.ResponseRequest) -> Response:
    attempts = Attempts.of(call)
    segment = await open_segment(call, _request(body), attempts)
    call.reply_headers["x-should-retry"] = "false"
    if body.stream:
        return _stream(segment, -1, attempts)
    async with attempts.answering(segment.id.run_id):
        if body.background:
            return _reply(ResponseWriter(segment).response())
        await segment.wait(call)
        response = await _whole(segment)
    if response.status in ("failed", "cancelled"):
        raise never_retried(why_no_answer(segment.run))
    return _reply(response)


async def retrieve(scope: Scope, response_id: str, query: shapes.ResponseQuery) -> Response:
    segment = await Segment.get(scope, response_id)
    return _stream(segment, query.starting_after) if query.stream else _reply(await _as_it_stands(segment))


async def cancel(call: Call, response_id: str) -> Response:
    """A response that another has continued is over, and its run is now that other's."""
    segment = await Segment.get(call.scope, response_id)
    if await Segment.find(call.scope, segment.id.next) is None:
        await cancel_run(call.runtime, call.scope, segment.id.run_id)
    return _reply(await _as_it_stands(segment))


def _reply(response: shapes.OpenAiResponse) -> Response:
    """Unlike the rest of this API, the format has explicit nulls."""
    return json_reply(to_json(response))


async def _as_it_stands(segment: Segment) -> shapes.OpenAiResponse:
    return await _whole(segment) if await segment.is_over() else ResponseWriter(segment).response()


async def _whole(segment: Segment) -> shapes.OpenAiResponse:
    writer = ResponseWriter(segment)
    async for look in segment.follow():
        for update in look:
            writer.take(update)
    writer.finish()
    return writer.response()


def _stream(segment: Segment, after: int, attempts: Attempts | None = None) -> Stream:
    writer = ResponseWriter(segment, after)

    async def frames() -> AsyncGenerator[bytes, None]:
        try:
            yield writer.frames()
            async with aclosing(segment.follow()) as looks:
                async for look in looks:
                    for update in look:
                        writer.take(update)
                    yield writer.frames()
            writer.finish()
            yield writer.frames()
        except SkerryError as error:
            writer.break_off(error)
            yield writer.frames()
        finally:
            if attempts:
                answered = writer.has_output or writer.status != "in_progress" or segment.options.background
                await attempts.note_outcome(segment.id.run_id, answered=answered)

    return event_stream(frames(), writer.cut_off)


def _request(body: shapes.ResponseRequest) -> OpenAiRequest:
    if body.conversation is not None:
        raise Invalid.field("conversation", "this server has no Conversations API. Use previous_response_id")
    if body.prompt is not None:
        raise Invalid.field("prompt", "this server has no stored prompts. The agent that `model` names has its own")
    system = [
        _text(item.content)
        for item in body.input
        if isinstance(item, shapes.InputMessage) and item.role in ("system", "developer")
    ]
    tools = client_tools(body.tools, body.tool_choice)
    return OpenAiRequest(
        agent_id=body.model,
        messages=[said for place, item in enumerate(body.input) for said in _messages(item, f"input.{place}")],
        path="input",
        decisions={
            item.approval_request_id: "allow" if item.approve else "deny"
            for item in body.input
            if isinstance(item, shapes.ApprovalResponse)
        },
        instructions="\n\n".join(filter(None, [body.instructions, *system])),
        tools=tools,
        temperature=body.temperature,
        output_schema=_output_schema(body),
        metadata=body.metadata or None,
        options=Options(
            takes_approvals=True,
            parallel_tool_calls=body.parallel_tool_calls is not False,
            tool_choice=None if tools is None else body.tool_choice,
            background=bool(body.background),
            previous_response_id=body.previous_response_id,
        ),
        fingerprint=body.model_dump(exclude={"stream", "background"}),
        resolve=_resolve_references,
    )


def _text(parts: list[shapes.InputPart]) -> str:
    return "\n".join(part.text for part in parts if part.text)


def _files(parts: list[shapes.InputPart], path: str) -> Iterator[ClientFile]:
    for part in parts:
        if part.type == "input_file":
            yield file_of(part, path)
        elif part.type == "input_image":
            if not part.image_url:
                raise Invalid.field(path, "an image must come in image_url. This server takes no file_id")
            yield ClientFile(part.image_url)


def _messages(item: shapes.InputItem, path: str) -> Iterator[ClientMessage]:
    match item:
        case shapes.InputMessage(role="user"):
            yield ClientMessage("user", _text(item.content), files=[*_files(item.content, path)])
        case shapes.InputMessage(role="assistant"):
            yield ClientMessage("assistant", _text(item.content), item.id)
        case shapes.InputCall():
            call = ToolCall(id=item.call_id, name=item.name, arguments=item.arguments)
            yield ClientMessage("assistant", "", item.call_id, calls=[call])
        case shapes.CallOutput():
            if any(_files(item.output, path)):
                raise Invalid.field(path, "a function's output can hold only text. Send files in a user's message")
            yield ClientMessage("tool", _text(item.output), call_id=item.call_id)
        case shapes.EarlierItem() if item.type == "item_reference" or SegmentId.within(item.id):
            yield ClientMessage("assistant", "", item.id)


async def _resolve_references(scope: Scope, history: History) -> History:
    texts: dict[str | None, str] = {}
    for said in history:
        if said.id and said.id.startswith("msg_") and not said.text and said.id not in texts:
            output = (await _as_it_stands(await Segment.get(scope, said.id))).output
            texts |= {item.id: item.content[0].text for item in output if isinstance(item, shapes.OutputMessage)}
    return [replace(said, text=said.text or texts.get(said.id, "")) for said in history]


def _output_schema(body: shapes.ResponseRequest) -> JsonObject | None:
    wanted = body.text.format if body.text else None
    if wanted is None or wanted.type == "text":
        return None
    schema: JsonObject = {"type": "object"} if wanted.json_schema is None else wanted.json_schema
    check_schema(schema, "text.format.schema")
    return schema
