"""Agents for clients that speak AG-UI, the AI SDK's protocol or A2A."""

from chalice.app import Response

from chalicelib.api.call import Call
from chalicelib.api.protocols import ai_sdk
from chalicelib.api.routing import EVENT_STREAM, Routes
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.base import JsonObject

routes = Routes(__name__)


@routes.post(
    "/v1/ag-ui/{id}",
    needs="threads:write",
    audited=False,
    reads=JsonObject,
    replies={200: (EVENT_STREAM,)},
    streams=True,
)
async def run_by_ag_ui(call: Call, id: str) -> Response:
    """Run an agent on AG-UI's `RunAgentInput`."""
    from chalicelib.api.protocols import ag_ui

    return await ag_ui.run_agent(call, id)


@routes.post("/v1/ai-sdk/{id}", needs="threads:write", audited=False, replies={200: (EVENT_STREAM,)}, streams=True)
async def chat_by_ai_sdk(call: Call, id: str, body: ai_sdk.UiChatRequest) -> Response:
    """Run an agent for the AI SDK's `useChat`."""
    return await ai_sdk.chat(call, id, body)


@routes.get(
    "/v1/ai-sdk/{id}/{chat_id}/stream", needs="threads:read", replies={200: (EVENT_STREAM,), 204: ()}, streams=True
)
async def resume_by_ai_sdk(call: Call, id: str, chat_id: str) -> Response:
    """The chat's latest answer from its start, unless a stream has already carried all of it."""
    return await ai_sdk.resume(call.scope, chat_id) or Response(b"", status_code=204)


@routes.post(
    "/v1/a2a/{id}",
    needs="threads:write",
    audited=False,
    reads=JsonObject,
    replies={200: (JsonObject, EVENT_STREAM)},
    streams=True,
)
async def serve_a2a(call: Call, id: str) -> Response:
    """An agent's A2A 1.0 endpoint, over JSON-RPC. Errors in a call are JSON-RPC's."""
    from chalicelib.api.protocols.a2a import rpc

    call.principal.require_agent(id)
    return await rpc.serve(call, id)


@routes.get("/v1/a2a/{id}/.well-known/agent-card.json", needs="threads:read")
async def get_agent_card(call: Call, id: str) -> JsonObject:
    """An agent's A2A card."""
    from chalicelib.api.protocols.a2a.shapes import agent_card

    call.principal.require_agent(id)
    return agent_card(await AGENTS.get(call.scope, id), f"{call.base_url}/v1/a2a/{id}")
