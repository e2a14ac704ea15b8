"""Webhook and chat deliveries: signed by their senders, with no token and no rate limit."""

import time
from collections.abc import Callable

from chalice.app import Response
from pydantic import ConfigDict

from chalicelib.api.access import Access
from chalicelib.api.call import Call
from chalicelib.api.replies import json_reply
from chalicelib.api.routing import Routes
from chalicelib.api.run_replies import Accepted, accepted_reply
from chalicelib.automation import webhooks
from chalicelib.automation.chat.receiving import receive
from chalicelib.automation.inbound import BODY_BYTES, Inbound
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import Key
from chalicelib.resources.adapters import adapter_key
from chalicelib.resources.base import CamelModel
from chalicelib.resources.principal import SENDER, Permission
from chalicelib.resources.scope import Scope
from chalicelib.resources.triggers import webhook_key

routes = Routes(__name__)


class Ignored(CamelModel):
    ignored: bool = True


class Acknowledgement(CamelModel):
    """What the adapter's service expects."""

    model_config = ConfigDict(extra="allow")


def _addressed_to(noun: str, owner_key: Callable[[str], Key]) -> Access:
    """Acts for the profile that made what the path names. The signature is of the body, so the handler checks it."""

    async def admit(call: Call, needs: Permission) -> Scope:
        given = call.params["id"][:200]
        if (owner := await call.platform.table.get(owner_key(given))) is None:
            raise NotFound(f"There is no {noun} with the id {given!r}.")
        return Scope.of_subject(call.platform, owner.value.decode())[0].acting_as(SENDER)

    return Access(admit, body_bytes=BODY_BYTES)


def _inbound(call: Call) -> Inbound:
    """The time is the gateway's, which an event written by hand may leave out."""
    milliseconds = call.request.context.get("requestTimeEpoch") or time.time() * 1000
    return Inbound(call.request.headers, call.raw_body, milliseconds / 1000)


@routes.post(
    "/v1/webhooks/{id}",
    needs="deliver",
    access=_addressed_to("webhook", webhook_key),
    replies={200: (Ignored,), 202: (Accepted,)},
)
async def receive_webhook(call: Call, id: str) -> Response:
    """Fire a webhook trigger. X-Webhook-Signature is the hex HMAC-SHA256 of the raw body."""
    run = await webhooks.deliver(call.scope, id, _inbound(call))
    return accepted_reply(run) if run else json_reply(Ignored())


@routes.post(
    "/v1/messaging/{id}/events",
    needs="deliver",
    access=_addressed_to("messaging adapter", adapter_key),
    replies={200: (Acknowledgement,), 202: (Acknowledgement,)},
)
async def receive_chat_event(call: Call, id: str) -> Response:
    """Take a signed event from Slack, Discord or a bridge."""
    status, body = await receive(call.scope, id, _inbound(call))
    return json_reply(body, status)
