"""Slack's events, which come over HTTP or a socket, and the answers to them."""

import json

from pydantic import BaseModel, ValidationError

from chalicelib.automation.chat.service import Answer, ChatMessage, Origin, Service, SocketTransport
from chalicelib.automation.inbound import Inbound, same_hex, sign, wrong_signature
from chalicelib.platform.egress import cause_of, egress
from chalicelib.platform.errors import Forbidden, Unavailable
from chalicelib.platform.ports import Platform
from chalicelib.resources.adapters import AdapterFields
from chalicelib.resources.base import JsonObject, parse_input
from chalicelib.runs.outbox import Post, seal_headers

API = "https://slack.com/api"
MESSAGE_LENGTH = 4000
FENCES_LENGTH = 7
"""The room for opening and closing a block of code that runs through several messages."""
SAID_BY_A_PERSON = (None, "file_share", "thread_broadcast", "me_message")
PASSING_ERRORS = ("ratelimited", "internal_error", "service_unavailable", "request_timeout")


class Authorization(BaseModel):
    user_id: str | None = None
    is_bot: bool = False


class Envelope(BaseModel):
    type: str
    challenge: str | None = None
    event: JsonObject = {}
    authorizations: list[Authorization] = []


class SlackMessage(BaseModel):
    channel: str
    ts: str
    text: str = ""
    user: str = ""
    thread_ts: str | None = None
    channel_type: str | None = None


class Channel(BaseModel):
    name: str = ""


class ChannelInfo(BaseModel):
    ok: bool
    error: str = ""
    channel: Channel = Channel()


def _read(adapter: AdapterFields, request: Inbound) -> ChatMessage | JsonObject:
    signed = b"v0:%s:%s" % (request.fresh_timestamp("X-Slack-Request-Timestamp"), request.body)
    if not same_hex(request.headers.get("x-slack-signature", ""), f"v0={sign(str(adapter.signing_secret), signed)}"):
        raise wrong_signature("X-Slack-Signature does not fit this adapter's signingSecret.")
    envelope = parse_input(Envelope, request.unpacked())
    if envelope.type == "url_verification":
        return {"challenge": envelope.challenge}
    return said_in(envelope) or {}


def said_in(envelope: Envelope) -> ChatMessage | None:
    """What a person said, if that is what the event is."""
    event, itself = envelope.event, [each.user_id for each in envelope.authorizations if each.is_bot]
    by_bot = event.get("bot_id") or event.get("user") in itself
    if by_bot or event.get("type") not in ("message", "app_mention") or event.get("subtype") not in SAID_BY_A_PERSON:
        return None
    said = parse_input(SlackMessage, json.dumps(event))
    text = said.text
    for user_id in itself:
        text = text.removeprefix(f"<@{user_id}>")
    if not text.strip():
        return None
    direct = said.channel_type == "im"
    thread = said.thread_ts or (None if direct else said.ts)
    origin = Origin(
        # Not the event_id: a mention comes as two events, `message` and `app_mention`, with an id each.
        message_id=f"{said.channel}:{said.ts}",
        conversation_id=f"{said.channel}:{thread}" if thread else said.channel,
        channel_id=said.channel,
        reply_to=thread,
    )
    text = text.strip().replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return ChatMessage(origin=origin, text=text, user=said.user, channel_name="" if direct else None)


def method_url(adapter: AdapterFields, method: str) -> str:
    return f"{(adapter.api_url or API).rstrip('/')}/{method}"


def _credential(adapter: AdapterFields) -> dict[str, str]:
    return {"Authorization": f"Bearer {adapter.bot_token}"}


def _posts(platform: Platform, adapter: AdapterFields, answer: Answer) -> list[Post]:
    from chalicelib.automation.chat.mrkdwn import UNBREAKABLE, to_mrkdwn, with_whole_fences

    origin, parts = (
        answer.origin,
        with_whole_fences(answer.parts(MESSAGE_LENGTH - FENCES_LENGTH, to_mrkdwn, UNBREAKABLE)),
    )
    place = {"channel": origin.channel_id} | ({"thread_ts": origin.reply_to} if origin.reply_to else {})
    return [
        Post(
            id=answer.post_id(number),
            url=method_url(adapter, "chat.postMessage"),
            body=json.dumps(place | {"text": part}),
            content_type="application/json; charset=utf-8",
            sealed_headers=seal_headers(platform, _credential(adapter)),
            expects_ok=True,
        )
        for number, part in enumerate(parts)
    ]


async def _channel_name(platform: Platform, adapter: AdapterFields, channel_id: str) -> str:
    """Raises `Unavailable` if a later try may work."""
    import httpx2

    try:
        async with egress(platform, chosen_by="operator", max_bytes=2**20, timeout=4) as client:
            url = method_url(adapter, "conversations.info")
            reply = await client.get(url, params={"channel": channel_id}, headers=_credential(adapter))
        info = ChannelInfo.model_validate_json(reply.content)
    except httpx2.HTTPError as error:
        raise Unavailable(cause_of(error)) from None
    except ValidationError:
        raise Unavailable(f"it answered {reply.status_code}, with no channel") from None
    if not info.ok:
        raise (Unavailable if info.error in PASSING_ERRORS else Forbidden)(f"it answered {info.error[:100]!r}")
    return info.channel.name


SLACK = Service(
    needs=("signing_secret", "bot_token"),
    read=_read,
    acknowledge=lambda runs: (200, {}),
    posts=_posts,
    channel_name=_channel_name,
    socket=SocketTransport(needs=("app_token", "bot_token"), library="slack_sdk"),
)
