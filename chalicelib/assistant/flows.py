"""The assistant program: choose what answers the message, then carry out its actions in order."""

from collections.abc import Sequence

from chalicelib.assistant import sentences
from chalicelib.assistant.checks import endpoint_of
from chalicelib.assistant.embeddings import ExampleRouter
from chalicelib.assistant.generative import generate
from chalicelib.assistant.placeholders import Values
from chalicelib.assistant.routing import RouteStep, choose, look_ahead
from chalicelib.assistant.shadow import Shadow
from chalicelib.assistant.turn import Effect, Turn
from chalicelib.resources.actions import (
    Action,
    BasicReply,
    Escalate,
    Fallible,
    Query,
    RequestApi,
    SayMessage,
    SearchKnowledge,
    SendEmail,
    ShowButton,
)
from chalicelib.resources.assistant_results import ActionResult, Button, Escalation, OfferedChannel, Source
from chalicelib.resources.languages import AnyText, in_language
from chalicelib.runs.agent.stand_ins import result_in
from chalicelib.runs.engine.context import Failed, Finished, Outcome, RunContext, Waiting
from chalicelib.tools.catalogs.paths import NotInCatalog, match
from chalicelib.tools.catalogs.requests import READS, ApiRequest, CatalogClient
from chalicelib.tools.long_results import as_text
from chalicelib.tools.mail import send_mail
from chalicelib.tools.tool import ToolError


async def run_assistant(by_examples: ExampleRouter, context: RunContext) -> Outcome:
    if context.spec.output_schema is not None:
        return Failed("invalid_request", "An assistant answers in text, so its run takes no outputSchema.")
    turn = Turn.of(context)
    context.run.sources = context.run.sources or []
    ahead = await look_ahead(turn)
    async with Shadow(turn, wanted=bool(ahead.shadow)) as shadow:
        route = await choose(turn, ahead.preflight, by_examples)
        outcome = await _answer(turn, route)
        if not isinstance(outcome, Waiting):
            await shadow.settle(route.choice)
    return outcome


async def _answer(turn: Turn, route: RouteStep) -> Outcome:
    choice, run = route.choice, turn.context.run
    if faq := turn.assistant.faq(choice.faq):
        turn.cite(Source(name=turn.words(faq.question), type="faq", id=faq.id))
        await turn.say("faq", turn.words(faq.answer))
        return Finished(turn.content)
    if choice.human:
        return await _perform(turn, [Escalate(type="escalate", help_desk_id=choice.help_desk)])
    flow = turn.assistant.flow(choice.flow)
    outcome = await _perform(turn, flow.actions if flow else turn.assistant.default_actions)
    if route.suggestions and isinstance(outcome, Finished) and not run.sources:
        run.buttons = [*(Button(label=text, reply=text) for text in route.suggestions), *(run.buttons or [])]
    return outcome


async def _perform(turn: Turn, actions: Sequence[Action]) -> Outcome:
    """A failure ends the flow: a later message might claim what did not happen."""
    run, replies = turn.context.run, dict[str, Effect]()
    run.action_results, run.buttons = [], None
    for index, action in enumerate(actions):
        step = f"action/{index:02d}"
        known = {"message.text": turn.message, "visitor.id": turn.context.principal.visitor_id or ""}
        if b"transcript" in action.encode():
            known["transcript"] = await turn.transcript()
        try:
            result = await _act(turn, step, action, Values(known, replies))
        except ToolError as error:
            result = Effect(outcome="failed", error=str(error))
        if isinstance(result, Waiting):
            return result
        if isinstance(result, Failed):
            run.action_results.append(ActionResult(type=action.type, ok=False, error=result.message))
            return Failed(result.code, result.message, turn.content or None)
        run.action_results.append(ActionResult(type=action.type, ok=result.outcome == "done", error=result.error))
        if result.outcome != "done":
            own_words = action.failure_text if isinstance(action, Fallible) else None
            apology = sentences.ACTION_UNKNOWN if result.outcome == "unknown" else own_words or sentences.ACTION_FAILED
            await turn.say("apology", turn.words(apology))
            break
    run.parts = turn.mixed_parts
    return Finished(turn.content)


async def _act(turn: Turn, step: str, action: Action, values: Values) -> Effect | Failed | Waiting:
    run = turn.context.run

    def filled(text: AnyText) -> str:
        return values.text(turn.words(text))

    match action:
        case SayMessage():
            await turn.say(step, filled(action.text))
        case ShowButton():
            url, reply = (values.url(action.url), None) if action.url else (None, filled(action.reply or action.label))
            run.buttons = [*(run.buttons or []), Button(label=filled(action.label), url=url, reply=reply)]
        case Escalate():
            run.escalation = _menu(turn, action.help_desk_id)
            if action.text or not turn.parts:
                await turn.say(step, filled(action.text or sentences.ESCALATION))
        case RequestApi():
            effect = await turn.effect(step, lambda: _request(turn, action, values), repeatable=action.method in READS)
            values.replies[action.id or step] = effect
            return effect
        case SendEmail():
            return await turn.effect(step, lambda: _email(turn, action, values))
        case BasicReply() | SearchKnowledge():
            stopped = await generate(turn, step, action, values.text(action.prompt or ""))
            if run.unanswered and turn.assistant.help_desks:
                run.escalation = run.escalation or _menu(turn, None)
            return stopped or Effect()
    return Effect()


def _menu(turn: Turn, desk_id: str | None) -> Escalation:
    desks = [desk for desk in turn.assistant.help_desks if desk_id in (None, desk.id)]
    channels = [
        OfferedChannel(
            help_desk_id=desk.id,
            help_desk_name=desk.title_in(turn.languages),
            type=channel.type,
            label=in_language(channel.label, turn.languages),
            address=channel.address,
            url=channel.url if channel.type == "link" else None,
        )
        for desk in desks
        for channel in desk.channels
    ]
    return Escalation(help_desk_id=desks[0].id if len(desks) == 1 else None, channels=channels)


async def _request(turn: Turn, action: RequestApi, values: Values) -> Effect:
    catalog = next(each for each in turn.agent.api_catalogs if each.id == action.catalog_id)
    path = values.url(action.path)
    if match(catalog, action.method, path).endpoint is not endpoint_of(action, catalog).endpoint:
        raise NotInCatalog(f"Its placeholders turned {action.path} into another endpoint, so nothing was sent.")

    def filled(value: str | float) -> str | float:
        return values.text(value) if isinstance(value, str) else value

    query: Query = {
        name: [filled(one) for one in value] if isinstance(value, list) else filled(value)
        for name, value in (action.query or {}).items()
    }
    headers = {name: values.header(value) for name, value in (action.headers or {}).items()}
    if trial := turn.context.spec.trial:
        name = action.id if action.id and action.id in trial.tool_results else action.type
        return Effect(status=200, body=as_text(result_in(trial, name)))
    client = CatalogClient(turn.context.scope, turn.agent.id, catalog, secrets=turn.context.secrets)
    reply = await client.send(ApiRequest(action.method, path, query, headers, values.json(action.body)))
    if reply.status >= 300:
        return Effect(outcome="failed", error=f"The API {catalog.id!r} answered {reply.status}: {reply.text[:300]}")
    return Effect(status=reply.status, body=reply.text)


async def _email(turn: Turn, action: SendEmail, values: Values) -> Effect:
    if turn.context.spec.trial:
        return Effect()
    to = [address.strip() for address in action.to.split(",")]
    await send_mail(
        turn.context.scope.platform, to=to, subject=values.line(action.subject)[:500], body=values.text(action.body)
    )
    return Effect()
