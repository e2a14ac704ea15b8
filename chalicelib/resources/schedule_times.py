"""The instants at which a schedule fires.

Across clock changes it does as cron does. A time of day fires once: at the jump when the clock skips it, and the first
time when the clock repeats it. An expression whose minute or hour starts with `*` fires whenever the clock shows it.
"""

import calendar
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from chalicelib.resources.schedules import Schedule

MINUTE = timedelta(minutes=1)
HORIZON_YEARS = 50
"""An expression may match only the hour that the clock skips each year."""


def next_time(schedule: Schedule, default_zone: str, after: datetime, last: datetime | None = None) -> datetime | None:
    """The first instant later than `after`. An interval keeps in step with the `last` one, however late that ran."""
    if schedule.type == "manual":
        return None
    if schedule.minutes:
        step, start = schedule.minutes * MINUTE, last or after.replace(second=0, microsecond=0)
        return start + step * ((after - start) // step + 1)
    zone = ZoneInfo(schedule.timezone or default_zone)
    local = after.astimezone(zone)
    if not any(field.startswith("*") for field in (schedule.expression or "").split()[:2]):
        return _first_after(after, (_first_reached(wall, zone) for wall in _readings(schedule, local)))
    # In an hour that is repeated, readings earlier than the present one are still to come.
    repeated = local.replace(fold=1).astimezone(UTC) - local.replace(fold=0).astimezone(UTC)
    passes = ((_instant(wall, zone, fold) for wall in _readings(schedule, local - repeated)) for fold in (0, 1))
    return min(filter(None, (_first_after(after, instants) for instants in passes)), default=None)


def times(schedule: Schedule, default_zone: str, after: datetime) -> Iterator[datetime]:
    while following := next_time(schedule, default_zone, after):
        yield (after := following)


def _first_after(after: datetime, instants: Iterator[datetime | None]) -> datetime | None:
    return next((instant for instant in instants if instant and instant > after), None)


def _readings(schedule: Schedule, after: datetime) -> Iterator[datetime]:
    """What the wall clock must show. cronsim gets no zone, as it takes every clock change for a whole hour."""
    from cronsim import CronSim

    for wall in CronSim(schedule.expression or _as_cron(schedule), after.replace(tzinfo=None)):
        if wall.year > after.year + HORIZON_YEARS:
            return
        day = schedule.day_of_month
        if day is None or wall.day == min(day, calendar.monthrange(wall.year, wall.month)[1]):
            yield wall


def _as_cron(schedule: Schedule) -> str:
    hour, _, minute = str(schedule.time).partition(":")
    days_of_month = f"{schedule.day_of_month},L" if schedule.day_of_month else "*"
    days_of_week = "mon-fri" if schedule.type == "weekdays" else schedule.day or ",".join(schedule.days or "*")
    return f"{minute} {hour} {days_of_month} * {days_of_week}"


def _instant(wall: datetime, zone: ZoneInfo, fold: int) -> datetime | None:
    """None for a reading that the clock skips."""
    instant = wall.replace(tzinfo=zone, fold=fold).astimezone(UTC)
    return instant if instant.astimezone(zone).replace(tzinfo=None) == wall else None


def _first_reached(wall: datetime, zone: ZoneInfo) -> datetime:
    while (instant := _instant(wall, zone, 0)) is None:
        wall += MINUTE
    return instant
