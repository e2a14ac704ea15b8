"""Writes raised and lowered text so that it stays apart from its neighbours: `$40¹` must never become `$401`."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Literal

Position = Literal["super", "sub"]

_PLAIN = "0123456789+-−–=()"
_SMALL = {"super": str.maketrans(_PLAIN, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾"), "sub": str.maketrans(_PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")}
_HAS_SMALL_FORM = re.compile(f"[{re.escape(_PLAIN)}, ]+")
_ALREADY_APART = re.compile(r"\W*|\[.*[\])]|st|nd|rd|th|er|re|ème|TM|SM")
"""Signs such as ®, references in brackets, and the endings of ordinals."""


def positioned(text: str, position: Position | None) -> str:
    """Uses Unicode's small digits where they suffice, and otherwise `^(text)` or `_(text)`."""
    core = text.strip()
    if not position or not core:
        return text
    if _HAS_SMALL_FORM.fullmatch(core):
        return text.translate(_SMALL[position])
    if _ALREADY_APART.fullmatch(core):
        return text
    return text.replace(core, f"{'^' if position == 'super' else '_'}({core})", 1)


def joined(runs: Iterable[tuple[str, Position | None]]) -> str:
    """Joins runs of text. Editors split a run anywhere, so neighbours in one position are taken together."""
    groups = groupby((run for run in runs if run[0]), key=lambda run: run[1])
    return "".join(positioned("".join(text for text, _ in group), position) for position, group in groups)


def position_named(name: str | None) -> Position | None:
    """Reads `super`, `superscript`, `sub` and their like."""
    return "super" if (name or "").startswith("sup") else "sub" if (name or "").startswith("sub") else None
