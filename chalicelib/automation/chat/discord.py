"""Discord's interactions, which are commands, and the answers to them and to the Gateway's messages."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from pydantic import BaseModel, JsonValue

from chalicelib.automation.chat.service import Answer, ChatMessage, Origin, Service, SocketTransport
from chalicelib.automation.inbound import Inbound, wrong_signature
from chalicelib.platform.ports import Platform
from chalicelib.resources.adapters import AdapterFields
from chalicelib.resources.base import JsonObject, parse_input
from chalicelib.runs.engine.records import StoredRun
from chalicelib.runs.outbox import Post, seal_headers

API = "https://discord.com/api/v10"
NO_URL = "http://localhost"
MESSAGE_LENGTH = 2000
NONCE_LENGTH = 25
PING, COMMAND, AUTOCOMPLETE = 1, 2, 4
PONG, MESSAGE, DEFERRED, CHOICES = 1, 4, 5, 8
EPHEMERAL = 64
UNANSWERED: JsonObject = {"type": MESSAGE, "data": {"content": "No agent answers this here.", "flags": EPHEMERAL}}


class Option(BaseModel):
    value: JsonValue = None
    options: list["Option"] = []

    def values(self) -> Iterator[str]:
        if self.value is not None:
            yield str(self.value)
        for option in self.options:
            yield from option.values()


class Target(BaseModel):
    content: str = ""


class Resolved(BaseModel):
    messages: dict[str, Target] = {}


class Command(Option):
    name: str = ""
    resolved: Resolved = Resolved()


class Named(BaseModel):
    id: str = ""
    name: str | None = None


class Member(BaseModel):
    user: Named = Named()


class Interaction(BaseModel):
    type: int
    id: str = ""
    application_id: str = ""
    token: str = ""
    data: Command = Command()
    channel_id: str = ""
    channel: Named = Named()
    member: Member = Member()
    user: Named = Named()


def _require_signature(adapter: AdapterFields, request: Inbound) -> None:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    signed = request.fresh_timestamp("X-Signature-Timestamp") + request.body
    try:
        signature = bytes.fromhex(request.headers.get("x-signature-ed25519", ""))
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(str(adapter.public_key))).verify(signature, signed)
    except (InvalidSignature, ValueError):
        raise wrong_signature("X-Signature-Ed25519 does not fit this adapter's publicKey.") from None


def _read(adapter: AdapterFields, request: Inbound) -> ChatMessage | JsonObject:
    _require_signature(adapter, request)
    interaction = parse_input(Interaction, request.unpacked())
    if interaction.type == PING:
        return {"type": PONG}
    if interaction.type == AUTOCOMPLETE:
        return {"type": CHOICES, "data": {"choices": []}}
    if interaction.type != COMMAND:
        return UNANSWERED
    command, channel_id = interaction.data, interaction.channel.id or interaction.channel_id
    words = [*command.values(), *(message.content for message in command.resolved.messages.values())]
    webhook = f"{quote(interaction.application_id, safe='')}/{quote(interaction.token, safe='')}"
    return ChatMessage(
        origin=Origin(message_id=interaction.id, conversation_id=channel_id, channel_id=channel_id, reply_to=webhook),
        text=" ".join(words).strip() or f"/{command.name}",
        user=interaction.member.user.id or interaction.user.id,
        channel_name=interaction.channel.name or "",
    )


def _acknowledge(runs: Sequence[StoredRun]) -> tuple[int, JsonObject]:
    return 200, {"type": DEFERRED} if runs else UNANSWERED


def api_of(adapter: AdapterFields) -> str:
    return (adapter.api_url or API).rstrip("/")


def _posts(platform: Platform, adapter: AdapterFields, answer: Answer) -> list[Post]:
    # Discord may block a request whose User-Agent is not `DiscordBot (url, version)`.
    headers = {"User-Agent": f"DiscordBot ({platform.settings.public_url or NO_URL}, 1) Skerry"}
    origin = answer.origin
    if origin.reply_to:
        url = f"{api_of(adapter)}/webhooks/{origin.reply_to}"
    else:
        url = f"{api_of(adapter)}/channels/{quote(origin.conversation_id, safe='')}/messages"
        headers["Authorization"] = f"Bot {adapter.bot_token}"
    sealed, posts = seal_headers(platform, headers), []
    for number, part in enumerate(answer.parts(MESSAGE_LENGTH)):
        body: JsonObject = {"content": part, "allowed_mentions": {"parse": []}}
        if not origin.reply_to:
            body |= _as_channel_message(answer, number)
        posts.append(Post(id=answer.post_id(number), url=url, body=json.dumps(body), sealed_headers=sealed))
    if origin.reply_to and answer.first:  # it replaces the command's "thinking" notice
        posts[0].method, posts[0].url = "PATCH", f"{url}/messages/@original"
    return posts


def _as_channel_message(answer: Answer, part: int) -> JsonObject:
    """The nonce lets Discord drop a post that is tried again. The first part is a reply, which pings nobody."""
    nonce = hashlib.sha256(answer.post_id(part).encode()).hexdigest()[:NONCE_LENGTH]
    reply: JsonObject = {"message_reference": {"message_id": answer.origin.message_id, "fail_if_not_exists": False}}
    return {"nonce": nonce, "enforce_nonce": True, **({} if part else reply)}


DISCORD = Service(
    needs=("public_key",),
    read=_read,
    acknowledge=_acknowledge,
    posts=_posts,
    socket=SocketTransport(needs=("bot_token",), library="discord"),
)
