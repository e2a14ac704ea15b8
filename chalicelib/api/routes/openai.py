"""Agents as models, for any OpenAI client."""

from chalice.app import Response

from chalicelib.api.call import Call
from chalicelib.api.openai.response_shapes import OpenAiResponse, ResponseQuery, ResponseRequest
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
    from chalicelib.api.openai import chat

    return await chat.complete(call, body)


@routes.post(
    "/v1/openai/responses",
    needs="threads:write",
    replies={200: (OpenAiResponse, EVENT_STREAM)},
    streams=True,
    audited=False,
    error_shape=OpenAiError,
)
async def create_response(call: Call, body: ResponseRequest) -> Response:
    """Run the agent that `model` names on this input, or go on with a run that waits for it."""
    from chalicelib.api.openai import responses

    return await responses.create(call, body)


@routes.get(
    "/v1/openai/responses/{id}",
    needs="threads:read",
    replies={200: (OpenAiResponse, EVENT_STREAM)},
    streams=True,
    error_shape=OpenAiError,
)
async def get_response(call: Call, id: str, query: ResponseQuery) -> Response:
    """A response as it stands, or its events."""
    from chalicelib.api.openai import responses

    return await responses.retrieve(call.scope, id, query)


@routes.post(
    "/v1/openai/responses/{id}/cancel",
    needs="threads:write",
    replies={200: (OpenAiResponse,)},
    streams=True,
    error_shape=OpenAiError,
)
async def cancel_response(call: Call, id: str) -> Response:
    """Cancel the run behind a response."""
    from chalicelib.api.openai import responses

    return await responses.cancel(call, id)
