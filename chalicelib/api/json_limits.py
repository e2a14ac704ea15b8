"""Limits on a JSON body's structure. They are counted on its bytes, so nothing is built from one that is refused."""

import re
from array import array
from itertools import accumulate

from chalicelib.platform.errors import Invalid, TooLarge

MAX_DEPTH = 100
MAX_VALUES = 200_000
"""A value of three bytes takes hundreds once it is parsed, and more as an error."""
TOO_MANY = f"The body holds more than the limit of {MAX_VALUES:,} JSON values."

STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
UP_OR_DOWN = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def check_structure(data: bytes) -> None:
    if _openings(data) <= MAX_DEPTH and data.count(b",") <= MAX_VALUES - MAX_DEPTH:
        return
    most_strings = 2 * MAX_VALUES  # a name and a value each
    skeleton, strings = STRINGS.subn(b"", data, count=most_strings + 1)
    if strings > most_strings:
        raise TooLarge(TOO_MANY)
    steps = array("b", skeleton.translate(UP_OR_DOWN, NOT_BRACKETS)[: 2 * MAX_VALUES])
    if MAX_DEPTH + 1 in accumulate(steps):
        raise Invalid(f"The body is nested deeper than the limit of {MAX_DEPTH} levels.", code="too_deep")
    if _openings(skeleton) + skeleton.count(b",") > MAX_VALUES:
        raise TooLarge(TOO_MANY)


def _openings(data: bytes) -> int:
    return data.count(b"[") + data.count(b"{")
