"""What an assistant's owner can call, besides the agent routes."""

from chalice.app import Response

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.api.run_replies import Answer, NoAnswer, sync_reply
from chalicelib.assistant.cases import Cases, read_casebook, save_cases
from chalicelib.assistant.drift import Replay, replay
from chalicelib.assistant.handover import HandoverRequest, hand_over_thread
from chalicelib.assistant.report import Report, build_report
from chalicelib.assistant.saving import change_agent
from chalicelib.assistant.visitors import erase_visitor
from chalicelib.platform.errors import Invalid
from chalicelib.resources.agents import AGENTS, Agent, AgentFields
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.base import parse_input
from chalicelib.resources.principal import SYSTEM
from chalicelib.resources.spending import Period
from chalicelib.tools.catalogs.importing import CatalogImport, Imported, import_catalog, merged_into

routes = Routes(__name__)


async def _assistant(call: Call, agent_id: str) -> tuple[Agent, Assistant]:
    agent = await AGENTS.get(call.scope, agent_id)
    if agent.assistant is None:
        raise Invalid(f"The agent {agent_id!r} has no `assistant` block.", code="not_an_assistant")
    return agent, agent.assistant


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
    period = Period(since=max(query.since or agent.created_at, agent.created_at), until=query.until)
    return await build_report(call.scope, id, assistant, period)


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
