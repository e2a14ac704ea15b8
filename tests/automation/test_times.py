import calendar
import random
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest

from chalicelib.resources.schedule_times import next_time, times
from chalicelib.resources.schedules import Schedule

MINUTE = timedelta(minutes=1)
DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
CLOCK_CHANGES = {
    "America/New_York": ["2027-03-14", "2027-11-07"],
    "Europe/Rome": ["2027-03-28", "2027-10-31"],
    "Australia/Lord_Howe": ["2027-04-04", "2027-10-03"],  # by half an hour
    "America/Santiago": ["2027-04-04", "2027-09-05"],  # at midnight
    "Pacific/Apia": ["2011-12-30"],  # a whole day is skipped
    "Asia/Kathmandu": ["2028-02-29", "2027-02-28", "2027-04-30"],  # none, but months end
}


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@cache
def clock(zone, day):
    """Every minute of the six days around a date, with what the wall clock shows."""
    instants = (at(day) + MINUTE * n for n in range(-3 * 1440, 3 * 1440))
    return [(instant, instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None)) for instant in instants]


def watch_the_clock(minutes, matches, whenever_shown):
    """The reference: it knows nothing of zones or cron, and only looks at the clock once a minute."""
    latest = minutes[0][1]
    for instant, wall in minutes[1:]:
        newly_reached = [latest + MINUTE * n for n in range(1, (wall - latest) // MINUTE + 1)]
        latest = max(latest, wall)
        if any(map(matches, [wall] if whenever_shown else newly_reached)):
            yield instant


def any_schedule(chance):
    hour, minute = chance.choice([0, 1, 2, 2, 3, 23, chance.randrange(24)]), chance.choice([0, 15, 30, 45, 59])
    days, date, step = chance.sample(range(7), 3), chance.choice([1, 4, 14, 28, 29, 30, 31]), chance.choice([7, 20, 30])
    time = f"{hour}:{minute:02d}"

    def on(is_day):
        return lambda wall: (wall.hour, wall.minute) == (hour, minute) and is_day(wall)

    def is_date(wall):
        return wall.day == min(date, calendar.monthrange(wall.year, wall.month)[1])

    return chance.choice(
        [
            ({"type": "daily", "time": time}, on(lambda wall: True), False),
            ({"type": "weekdays", "time": time}, on(lambda wall: wall.weekday() < 5), False),
            ({"type": "weekly", "time": time, "day": DAYS[days[0]]}, on(lambda w: w.weekday() == days[0]), False),
            (
                {"type": "daysOfWeek", "time": time, "days": [DAYS[day] for day in days]},
                on(lambda wall: wall.weekday() in days),
                False,
            ),
            ({"type": "monthly", "time": time, "dayOfMonth": date}, on(is_date), False),
            ({"type": "cron", "expression": "0,40 1-3 * * *"}, lambda w: w.minute in (0, 40) and 0 < w.hour < 4, False),
            ({"type": "cron", "expression": f"{minute} * * * *"}, lambda wall: wall.minute == minute, True),
            (
                {"type": "cron", "expression": f"*/{step} {hour} * * *"},
                lambda wall: wall.minute % step == 0 and wall.hour == hour,
                True,
            ),
        ]
    )


@pytest.mark.parametrize(("zone", "day"), [(zone, day) for zone, days in CLOCK_CHANGES.items() for day in days])
def test_fire_times_agree_with_watching_the_clock_minute_by_minute(zone, day):
    chance, minutes, compared = random.Random(zone + day), clock(zone, day), 0
    start, end = minutes[0][0], minutes[-1][0]
    for _ in range(30):
        fields, matches, whenever_shown = any_schedule(chance)
        schedule, expected = Schedule(**fields), list(watch_the_clock(minutes, matches, whenever_shown))
        assert list(takewhile(lambda time: time <= end, times(schedule, zone, start))) == expected, fields
        for instant in chance.sample(expected, min(len(expected), 25)):
            after = max(start, instant - timedelta(seconds=chance.randrange(1, 7200)))
            assert next_time(schedule, zone, after) == min(time for time in expected if time > after), (fields, after)
        compared += len(expected)
    assert compared > 100


@pytest.mark.parametrize(
    ("fields", "after", "expected"),
    [
        ({"type": "daily", "time": "2:30"}, "2027-03-27T12:00", ["2027-03-28T01:00", "2027-03-29T00:30"]),
        ({"type": "daily", "time": "2:30"}, "2027-10-30T12:00", ["2027-10-31T00:30", "2027-11-01T01:30"]),
        ({"type": "monthly", "dayOfMonth": 30, "time": "9:00"}, "2028-01-30T08:00", ["2028-02-29T08", "2028-03-30T07"]),
        ({"type": "interval", "minutes": 1440}, "2027-03-27T12:00", ["2027-03-28T12:00", "2027-03-29T12:00"]),
        ({"type": "cron", "expression": "0 0 29 2 *"}, "2027-01-01", ["2028-02-28T23:00", "2032-02-28T23:00"]),
        ({"type": "cron", "expression": "@daily", "timezone": "UTC"}, "2027-01-01", ["2027-01-02", "2027-01-03"]),
        ({"type": "cron", "expression": "* 2 * 3 0L"}, "2027-01-01", []),
        ({"type": "manual"}, "2027-01-01", []),
    ],
)
def test_known_times_in_rome(fields, after, expected):
    assert list(islice(times(Schedule(**fields), "Europe/Rome", at(after)), 2)) == [at(time) for time in expected]


def test_an_interval_keeps_its_step_after_a_late_tick():
    schedule = Schedule(type="interval", minutes=15)
    assert next_time(schedule, "UTC", at("2027-01-01T11:07:30"), at("2027-01-01T08:00")) == at("2027-01-01T11:15")
