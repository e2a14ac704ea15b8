"""The `skerry` command as the maker runs it, so that a folder behaves the same on whatever day it is opened.

The clock is set back, so schedules, retries and leases are always overdue. What would expire is given centuries, so
it is always still there. Only times differ from what a real server writes, and the test's server has neither change.
"""

import time
from datetime import UTC, datetime, timedelta
from importlib.metadata import entry_points
from unittest.mock import patch

START = datetime(2025, 1, 1, 12, tzinfo=UTC)
CENTURIES = timedelta(days=365 * 900)


class ShiftedDatetime(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.fromtimestamp(time.time(), tz)


def main():
    real_ns = time.time_ns
    shift = real_ns() - int(START.timestamp()) * 10**9
    time.time_ns = lambda: real_ns() - shift
    time.time = lambda: time.time_ns() / 10**9
    for name, value in {
        "chalicelib.resources.base.datetime": ShiftedDatetime,
        "chalicelib.runs.agent.approvals.timedelta": lambda seconds: CENTURIES,
        "chalicelib.resources.uploads.UPLOAD_SECONDS": CENTURIES.total_seconds(),
        "chalicelib.assistant.report.KEPT_SECONDS": CENTURIES.total_seconds(),
        "chalicelib.assistant.visitors.ANONYMOUS_LIFE": CENTURIES,
    }.items():
        patch(name, value).start()
    entry_points(group="console_scripts")["skerry"].load()()


if __name__ == "__main__":
    main()
