"""The `gmail` tool."""

from __future__ import annotations

import asyncio
import base64
import html
from typing import Literal

from pydantic import Field, JsonValue

from chalicelib.knowledge.extraction.files import NO_TEXT, extract
from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.tools.connectors.google import ACCOUNT, ID_PATTERN, Google, required
from chalicelib.tools.letters import MAX_RECIPIENTS, compose, one_line
from chalicelib.tools.tool import Tool, ToolAction, ToolContext, ToolError, schema_of, typed
from chalicelib.tools.windows import WindowInput, window

MESSAGES = "/gmail/v1/users/me/messages"


class GmailInput(WindowInput):
    action: Literal["search", "read", "send"]
    query: str = Field("", max_length=1000, description="search: as in Gmail's search box, such as is:unread from:ada")
    limit: int = Field(10, ge=1, le=25, description="search: the most messages to list.")
    cursor: str | None = Field(None, description="search: the nextCursor of the page before.")
    id: str | None = Field(None, pattern=ID_PATTERN, description="read: the message. send: the one that it answers.")
    to: list[str] | None = Field(None, max_length=MAX_RECIPIENTS, description="send: one address in each item.")
    subject: str | None = Field(None, max_length=900)
    body: str | None = Field(None, description="send: plain text.")
    account: str | None = Field(None, description=ACCOUNT)


class _Header(CamelModel):
    name: str
    value: str = ""


class _Body(CamelModel):
    data: bytes = b""


class _Part(CamelModel):
    mime_type: str = ""
    filename: str = ""
    headers: list[_Header] = Field(default_factory=list)
    body: _Body = Field(default_factory=_Body)
    parts: list[_Part] = Field(default_factory=list)

    def header(self, name: str) -> str:
        return next((header.value for header in self.headers if header.name.lower() == name), "")

    def flattened(self) -> list[_Part]:
        return [self, *(inner for part in self.parts for inner in part.flattened())]


class _Message(CamelModel):
    id: str
    thread_id: str = ""
    snippet: str = ""
    label_ids: list[str] = Field(default_factory=list)
    payload: _Part = Field(default_factory=_Part)

    def summary(self) -> JsonObject:
        headers: JsonObject = {name: self.payload.header(name) for name in ("from", "to", "subject", "date")}
        return {"id": self.id, **headers, "unread": "UNREAD" in self.label_ids}


class _Listing(CamelModel):
    messages: list[_Message] = Field(default_factory=list)
    next_page_token: str | None = None


async def _outline(google: Google, message_id: str) -> _Message:
    return await google.call(_Message, "GET", f"{MESSAGES}/{message_id}", params={"format": "metadata"})


async def _search(google: Google, given: GmailInput) -> JsonObject:
    params = {"q": given.query, "maxResults": given.limit} | ({"pageToken": given.cursor} if given.cursor else {})
    listing = await google.call(_Listing, "GET", MESSAGES, params=params)
    room = asyncio.Semaphore(5)  # Gmail limits one user's concurrent requests

    async def summary(message_id: str) -> JsonValue:
        async with room:
            message = await _outline(google, message_id)
        return message.summary() | {"snippet": html.unescape(message.snippet)}

    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(summary(listed.id)) for listed in listing.messages]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    found: JsonObject = {"messages": [task.result() for task in tasks]}
    return found | ({"nextCursor": listing.next_page_token} if listing.next_page_token else {})


async def _read(context: ToolContext, google: Google, given: GmailInput) -> JsonObject:
    message = await google.call(_Message, "GET", f"{MESSAGES}/{required(given.id, 'id')}", params={"format": "full"})
    parts, text = message.payload.flattened(), ""
    bodies = [part for kind in ("text/plain", "text/html") for part in parts if part.mime_type == kind]
    if body := next((part for part in bodies if part.body.data.strip() and not part.filename), None):
        extraction = await extract(context.models, body.body.data, body.mime_type, "")
        if extraction.error not in (None, NO_TEXT):  # a message may be only its subject and attachments
            raise ToolError(f"The message cannot be read: {extraction.error}")
        text = extraction.text
    attachments: list[JsonValue] = [part.filename for part in parts if part.filename]
    return {
        **message.summary(),
        "attachments": attachments,
        **window(text, given.offset, given.length, context.anonymize),
    }


async def _send(google: Google, given: GmailInput) -> JsonObject:
    to, subject, body = required(given.to, "to"), required(given.subject, "subject"), required(given.body, "body")
    letter = await asyncio.to_thread(compose, sender=None, to=to, subject=subject, body=body)
    thread = {}
    if given.id:
        original = await _outline(google, given.id)
        thread = {"threadId": original.thread_id}
        if answered := one_line(original.payload.header("message-id")):
            letter["In-Reply-To"] = letter["References"] = answered
    raw = base64.urlsafe_b64encode(letter.as_bytes()).decode()
    sent = await google.call(_Message, "POST", f"{MESSAGES}/send", json={"raw": raw, **thread})
    return {"sent": True, "id": sent.id}


async def _run(context: ToolContext, given: GmailInput) -> JsonValue:
    google = await Google.of(context.scope, given.account)
    match given.action:
        case "search":
            return await _search(google, given)
        case "read":
            return await _read(context, google, given)
        case "send":
            return await _send(google, given)


GMAIL = Tool(
    name="gmail",
    display_name="Gmail",
    description="Searches, reads and sends email in the user's connected Google account.",
    category="communication",
    input_schema=schema_of(GmailInput),
    run=typed(GmailInput, _run),
    actions=(
        ToolAction(id="search", display_name="Search", description="List the messages that match a query."),
        ToolAction(id="read", display_name="Read", description="Read one message."),
        ToolAction(id="send", display_name="Send", description="Send a message, or answer one."),
    ),
    risk_tier="high",
    risk_explanation="It reads the account's email, and sends email in its name. A sent email cannot be taken back.",
    requires_approval=lambda arguments: arguments.get("action") not in ("search", "read"),
)
