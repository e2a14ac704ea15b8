"""What an assistant's visitors can call."""

import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial

from chalice.app import Response
from pydantic import Field

from chalicelib.api.access import spend
from chalicelib.api.call import Call
from chalicelib.api.replies import event_stream, finished_stream, frame, json_reply
from chalicelib.api.routing import EventStream, Routes
from chalicelib.api.run_replies import TERMINAL, Mode, Position, events_reply, resume_after
from chalicelib.api.visitor_access import STRANGER, VISITOR, published_for, visitor_for
from chalicelib.assistant import sentences
from chalicelib.assistant.choices import LONGEST_MESSAGE
from chalicelib.assistant.handover import HANDOVER, HandoverRequest, handover_spec, start_handover
from chalicelib.assistant.visitor_stream import ConversationEvent, Cursor, new_messages
from chalicelib.assistant.visitor_view import (
    VisitorEvent,
    VisitorMessage,
    VisitorRun,
    history,
    own_run,
    shown_event,
    shown_run,
)
from chalicelib.assistant.visitors import Admission, Identity, Visitor, admit_visitor
from chalicelib.platform.errors import NotFound, Unauthorized
from chalicelib.resources.assistant_results import Button
from chalicelib.resources.base import CamelModel
from chalicelib.resources.languages import Locale, in_language
from chalicelib.resources.threads import Handling, visitors_topic
from chalicelib.runs.engine.ending import wait_for_ending
from chalicelib.runs.engine.events import StoredEvent
from chalicelib.runs.engine.feedback import rate_run
from chalicelib.runs.engine.records import Feedback, RunInput, RunSpec, StoredRun
from chalicelib.runs.engine.start import start_run

routes = Routes(__name__, VISITOR)


class PublicDesk(CamelModel):
    id: str
    name: str
    description: str


class PublicAssistant(CamelModel):
    id: str
    name: str
    description: str | None
    greeting: str | None
    default_language: str | None
    color: str | None
    help_desks: list[PublicDesk]
    buttons: list[Button] | None = Field(description="Where there is a help desk, one that always reaches a person.")


class NewVisitor(CamelModel):
    identity: Identity | None = None


class InLocale(CamelModel):
    locale: Locale | None = None


class Sending(InLocale):
    message_id: str | None = Field(None, min_length=1, max_length=200)
    mode: Mode | None = None


class NewMessage(Sending):
    text: str = Field(pattern=r"\S", max_length=LONGEST_MESSAGE)


class NewHandover(Sending, HandoverRequest):
    pass


class RunEnvelope(CamelModel):
    run: VisitorRun


class Conversation(CamelModel):
    messages: list[VisitorMessage]
    handling: Handling


VISITOR_EVENTS = EventStream(VisitorEvent)
RUN_REPLIES = {200: (RunEnvelope, VISITOR_EVENTS), 202: (RunEnvelope,)}


def _visitors_frame(run: StoredRun, stored: StoredEvent) -> bytes:
    event = shown_event(stored.parse(), run.languages or ())
    return frame(event.encode(), event.seq) if event else b""


async def _send(call: Call, visitor: Visitor, spec: RunSpec, how: Sending) -> Response:
    await spend(call, f"messages to {visitor.published.agent.id}", visitor.published.assistant.messages_per_minute)
    start = start_handover if spec.program == HANDOVER else start_run
    run = await start(call.scope, lambda: visitor.submission(spec), visitor.idempotency(spec, how.message_id))
    if how.mode == "stream":
        return events_reply(call.scope, run.run_id, None, partial(_visitors_frame, run))
    if how.mode == "sync":
        run = await wait_for_ending(call.scope, run.run_id, call.platform.pace.sync_seconds)
    return json_reply(RunEnvelope(run=shown_run(run)), 200 if how.mode == "sync" and run.status != "running" else 202)


@routes.get("/v1/public/{id}", needs="public", envelope="assistant", access=STRANGER)
async def describe_assistant(call: Call, id: str, query: InLocale) -> PublicAssistant:
    """What a chat page shows before the first message."""
    _, agent, assistant = await published_for(call)
    languages = assistant.languages_for(query.locale)
    for_a_person = in_language(sentences.TALK_TO_A_PERSON, languages)
    return PublicAssistant(
        id=id,
        name=agent.name,
        description=agent.branding.description,
        greeting=in_language(assistant.greeting, languages),
        default_language=assistant.default_language,
        color=assistant.color,
        help_desks=[
            PublicDesk(id=desk.id, name=desk.title_in(languages), description=in_language(desk.description, languages))
            for desk in assistant.help_desks
        ],
        buttons=[Button(label=for_a_person, reply=for_a_person)] if assistant.help_desks else None,
    )


@routes.post("/v1/public/{id}/visitors", needs="public", status=201, access=STRANGER)
async def create_visitor(call: Call, id: str, body: NewVisitor) -> Admission:
    """A token for a new visitor, or for one whose identity the site has signed."""
    published = await published_for(call)
    await spend(call, f"new visitors of {id}", published.assistant.visitors_per_minute)
    return await admit_visitor(published, body.identity)


