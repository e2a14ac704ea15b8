"""Handing a conversation over to a help desk. It is a run, so it keeps its place in the thread and survives a crash."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Final

from pydantic import Field

from chalicelib.assistant import sentences
from chalicelib.assistant.checks import ADDRESS
from chalicelib.assistant.desk import join_queue
from chalicelib.assistant.turn import Effect, Turn
from chalicelib.platform.batch import Batch
from chalicelib.platform.egress import egress
from chalicelib.platform.errors import Invalid, SkerryError
from chalicelib.resources.agent_secrets import read_secrets, webhook_slot
from chalicelib.resources.agents import AGENTS, Agent
from chalicelib.resources.alerts import Alert, stage_alert
from chalicelib.resources.assistant_results import ActionResult, Handover
from chalicelib.resources.assistants import Channel, HelpDesk
from chalicelib.resources.base import CamelModel
from chalicelib.resources.languages import Locale, in_language
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, StoredThread, thread_partition
from chalicelib.runs.engine.context import Finished, Outcome, RunContext
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.records import RunInput, RunSpec, StoredRun, find_spec
from chalicelib.runs.engine.start import Idempotency, Submission, start_run
from chalicelib.runs.signing import signature_headers
from chalicelib.tools.catalogs.requests import EXCHANGE_SECONDS, unanswered
from chalicelib.tools.letters import mailbox
from chalicelib.tools.mail import send_mail
from chalicelib.tools.tool import ToolError

HANDOVER: Final = "handover"
TOLD = {
    "sent": sentences.HANDOVER_SENT,
    "queued": sentences.HANDOVER_QUEUED,
    "failed": sentences.HANDOVER_FAILED,
    "unknown": sentences.HANDOVER_UNKNOWN,
}


class HandoverRequest(CamelModel):
    help_desk_id: str
    contact: Annotated[str, Field(pattern=r"\S", max_length=300)] | None = Field(
        None, description="It may be left out only for a desk with an inbox."
    )


class Notice(HandoverRequest):
    """What a webhook receives."""

    id: str
    agent_id: str
    thread_id: str
    visitor_id: str | None
    transcript: str


def handover_spec(agent: Agent, given: HandoverRequest, locale: Locale | None = None) -> RunSpec:
    desk = agent.assistant.desk(given.help_desk_id) if agent.assistant else None
    if desk is None or not (desk.inbox or any(channel.delivers for channel in desk.channels)):
        raise Invalid.field("helpDeskId", "no help desk with this id has an inbox, an email or a webhook channel")
    if not (given.contact or desk.inbox):
        raise Invalid.field("contact", "this desk has no inbox, so it needs a way to reach the visitor")
    request = HandoverRequest(help_desk_id=desk.id, contact=given.contact and " ".join(given.contact.split()))
    languages = agent.assistant.languages_for(locale) if agent.assistant else []
    message = in_language(sentences.PASS_IT_ON, languages).format(desk=desk.title_in(languages))
    if request.contact:
        message += " " + in_language(sentences.MY_CONTACT, languages).format(contact=request.contact)
    said = RunInput(message=message, variables=request.to_json(), locale=locale)
    return RunSpec(program=HANDOVER, agent=agent, input=said)


def marked(thread: StoredThread, spec: RunSpec) -> StoredThread:
    """Escalated from the moment of asking, so that the owner finds the thread even if no channel works."""
    return thread.model_copy(update={"escalated": True}) if spec.program == HANDOVER else thread


async def hand_over_thread(scope: Scope, thread_id: str, given: HandoverRequest) -> StoredRun:
    async def prepare() -> Submission:
        thread = await THREADS.get(scope, thread_id)
        spec = handover_spec(await AGENTS.get(scope, thread.mode_id), given)
        return Submission(spec, marked(thread, spec), needs_model=False)

    return await start_handover(scope, prepare)


class _Repeated(Exception):
    def __init__(self, run: StoredRun) -> None:
        self.run = run


async def start_handover(
    scope: Scope, prepare: Callable[[], Awaitable[Submission]], idempotency: Idempotency | None = None
) -> StoredRun:
    """The same request, with nothing said in between, gives the earlier run unless that surely failed."""

    async def prepare_unless_repeated() -> Submission:
        submission = await prepare()
        if earlier := await _same_handover(scope, submission):
            raise _Repeated(earlier)
        return submission

    try:
        return await start_run(scope, prepare_unless_repeated, idempotency)
    except _Repeated as repeated:
        return repeated.run


async def _same_handover(scope: Scope, submission: Submission) -> StoredRun | None:
    thread = await THREADS.find(scope, submission.thread.id)
    if not (thread and thread.escalated):  # it was never handed over, or has been released since
        return None
    for row in await scope.table.query(thread_partition(thread.id), prefix="run_", descending=True, limit=1):
        run, spec = await find_run(scope, row.key.sort), await find_spec(scope.table, row.key.sort)
        if not (run and spec and spec.program == HANDOVER and spec.input == submission.spec.input):
            continue
        may_arrive = run.status == "running" or (run.handover and run.handover.delivery != "failed")
        if may_arrive and spec.principal.visitor_id == scope.principal.visitor_id:
            return run
    return None


async def run_handover(context: RunContext) -> Outcome:
    """Tries the desk's channels in order, and goes on to the next only when one has surely failed.

    An inbox always takes the conversation. The other channels then only tell the desk that someone waits.
    """
    turn, run = Turn.of(context), context.run
    request = HandoverRequest.model_validate(context.spec.input.variables)
    desk = next(desk for desk in turn.assistant.help_desks if desk.id == request.help_desk_id)
    notice = Notice(
        **dict(request),
        id=run.run_id,
        agent_id=turn.agent.id,
        thread_id=run.thread_id,
        visitor_id=context.principal.visitor_id,
        transcript=await turn.transcript(),
    )
    run.action_results, effect = [], Effect()
    if desk.inbox:
        await context.step("handover/inbox", Effect, partial(_by_inbox, context, desk, request), seconds=0)
        run.action_results.append(ActionResult(type="inbox", ok=True))
    for index, channel in enumerate(each for each in desk.channels if each.delivers):
        send = _by_email if channel.type == "email" else _by_webhook
        effect = await turn.effect(f"handover/{index:02d}", partial(send, turn, desk, channel, notice))
        run.action_results.append(ActionResult(type=channel.type, ok=effect.outcome == "done", error=effect.error))
        if effect.outcome != "failed":
            break
    outcome = "done" if desk.inbox else effect.outcome
    run.handover = Handover(help_desk_id=desk.id, delivery="sent" if outcome == "done" else outcome)
    told = turn.words(TOLD["queued" if desk.inbox else run.handover.delivery])
    await turn.say("handover/told", told.format(desk=desk.title_in(turn.languages)))
    return Finished(turn.content)


async def alert_if_undelivered(batch: Batch, scope: Scope, run: StoredRun) -> None:
    if run.handover and run.action_results and not run.action_results[-1].ok:
        desk_id, cause = run.handover.help_desk_id, run.action_results[-1].error
        message = f"A hand-over to the help desk {desk_id!r} was not confirmed. {cause}"
        alert_id = f"handover:{run.agent_id}:{desk_id}"
        alert = Alert(id=alert_id, type="handover_failed", message=message, agent_id=run.agent_id, run_id=run.run_id)
        await stage_alert(batch, scope, alert)


async def _by_inbox(context: RunContext, desk: HelpDesk, request: HandoverRequest) -> Effect:
    await join_queue(context.scope, context.run.thread_id, desk, request.contact, context.run.languages or [])
    return Effect()


async def _by_email(turn: Turn, desk: HelpDesk, channel: Channel, notice: Notice) -> Effect:
    await send_mail(
        turn.context.scope.platform,
        to=[channel.address or ""],
        subject=" ".join(f"{turn.agent.name}: a visitor asks for {desk.title}".split()),
        body=f"Contact: {notice.contact or 'none given'}\nThread: {notice.thread_id}\n\n{notice.transcript}\n",
        reply_to=_reply_address(notice.contact or ""),
    )
    return Effect()


def _reply_address(contact: str) -> str | None:
    """A contact may be anything, such as a phone number, and must never be why the email is not sent."""
    with suppress(SkerryError):
        return str(mailbox(contact)) if ADDRESS.fullmatch(contact) else None
    return None


async def _by_webhook(turn: Turn, desk: HelpDesk, channel: Channel, notice: Notice) -> Effect:
    import httpx2

    scope, url = turn.context.scope, channel.url or ""
    body = notice.encode().decode()
    headers = httpx2.Headers({"Content-Type": "application/json", "Idempotency-Key": notice.id}, "utf-8")
    own = (await read_secrets(scope, turn.agent.id)).headers.get(webhook_slot(desk.id, url), {})
    headers.update(httpx2.Headers(own | await signature_headers(scope, notice.id, body), "utf-8"))
    try:
        async with (
            asyncio.timeout(EXCHANGE_SECONDS),
            egress(scope.platform, chosen_by="operator") as client,
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            if not response.is_success:
                raise ToolError(f"The webhook answered {response.status_code}.")
    except (httpx2.HTTPError, TimeoutError) as error:
        raise unanswered("The webhook", error, writes=True) from None
    return Effect()
