"""Agents for front ends that speak AG-UI or the AI SDK's protocol."""

from chalice.app import Response

from chalicelib.api.call import Call
from chalicelib.api.protocols import ai_sdk
from chalicelib.api.routing import EVENT_STREAM, Routes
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
