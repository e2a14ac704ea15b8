"""A beat that all the streams in a process share, so that they wake it together and their commits share an fsync.

Waking costs far more than reading a token does.
"""

import time

_TIMER_SECONDS = 0.001
"""An event loop may round a timer down by this much."""


def beat_number(seconds: float) -> int:
    return int(time.monotonic() // seconds)


def until_next_beat(seconds: float) -> float:
    return seconds - time.monotonic() % seconds + _TIMER_SECONDS
