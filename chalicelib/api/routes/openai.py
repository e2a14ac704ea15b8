"""Agents as models, for any OpenAI client."""

from chalice.app import Response

from chalicelib.api.call import Call
from chalicelib.api.openai.replies import chunked_reply, whole_reply
from chalicelib.api.openai.requests import output_schema, start_chat
from chalicelib.api.openai.retries import Attempts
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
    audited=False,
    error_shape=OpenAiError,
)
async def complete_chat(call: Call, body: ChatRequest) -> Response:
    """Run the agent that `model` names on these messages."""
    # Nothing may fail between the run's start and its reply, or the client would retry.
    live = not (body.stream and (output_schema(body) or await _has_schema(call, body.model)))
    attempts = Attempts.of(call)
    run = await start_chat(call, body, attempts)
    call.reply_headers["x-should-retry"] = "false"
    if not body.stream:
        return await whole_reply(call, run.run_id, attempts)
    counted = bool(body.stream_options and body.stream_options.include_usage)
    return chunked_reply(call, run, attempts, live=live, counted=counted)


async def _has_schema(call: Call, agent_id: str) -> bool:
    return bool((await AGENTS.get(call.scope, agent_id)).default_settings.output_schema)
