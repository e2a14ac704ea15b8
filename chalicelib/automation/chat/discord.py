"""Discord's interactions: slash commands, and commands on a message."""

import json
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from pydantic import BaseModel, JsonValue

from chalicelib.automation.chat.service import Answer, ChatMessage, Origin, Service
from chalicelib.automation.inbound import Inbound, wrong_signature
from chalicelib.platform.ports import Platform
from chalicelib.resources.adapters import AdapterFields
from chalicelib.resources.base import JsonObject, parse_input
from chalicelib.runs.engine.records import StoredRun
from chalicelib.runs.outbox import Post, seal_headers

API = "https://discord.com/api/v10"
NO_URL = "http://localhost"
MESSAGE_LENGTH = 2000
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


def _posts(platform: Platform, adapter: AdapterFields, answer: Answer) -> list[Post]:
    """The first part replaces the "thinking" notice, and the others follow it."""
    url = f"{(adapter.api_url or API).rstrip('/')}/webhooks/{answer.origin.reply_to}"
    # Discord may block a request whose User-Agent is not `DiscordBot (url, version)`.
    headers = seal_headers(platform, {"User-Agent": f"DiscordBot ({platform.settings.public_url or NO_URL}, 1) Skerry"})
    posts = [
        Post(
            id=answer.post_id(number),
            url=url,
            body=json.dumps({"content": part, "allowed_mentions": {"parse": []}}),
            sealed_headers=headers,
        )
        for number, part in enumerate(answer.parts(MESSAGE_LENGTH))
    ]
    if answer.first:
        posts[0].method, posts[0].url = "PATCH", f"{url}/messages/@original"
    return posts


DISCORD = Service(needs=("public_key",), read=_read, acknowledge=_acknowledge, posts=_posts)