@routes.post("/v1/public/{id}/messages", needs="visit", replies=RUN_REPLIES, streams=True)
async def send_message(call: Call, id: str, body: NewMessage) -> Response:
    """Say something to the assistant."""
    visitor = await visitor_for(call)
    spec = RunSpec.for_agent(visitor.published.agent, RunInput(message=body.text, locale=body.locale))
    return await _send(call, visitor, spec, body)


@routes.get("/v1/public/{id}/messages", needs="visit", streams=True)
async def list_messages(call: Call, id: str) -> Conversation:
    """The visitor's latest messages and their answers, oldest first."""
    thread = await (await visitor_for(call)).thread()
    if thread is None:
        return Conversation(messages=[], handling="bot")
    return Conversation(messages=await history(call.scope, thread), handling=thread.handling)


@routes.get("/v1/public/{id}/events", needs="visit", replies={200: (EventStream(ConversationEvent),)}, streams=True)
async def stream_conversation(call: Call, id: str, query: Position) -> Response:
    """The visitor's conversation: its messages so far, or those after a position, and then each new one."""
    return event_stream(_conversation_frames(call, await visitor_for(call), resume_after(call, query)))


async def _conversation_frames(call: Call, visitor: Visitor, after: int | None) -> AsyncGenerator[bytes, None]:
    """It ends when the visitor is erased, their token expires or the assistant is no longer public."""
    platform, seen, cursor = call.platform, None, Cursor(0, 0)
    told: Handling | None = None
    end_at = time.monotonic() + platform.pace.stream_seconds
    with (
        platform.signals.listen(visitors_topic(call.scope, visitor.id), platform.pace.poll_seconds) as listener,
        suppress(Unauthorized, NotFound),
    ):
        yield b": listening\n\n"
        while True:
            if (thread := await visitor.thread()) and not (seen and seen.version == thread.version):
                await visitor_for(call)
                if not (seen and seen.id == thread.id):
                    cursor = Cursor.at(None if seen else after, thread)
                async for event in new_messages(call.scope, thread, cursor):
                    yield frame(event.encode(), event.seq)
                seen = thread
            if (handling := thread.handling if thread else "bot") != told:
                yield frame(ConversationEvent(type="HANDLING", handling=handling).encode())
                told = handling
            yield b""
            if time.monotonic() >= end_at:
                return  # with no terminal frame, so the client resumes
            await listener.wait()
    yield TERMINAL


@routes.post("/v1/public/{id}/handover", needs="visit", replies=RUN_REPLIES, streams=True)
async def hand_over(call: Call, id: str, body: NewHandover) -> Response:
    """Send the conversation and a contact to a help desk."""
    visitor = await visitor_for(call)
    return await _send(call, visitor, handover_spec(visitor.published.agent, body, body.locale), body)


@routes.get("/v1/public/{id}/runs/{run_id}", needs="visit", envelope="run")
async def get_run(call: Call, id: str, run_id: str) -> VisitorRun:
    """One of the visitor's runs."""
    return shown_run(await own_run(call.scope, await (await visitor_for(call)).thread(), run_id))


@routes.post("/v1/public/{id}/runs/{run_id}/feedback", needs="visit", envelope="run")
async def rate_answer(call: Call, id: str, run_id: str, body: Feedback) -> VisitorRun:
    """Rate the answer to one of the visitor's messages. It replaces any earlier feedback."""
    await own_run(call.scope, await (await visitor_for(call)).thread(), run_id)
    return shown_run(await rate_run(call.scope, run_id, body))


@routes.get("/v1/public/{id}/runs/{run_id}/events", needs="visit", replies={200: (VISITOR_EVENTS,)}, streams=True)
async def stream_events(call: Call, id: str, run_id: str, query: Position) -> Response:
    """A run's events in their simplified form."""
    run = await own_run(call.scope, await (await visitor_for(call)).thread(), run_id)
    after = resume_after(call, query)
    if after is not None or run.status == "running":
        return events_reply(call.scope, run_id, after or 0, partial(_visitors_frame, run))
    event = VisitorEvent(type="RUN_SNAPSHOT", seq=run.seq, run_id=run_id, run=shown_run(run))
    return finished_stream(frame(event.encode(), run.seq) + TERMINAL)


def _answer_preflights(path: str) -> None:
    async def allow(call: Call, **_: str) -> None:
        """Answer a browser's CORS preflight request."""
        call.reply_headers |= {
            "Access-Control-Allow-Methods": "GET, POST",
            "Access-Control-Allow-Headers": "Authorization, Content-Type, Last-Event-ID, traceparent, tracestate",
            "Access-Control-Max-Age": "600",
        }

    allow.__name__ += path.translate(str.maketrans("/", "_", "{}"))
    routes.add("OPTIONS", f"/v1/public/{{id}}{path}", needs="public", access=STRANGER)(allow)


for _path in ("", "/visitors", "/messages", "/events", "/handover", "/runs/{run_id}", "/runs/{run_id}/events"):
    _answer_preflights(_path)
_answer_preflights("/runs/{run_id}/feedback")
