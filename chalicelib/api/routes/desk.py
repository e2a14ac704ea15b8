"""What a person at a support desk can call. `GET /threads?handling=` is their queue."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.assistant import desk
from chalicelib.assistant.drafts import Draft, draft_reply
from chalicelib.resources.threads import Thread
from chalicelib.runs.engine.messages import ThreadMessage

routes = Routes(__name__)


@routes.post("/v1/threads/{id}/messages", needs="support", envelope="message", status=201)
async def write_message(call: Call, id: str, body: desk.StaffMessage) -> ThreadMessage:
    """Write to the visitor, which takes the conversation over, or leave an internal note."""
    return (await desk.write_message(call.scope, id, body)).shown()


@routes.post("/v1/threads/{id}/take-over", needs="support", envelope="thread")
async def take_over(call: Call, id: str, body: desk.Signed) -> Thread:
    """Take a conversation from the assistant, the queue or a colleague. No model answers until it is released."""
    return await desk.take_over(call.scope, id, body, call.if_match)


@routes.post("/v1/threads/{id}/release", needs="support", envelope="thread")
async def release(call: Call, id: str) -> Thread:
    """Give a conversation back to the assistant."""
    return await desk.release(call.scope, id, call.if_match)


@routes.post("/v1/threads/{id}/draft", needs="support", envelope="draft", streams=True)
async def draft(call: Call, id: str) -> Draft:
    """Draft a reply from the assistant's knowledge bases. Nothing is sent to the visitor."""
    return await draft_reply(call.runtime, call.scope, id)
