"""Agents as models, for any OpenAI client."""

from chalice.app import Response

from chalicelib.api.call import Call
from chalicelib.api.openai.replies import chunked_reply, whole_reply
from chalicelib.api.openai.requests import output_schema, start_chat
from chalicelib.api.openai.shapes import AgentAsModel, ChatCompletion, ChatRequest, ModelList, OpenAiError
from chalicelib.api.routing import EVENT_STREAM, Routes
from chalicelib.resources.agents import AGENTS, Agent

routes = Routes(__name__)


def _as_model(agent: Agent) -> AgentAsModel:
    return AgentAsModel(id=agent.id, created=int(agent.created_at.timestamp()))


@routes.get("/v1/openai/models", needs="config:read", error_shape=OpenAiError)
async def list_models(call: Call) -> ModelList:
    """List agents as models."""
    return ModelList(data=[_as_model(agent) for agent in await AGENTS.all(call.scope)])


@routes.get("/v1/openai/models/{id}", needs="config:read", error_shape=OpenAiError)
async def get_model(call: Call, id: str) -> AgentAsModel:
    """One agent as a model."""
    return _as_model(await AGENTS.get(call.scope, id))


@routes.post(
    "/v1/openai/chat/completions",
    needs="threads:write",
    replies={200: (ChatCompletion, EVENT_STREAM)},
    streams=True,
    error_shape=OpenAiError,
)
async def complete_chat(call: Call, body: ChatRequest) -> Response:
    """Run the agent that `model` names on these messages."""
    run = await start_chat(call, body)
    # OpenAI's clients repeat a request after a 500, which would run the agent's tools again.
    call.reply_headers["x-should-retry"] = "false"
    if not body.stream:
        return await whole_reply(call, run.run_id)
    structured = output_schema(body) or (await AGENTS.get(call.scope, body.model)).default_settings.output_schema
    counted = bool(body.stream_options and body.stream_options.include_usage)
    return chunked_reply(call, run, live=not structured, counted=counted)
