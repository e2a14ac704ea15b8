"""The numbers of headings and list items. A file stores only the rules, and whoever shows it does the counting."""

import re
from xml.etree.ElementTree import Element

from chalicelib.knowledge.formats.package import attribute, value

_ROMAN = {
    "m": 1000,
    "cm": 900,
    "d": 500,
    "cd": 400,
    "c": 100,
    "xc": 90,
    "l": 50,
    "xl": 40,
    "x": 10,
    "ix": 9,
    "v": 5,
    "iv": 4,
    "i": 1,
}
LARGEST_NUMERAL = 3999


def numeral(number: int, style: str) -> str:
    """Writes a number in a style such as `lowerLetter`, `upper_roman` or `alphaUcPeriod`."""
    style, text = style.lower(), ""
    if 0 < number <= LARGEST_NUMERAL and "roman" in style:
        for letters, worth in _ROMAN.items():
            count, number = divmod(number, worth)
            text += letters * count
    elif 0 < number <= LARGEST_NUMERAL and ("letter" in style or "alpha" in style):
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        return str(number).zfill(2 if style == "decimalzero" else 1)
    return text.upper() if "upper" in style or "uc" in style else text


class WordNumbering:
    """Counts a Word document's numbered paragraphs, in order. Lists that share a definition share its counters."""

    def __init__(self, numbering: Element) -> None:
        self._lists = {attribute(used, "numId"): used for used in numbering.iterfind("{*}num")}
        self._schemes = {attribute(found, "abstractNumId"): found for found in numbering.iterfind("{*}abstractNum")}
        self._linked = {value(scheme, "styleLink"): scheme for scheme in self._schemes.values()}
        self._counts: dict[Element | None, dict[int, int]] = {}
        self._started: set[tuple[str, int]] = set()

    def depth_of_style(self, list_id: str, style_id: str | None) -> int:
        return next(
            (depth for depth in range(9) if style_id and value(self._level(list_id, depth), "pStyle") == style_id), 0
        )

    def next_label(self, list_id: str, depth: int) -> str | None:
        """Counts a paragraph and returns its label, such as `2.1`, or None if it has a bullet."""
        counts = self._counts.setdefault(self._scheme(list_id), {})
        restart = value(self._override(list_id, depth), "startOverride")
        if restart and (list_id, depth) not in self._started:
            counts[depth] = int(restart)
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else self._start(list_id, depth)
        self._started.add((list_id, depth))
        for other in range(9):
            if other < depth:
                counts.setdefault(other, self._start(list_id, other))
            elif other > depth and value(self._level(list_id, other), "lvlRestart") != "0":
                counts.pop(other, None)
        level = self._level(list_id, depth)
        if level is None or value(level, "numFmt") == "bullet":
            return None

        def shown(place: re.Match[str]) -> str:
            other = int(place[1]) - 1
            style = value(self._level(list_id, other), "numFmt") if value(level, "isLgl") is None else None
            return "" if style == "none" else numeral(counts.get(other, 1), style or "decimal")

        pattern = value(level, "lvlText")
        return re.sub(r"%([1-9])", shown, f"%{depth + 1}." if pattern is None else pattern).strip()

    def _start(self, list_id: str, depth: int) -> int:
        return int(
            value(self._override(list_id, depth), "startOverride") or value(self._level(list_id, depth), "start") or 1
        )

    def _scheme(self, list_id: str) -> Element | None:
        scheme = self._schemes.get(value(self._lists.get(list_id), "abstractNumId"))
        link = value(scheme, "numStyleLink")
        return self._linked.get(link, scheme) if link else scheme

    def _override(self, list_id: str, depth: int) -> Element | None:
        return _at_depth(self._lists.get(list_id), depth)

    def _level(self, list_id: str, depth: int) -> Element | None:
        own = _at_depth(self._override(list_id, depth), depth)
        return _at_depth(self._scheme(list_id), depth) if own is None else own


def _at_depth(parent: Element | None, depth: int) -> Element | None:
    return next((child for child in (() if parent is None else parent) if attribute(child, "ilvl") == str(depth)), None)
