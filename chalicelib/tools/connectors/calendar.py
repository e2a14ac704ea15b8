"""The `calendar` tool."""

from datetime import date, datetime
from typing import Literal
from urllib.parse import quote
from zoneinfo import ZoneInfo

from pydantic import Field, JsonValue

from chalicelib.platform.errors import Problem, Unprocessable
from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.resources.profiles import profile_zone
from chalicelib.tools.connectors.google import ACCOUNT, ID_PATTERN, Google, required
from chalicelib.tools.letters import mailbox
from chalicelib.tools.tool import Tool, ToolAction, ToolContext, ToolError, schema_of, typed

NOTIFY = {"sendUpdates": "all"}


class CalendarInput(CamelModel):
    action: Literal["list", "create", "update", "delete"]
    start: str | None = Field(
        None, description="2026-03-01T09:30, in the user's time zone, or a date for a whole day. list: now if unset."
    )
    end: str | None = Field(None, description="Like start. It is exclusive: a whole day ends on the next date.")
    query: str | None = Field(None, max_length=1000, description="list: words to look for.")
    limit: int = Field(25, ge=1, le=250, description="list: the most events.")
    cursor: str | None = Field(None, description="list: the nextCursor of the page before, with that page's start.")
    id: str | None = Field(None, pattern=ID_PATTERN, description="update, delete: the event.")
    title: str | None = None
    description: str | None = None
    location: str | None = None
    attendees: list[str] | None = Field(None, max_length=100, description="All guests' addresses. They are emailed.")
    calendar: str = Field("primary", pattern="^[A-Za-z0-9][^/]*$", max_length=300, description="A calendar's id.")
    account: str | None = Field(None, description=ACCOUNT)


class _Moment(CamelModel):
    date: str | None = None
    date_time: str | None = None


class _Guest(CamelModel):
    email: str = ""
    response_status: str | None = None


class _Event(CamelModel):
    id: str
    summary: str | None = Field(None, serialization_alias="title")
    description: str | None = None
    location: str | None = None
    start: _Moment = Field(default_factory=_Moment)
    end: _Moment = Field(default_factory=_Moment)
    attendees: list[_Guest] | None = None
    html_link: str | None = Field(None, serialization_alias="url")

    def shown(self) -> JsonObject:
        times = {"start": self.start.date_time or self.start.date, "end": self.end.date_time or self.end.date}
        return {**self.to_json(), **times}


class _Listing(CamelModel):
    items: list[_Event] = Field(default_factory=list)
    next_page_token: str | None = None


def _instant(text: str, name: str, zone: ZoneInfo) -> str:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        problem = Problem(name, "this must be a date or a time, such as 2026-03-01 or 2026-03-01T09:30")
        raise Unprocessable(f"{name}: {problem.message}.", details=[problem]) from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).isoformat(timespec="seconds")


def _moment(text: str, name: str, zone: ZoneInfo) -> JsonObject:
    """The null matters in an update, where Google would otherwise keep the old kind of time beside the new."""
    try:
        return {"date": date.fromisoformat(text).isoformat(), "dateTime": None}
    except ValueError:
        return {"dateTime": _instant(text, name, zone), "date": None}


def _changes(given: CalendarInput, zone: ZoneInfo) -> JsonObject:
    texts = {"summary": given.title, "description": given.description, "location": given.location}
    changes: JsonObject = {name: text for name, text in texts.items() if text is not None}
    changes |= {name: _moment(text, name, zone) for name, text in (("start", given.start), ("end", given.end)) if text}
    if given.attendees is not None:
        changes["attendees"] = [{"email": mailbox(address).addr_spec} for address in given.attendees]
    if not changes:
        raise ToolError("Give at least one of title, start, end, description, location and attendees.")
    return changes


async def _list(google: Google, events: str, given: CalendarInput, zone: ZoneInfo) -> JsonObject:
    start = _instant(given.start or datetime.now(zone).isoformat(), "start", zone)
    params = {
        "timeMin": start,
        "timeMax": given.end and _instant(given.end, "end", zone),
        "q": given.query,
        "pageToken": given.cursor,
        "maxResults": given.limit,
        "timeZone": zone.key,
        "singleEvents": "true",
        "orderBy": "startTime",
    }
    listing = await google.call(_Listing, "GET", events, params={name: it for name, it in params.items() if it})
    found: JsonObject = {"start": start, "events": [event.shown() for event in listing.items]}
    return found | ({"nextCursor": listing.next_page_token} if listing.next_page_token else {})


async def _run(context: ToolContext, given: CalendarInput) -> JsonValue:
    google = await Google.of(context.scope, given.account)
    zone = ZoneInfo(await profile_zone(context.scope))
    events = f"/calendar/v3/calendars/{quote(given.calendar, safe='')}/events"
    match given.action:
        case "list":
            return await _list(google, events, given, zone)
        case "create":
            for name in ("title", "start", "end"):
                required(getattr(given, name), name)
            event = await google.call(_Event, "POST", events, params=NOTIFY, json=_changes(given, zone))
        case "update":
            path = f"{events}/{required(given.id, 'id')}"
            event = await google.call(_Event, "PATCH", path, params=NOTIFY, json=_changes(given, zone))
        case "delete":
            await google.call(CamelModel, "DELETE", f"{events}/{required(given.id, 'id')}", params=NOTIFY)
            return {"deleted": True, "id": given.id}
    return {"event": event.shown()}


CALENDAR = Tool(
    name="calendar",
    display_name="Google Calendar",
    description="Lists, creates, changes and deletes events in the user's connected Google account.",
    category="productivity",
    input_schema=schema_of(CalendarInput),
    run=typed(CalendarInput, _run),
    actions=(
        ToolAction(id="list", display_name="List", description="List the events in a span of time."),
        ToolAction(id="create", display_name="Create", description="Create an event and invite its guests."),
        ToolAction(id="update", display_name="Update", description="Change the given fields of an event."),
        ToolAction(id="delete", display_name="Delete", description="Delete an event."),
    ),
    risk_tier="medium",
    risk_explanation="It changes the account's calendar, and Google emails the guests of a changed event.",
    requires_approval=lambda arguments: arguments.get("action") != "list",
)
