"""What an assistant's owner can call, besides the agent routes."""

from collections.abc import Callable

from chalice.app import Response
from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.routes.agents import SavedAgent, with_warnings
from chalicelib.api.routing import Routes
from chalicelib.api.run_replies import Answer, NoAnswer, sync_reply
from chalicelib.assistant.cases import Cases, read_casebook, save_cases
from chalicelib.assistant.drift import Replay, replay
from chalicelib.assistant.handover import HandoverRequest, hand_over_thread
from chalicelib.assistant.insights import Insights, build_insights
from chalicelib.assistant.report import Report, build_report
from chalicelib.assistant.saving import change_agent
from chalicelib.assistant.visitors import erase_visitor
from chalicelib.platform.errors import Invalid, NotFound
from chalicelib.resources.agents import AGENTS, Agent, AgentFields
from chalicelib.resources.assistants import Assistant, Faq, Phrase
from chalicelib.resources.base import CamelModel, parse_input
from chalicelib.resources.principal import SYSTEM
from chalicelib.resources.spending import Period
from chalicelib.tools.catalogs.importing import CatalogImport, Imported, import_catalog, merged_into

routes = Routes(__name__)


def _block_of(agent: Agent) -> Assistant:
    if agent.assistant is None:
        raise Invalid(f"The agent {agent.id!r} has no `assistant` block.", code="not_an_assistant")
    return agent.assistant


async def _assistant(call: Call, agent_id: str) -> tuple[Agent, Assistant]:
    agent = await AGENTS.get(call.scope, agent_id)
    return agent, _block_of(agent)


def _in_life_of(agent: Agent, period: Period) -> Period:
    """An earlier agent may have had the same id."""
    return Period(since=max(period.since or agent.created_at, agent.created_at), until=period.until)


@routes.put("/v1/agents/{id}/preflight/cases", needs="config:write")
async def put_cases(call: Call, id: str, body: Cases) -> Cases:
    """Replace the labelled messages that are replayed each night."""
    _, assistant = await _assistant(call, id)
    await save_cases(call.scope, id, assistant, body.cases)
    return body


@routes.get("/v1/agents/{id}/preflight/cases", needs="config:read")
async def get_cases(call: Call, id: str) -> Cases:
    """The labelled messages."""
    await _assistant(call, id)
    return await read_casebook(call.scope, id) or Cases(cases=[])


@routes.post("/v1/agents/{id}/preflight/replay", needs="config:write", envelope="replay", streams=True)
async def replay_cases(call: Call, id: str) -> Replay:
    """Replay the labelled messages now, and raise or clear the drift alert."""
    return await replay(call.runtime.models, call.scope, *await _assistant(call, id))


@routes.get("/v1/agents/{id}/preflight/report", needs="config:read", envelope="report", streams=True)
async def get_report(call: Call, id: str, query: Period) -> Report:
    """Pre-flight's shadow decisions against what really happened, by threshold."""
    agent, assistant = await _assistant(call, id)
    return await build_report(call.scope, id, assistant, _in_life_of(agent, query))


class Examples(CamelModel):
    examples: list[Phrase] = Field(min_length=1, max_length=200)


@routes.get("/v1/agents/{id}/insights", needs="config:read", envelope="insights")
async def get_insights(call: Call, id: str, query: Period) -> Insights:
    """How an assistant's conversations went, and its unanswered and disliked questions in groups."""
    agent, assistant = await _assistant(call, id)
    return await build_insights(
        call.scope, call.runtime.knowledge.embedder, agent, assistant, _in_life_of(agent, query)
    )


async def _teach(call: Call, agent_id: str, teach: Callable[[Assistant], None]) -> SavedAgent:
    def taught(agent: Agent) -> AgentFields:
        fields = agent.model_copy(deep=True)
        teach(_block_of(fields))
        return parse_input(AgentFields, fields.encode())

    return await with_warnings(call, await change_agent(call.scope, agent_id, taught, call.if_match), {})


@routes.post("/v1/agents/{id}/faqs", needs="config:write", status=201)
async def add_faq(call: Call, id: str, body: Faq) -> SavedAgent:
    """Add one FAQ to an assistant."""

    def add(assistant: Assistant) -> None:
        if assistant.faq(body.id):
            raise Invalid.field("id", "another FAQ has this id")
        assistant.faqs.append(body)

    return await _teach(call, id, add)


@routes.post("/v1/agents/{id}/flows/{flow_id}/examples", needs="config:write")
async def add_examples(call: Call, id: str, flow_id: str, body: Examples) -> SavedAgent:
    """Add examples to one of an assistant's flows. Those that it has already are not added again."""

    def add(assistant: Assistant) -> None:
        if (flow := assistant.flow(flow_id)) is None:
            raise NotFound(f"There is no flow with the id {flow_id[:200]!r}.")
        flow.examples += [each for each in dict.fromkeys(body.examples) if each not in flow.examples]

    return await _teach(call, id, add)


@routes.post("/v1/agents/{id}/api-catalogs/import", needs="config:write", status=201)
async def import_api_catalog(call: Call, id: str, body: CatalogImport) -> Imported:
    """Give an agent an API catalogue, made from an OpenAPI document."""
    imported = await import_catalog(body)

    def with_catalog(agent: Agent) -> AgentFields:
        fields = agent.narrow_to(AgentFields).model_copy(deep=True)
        in_settings = any(each.id == imported.catalog.id for each in fields.default_settings.api_catalogs or [])
        holder = fields.assistant if fields.assistant and not in_settings else fields.default_settings
        holder.api_catalogs = merged_into(holder.api_catalogs or [], imported.catalog)
        return parse_input(AgentFields, fields.encode())

    agent = await change_agent(call.scope, id, with_catalog, call.if_match)
    stored = next(catalog for catalog in agent.api_catalogs if catalog.id == imported.catalog.id)
    return Imported(catalog=stored, warnings=imported.warnings)


@routes.post("/v1/threads/{id}/handover", needs="support", replies={200: (Answer,), 500: (NoAnswer,)}, streams=True)
async def hand_over(call: Call, id: str, body: HandoverRequest) -> Response:
    """Send a thread and a contact to a help desk of its assistant, and wait for the outcome."""
    return await sync_reply(call.scope, (await hand_over_thread(call.scope, id, body)).run_id)


@routes.delete("/v1/visitors/{id}", needs="support")
async def delete_visitor(call: Call, id: str) -> None:
    """Erase a visitor's threads and all that belongs to them, protected or not, and revoke their tokens."""
    await erase_visitor(call.runtime, call.scope.acting_as(SYSTEM), id)  # a support key cannot see all that must go
