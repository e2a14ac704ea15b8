"""The `datetime` tool. Models know neither today's date nor, reliably, how to count days."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from pydantic import Field, JsonValue

from chalicelib.resources.base import CamelModel, JsonObject, now
from chalicelib.resources.profiles import PROFILES, TimeZone
from chalicelib.tools.decorator import tool
from chalicelib.tools.tool import ToolContext, ToolError


class Question(CamelModel):
    timezone: TimeZone | None = Field(None, description="IANA name. Default: the user's.")
    time: str | None = Field(None, description="ISO 8601. Default: now.")
    add_days: int | None = None
    add_minutes: float | None = None
    until: str | None = Field(None, description="ISO 8601, to count the days to it.")


def _read(text: str, zone: ZoneInfo) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ToolError(f"{text[:100]!r} is not an ISO 8601 date or time, such as 2030-01-31T09:00.") from None
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def answer(given: Question, zone: ZoneInfo) -> JsonObject:
    """Days follow the calendar and minutes the stopwatch, which differ when the clocks change."""
    try:
        start = _read(given.time, zone) if given.time and given.time != "now" else now().astimezone(zone)
        day = start + timedelta(days=given.add_days) if given.add_days else start
        instant = day.astimezone(UTC) + timedelta(minutes=given.add_minutes or 0)
        moment, until = instant.astimezone(zone), _read(given.until, zone) if given.until else None
    except OverflowError:
        raise ToolError("That time is outside the years 1 to 9999.") from None
    result: JsonObject = {
        "datetime": moment.isoformat(timespec="seconds"),
        "date": moment.date().isoformat(),
        "weekday": moment.strftime("%A"),
        "timezone": zone.key,
        "unix": int(instant.timestamp()),
    }
    if until:
        result["daysUntil"] = (until.date() - moment.date()).days
        result["minutesUntil"] = round((until - instant).total_seconds() / 60)
    return result


@tool(name="datetime", display_name="Date and time", repeatable=True, contained=True, input_model=Question)
async def date_and_time(context: ToolContext, given: Question) -> JsonValue:
    """Gives the date, time and weekday now. Also converts or shifts a time."""
    profile = None if given.timezone else await PROFILES.find(context.scope, context.scope.profile_id)
    return answer(given, ZoneInfo(given.timezone or (profile.preferences.timezone if profile else "UTC")))
