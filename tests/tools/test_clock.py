from zoneinfo import ZoneInfo

import pytest

from chalicelib.tools.builtin.clock import Question, answer
from chalicelib.tools.tool import ToolError

ROME = ZoneInfo("Europe/Rome")


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ({"time": "2030-01-31T23:30Z"}, {"datetime": "2030-02-01T00:30:00+01:00", "weekday": "Friday"}),
        ({"time": "2030-03-30T09:00", "addDays": 1}, {"datetime": "2030-03-31T09:00:00+02:00"}),
        ({"time": "2030-03-30T09:00", "addMinutes": 1440}, {"datetime": "2030-03-31T10:00:00+02:00"}),
        ({"time": "2030-10-27T01:30Z"}, {"datetime": "2030-10-27T02:30:00+01:00"}),
        ({"time": "2030-03-31", "until": "2030-04-01"}, {"daysUntil": 1, "minutesUntil": 23 * 60}),
    ],
)
def test_answers_hold_when_the_clocks_change(question, expected):
    assert expected.items() <= answer(Question(**question), ROME).items()


@pytest.mark.parametrize(("question", "cause"), [({"time": "soon"}, "ISO 8601"), ({"addDays": 10**12}, "9999")])
def test_errors_name_their_cause(question, cause):
    with pytest.raises(ToolError, match=cause):
        answer(Question(**question), ROME)
