"""When a trigger fires or a source is synced, as its owner wrote it."""

import re
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from chalicelib.platform.errors import Invalid
from chalicelib.resources.base import CamelModel
from chalicelib.resources.profiles import TimeZone

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
CLOCK = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(:00)?")
MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
NEEDS = {
    "interval": ("minutes",),
    "daily": ("time",),
    "weekdays": ("time",),
    "weekly": ("day", "time"),
    "daysOfWeek": ("days", "time"),
    "monthly": ("day_of_month", "time"),
    "manual": (),
    "cron": ("expression",),
}


def _clock_time(text: str) -> str:
    if found := CLOCK.fullmatch(text.strip()):
        return f"{int(found[1]):02d}:{found[2]}"
    raise ValueError("this is not a time on the 24-hour clock, such as 08:30")


def _day(text: str) -> str:
    given = text.strip().lower()
    if len(given) >= 3 and any(day.startswith(given) for day in DAYS):
        return given[:3]
    raise ValueError("this is not a day of the week, such as mon")


def _expression(text: str) -> str:
    from cronsim import CronSim, CronSimError

    fields = MACROS.get(text.strip().lower(), text).split()
    if len(fields) != 5:
        raise ValueError("a cron expression has five fields: minute, hour, day of month, month and day of week")
    try:
        next(CronSim(" ".join(fields), datetime(2000, 1, 1)))
    except CronSimError as error:
        raise ValueError(f"this is not a cron expression ({str(error).lower()})") from None
    except (StopIteration, AssertionError):  # cronsim asserts on a step after a form such as `mon#2`
        raise ValueError("this cron expression matches no date") from None
    return " ".join(fields)


Day = Annotated[str, AfterValidator(_day)]


class Schedule(CamelModel):
    type: Literal["interval", "daily", "weekdays", "weekly", "daysOfWeek", "monthly", "manual", "cron"]
    minutes: int | None = Field(None, ge=15, le=1440)
    time: Annotated[str, AfterValidator(_clock_time)] | None = None
    day: Day | None = None
    days: list[Day] | None = Field(None, min_length=1, max_length=50)
    day_of_month: int | None = Field(None, ge=1, le=31, description="A shorter month fires on its last day.")
    expression: Annotated[str, Field(max_length=500), AfterValidator(_expression)] | None = None
    timezone: TimeZone | None = Field(None, description="The profile's, if unset.")

    def complete(self) -> "Schedule":
        """Requires the fields of its type, and drops the others, which a change of type leaves behind."""
        for name in NEEDS[self.type]:
            if getattr(self, name) is None:
                field = Schedule.model_fields[name].alias
                raise Invalid.field(f"schedule.{field}", f"a schedule of the type {self.type} needs this")
        kept = ("type", "timezone", *NEEDS[self.type])
        return self.model_copy(update={name: None for name, _ in self if name not in kept})
