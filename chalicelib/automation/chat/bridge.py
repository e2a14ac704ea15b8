"""The `http` adapter: signed JSON in both directions, for a bridge to any chat service."""

from collections.abc import Sequence

from pydantic import Field, JsonValue

from chalicelib.automation.chat.service import Answer, ChatMessage, Origin, Service
from chalicelib.automation.inbound import Inbound, sign
from chalicelib.platform.ports import Platform
from chalicelib.resources.adapters import AdapterFields
from chalicelib.resources.base import CamelModel, JsonObject, new_id, parse_input
from chalicelib.runs.engine.records import Status, StoredRun
from chalicelib.runs.outbox import Post, seal_headers


class Incoming(CamelModel):
    text: str = Field(pattern=r"\S")
    id: str | None = Field(None, min_length=1, max_length=500)
    conversation_id: str | None = Field(None, min_length=1, max_length=500)
    channel: str = Field("", max_length=500)
    user: str = Field("", max_length=500)


class Outgoing(CamelModel):
    text: str
    in_reply_to: str
    conversation_id: str
    channel: str | None
    status: Status
    run_id: str
    thread_id: str


def _read(adapter: AdapterFields, request: Inbound) -> ChatMessage:
    request.require_signature(str(adapter.signing_secret))
    said = parse_input(Incoming, request.unpacked())
    message_id = said.id or request.headers.get("idempotency-key") or new_id("msg")
    origin = Origin(message_id=message_id, conversation_id=said.conversation_id or message_id, channel_id=said.channel)
    return ChatMessage(origin=origin, text=said.text, user=said.user, channel_name=said.channel)


def _acknowledge(runs: Sequence[StoredRun]) -> tuple[int, JsonObject]:
    started: list[JsonValue] = [{"triggerId": r.trigger_id, "threadId": r.thread_id, "runId": r.run_id} for r in runs]
    return 202 if runs else 200, {"runs": started}


def _posts(platform: Platform, adapter: AdapterFields, answer: Answer) -> list[Post]:
    if not adapter.reply_url:
        return []
    origin, run = answer.origin, answer.run
    body = Outgoing(
        text=answer.text,
        in_reply_to=origin.message_id,
        conversation_id=origin.conversation_id,
        channel=origin.channel_id or None,
        status=run.status,
        run_id=run.run_id,
        thread_id=run.thread_id,
    ).encode()
    headers = seal_headers(platform, {"X-Webhook-Signature": sign(str(adapter.signing_secret), body)})
    return [Post(id=answer.post_id(0), url=adapter.reply_url, body=body.decode(), sealed_headers=headers)]


BRIDGE = Service(needs=("signing_secret",), read=_read, acknowledge=_acknowledge, posts=_posts)
