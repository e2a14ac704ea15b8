"""Handing a conversation over to a help desk. It is a run, so it keeps its place in the thread and survives a crash."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Annotated, Final

from pydantic import Field

from chalicelib.assistant.checks import ADDRESS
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
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, StoredThread
from chalicelib.runs.engine.context import Finished, Outcome, RunContext
from chalicelib.runs.engine.records import RunInput, RunSpec, StoredRun
from chalicelib.runs.engine.start import Submission, start_run
from chalicelib.tools.catalogs.requests import EXCHANGE_SECONDS, unanswered
from chalicelib.tools.letters import mailbox
from chalicelib.tools.mail import send_mail
from chalicelib.tools.tool import ToolError

HANDOVER: Final = "handover"
TOLD = {
    "sent": "I have sent our conversation and your contact to {desk}.",
    "failed": "Sorry, I could not send our conversation to {desk}. Please try again later, or reach them another way.",
    "unknown": "Sorry, I cannot tell whether our conversation reached {desk}. Please reach them another way.",
}


class HandoverRequest(CamelModel):
    help_desk_id: str
    contact: Annotated[str, Field(pattern=r"\S", max_length=300)]


class Notice(HandoverRequest):
    """What a webhook receives."""

    id: str
    agent_id: str
    thread_id: str
    visitor_id: str | None
    transcript: str


def handover_spec(agent: Agent, given: HandoverRequest) -> RunSpec:
    desk = agent.assistant.desk(given.help_desk_id) if agent.assistant else None
    if desk is None or not any(channel.delivers for channel in desk.channels):
        raise Invalid.field("helpDeskId", "there is no help desk with this id that has an email or webhook channel")
    request = HandoverRequest(help_desk_id=desk.id, contact=" ".join(given.contact.split()))
    said = RunInput(
        message=f"Please pass this to {desk.title}. My contact: {request.contact}", variables=request.to_json()
    )
    return RunSpec(program=HANDOVER, agent=agent, input=said)


def marked(thread: StoredThread, spec: RunSpec) -> StoredThread:
    """Escalated from the moment of asking, so that the owner finds the thread even if no channel works."""
    return thread.model_copy(update={"escalated": True}) if spec.program == HANDOVER else thread


async def hand_over_thread(scope: Scope, thread_id: str, given: HandoverRequest) -> StoredRun:
    async def prepare() -> Submission:
        thread = await THREADS.get(scope, thread_id)
        spec = handover_spec(await AGENTS.get(scope, thread.mode_id), given)
        return Submission(spec, marked(thread, spec), needs_model=False)

    return await start_run(scope, prepare)


async def run_handover(context: RunContext) -> Outcome:
    """Tries the desk's channels in order, and goes on to the next only when one has surely failed."""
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
    run.action_results = []
    for index, channel in enumerate(each for each in desk.channels if each.delivers):
        send = _by_email if channel.type == "email" else _by_webhook
        effect = await turn.effect(f"handover/{index:02d}", partial(send, turn, desk, channel, notice))
        run.action_results.append(ActionResult(type=channel.type, ok=effect.outcome == "done", error=effect.error))
        if effect.outcome != "failed":
            break
    run.handover = Handover(help_desk_id=desk.id, delivery="sent" if effect.outcome == "done" else effect.outcome)
    await turn.say("handover/told", TOLD[run.handover.delivery].format(desk=desk.title))
    return Finished(turn.content)


async def alert_if_undelivered(batch: Batch, scope: Scope, run: StoredRun) -> None:
    if run.handover and run.handover.delivery != "sent" and run.action_results:
        desk_id, cause = run.handover.help_desk_id, run.action_results[-1].error
        message = f"A hand-over to the help desk {desk_id!r} was not confirmed. {cause}"
        alert_id = f"handover:{run.agent_id}:{desk_id}"
        alert = Alert(id=alert_id, type="handover_failed", message=message, agent_id=run.agent_id, run_id=run.run_id)
        await stage_alert(batch, scope, alert)


async def _by_email(turn: Turn, desk: HelpDesk, channel: Channel, notice: Notice) -> Effect:
    await send_mail(
        turn.context.scope.platform,
        to=[channel.address or ""],
        subject=" ".join(f"{turn.agent.name}: a visitor asks for {desk.title}".split()),
        body=f"Contact: {notice.contact}\nThread: {notice.thread_id}\n\n{notice.transcript}\n",
        reply_to=_reply_address(notice.contact),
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
    headers = (await read_secrets(scope, turn.agent.id)).headers.get(webhook_slot(desk.id, url), {})
    try:
        async with (
            asyncio.timeout(EXCHANGE_SECONDS),
            egress(scope.platform, chosen_by="operator") as client,
            client.stream("POST", url, json=notice.to_json(), headers=httpx2.Headers(headers, "utf-8")) as response,
        ):
            if not response.is_success:
                raise ToolError(f"The webhook answered {response.status_code}.")
    except (httpx2.HTTPError, TimeoutError) as error:
        raise unanswered("The webhook", error, writes=True) from None
    return Effect()
