"""Reads what Word and PowerPoint both embed: charts, diagrams, pictures' descriptions and equations."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from xml.etree.ElementTree import Element

from chalicelib.knowledge.formats.package import Package, attribute, tag, value
from chalicelib.knowledge.formats.sheets import with_unit
from chalicelib.knowledge.formats.superscripts import Position, joined, positioned
from chalicelib.knowledge.formats.tables import grid_of, markdown_table

UNREAD_OBJECT = "An embedded object, such as a workbook or an older kind of equation or chart, was not read."
UNREAD_CHART = "A chart was not read, because the file does not hold its values in a form that is understood."
DAY_ZERO = date(1899, 12, 30)


class Drawings:
    """Reads the drawings of one part of a package, and notes those that it cannot read."""

    TAGS = frozenset({"chart", "relIds", "oMath", "OLEObject", "oleObj", "altChunk"})

    def __init__(self, package: Package, part: str) -> None:
        self._package = package
        self.relations = package.relations(part)
        self.warnings: dict[str, None] = {}

    def read(self, element: Element) -> str:
        """Returns the text of an element that is one of `TAGS`."""
        if tag(element) == "oMath":
            return _equation(element)
        if tag(element) == "relIds":
            return "\n".join(filter(None, map(paragraph_text, self._part(element, "dm").iterfind(".//{*}p"))))
        text = _chart(self._part(element, "id")) if tag(element) == "chart" else ""
        if not text:
            self.warnings[UNREAD_CHART if tag(element) == "chart" else UNREAD_OBJECT] = None
        return text

    def _part(self, element: Element, name: str) -> Element:
        found = self.relations.get(attribute(element, name) or "")
        return self._package.xml(found.target if found and found.target in self._package.names else None)


def paragraph_text(paragraph: Element) -> str:
    return joined(map(_run, paragraph)).strip()


def _run(run: Element) -> tuple[str, Position | None]:
    if (equation := run.find(".//{*}oMath")) is not None:
        return _equation(equation), None
    properties = next((found.attrib for found in run.iterfind("{*}rPr")), {})
    text = "\n" if tag(run) == "br" else run.findtext("{*}t") or ""
    if text.strip() and properties.get("strike", "noStrike") != "noStrike":
        text = f"~~{text}~~"
    baseline = float(properties.get("baseline", "0").rstrip("%"))
    return text, "super" if baseline > 0 else "sub" if baseline < 0 else None


def _chart(chart: Element) -> str:
    """Writes the values that a chart caches as tables, with a column for each series."""
    tables: dict[tuple[tuple[int, str], ...], list[tuple[str, dict[int, str]]]] = {}
    for number, series in enumerate(chart.iterfind(".//{*}ser"), 1):
        name = " ".join(found.text or "" for found in series.iterfind("{*}tx//{*}v")) or f"Series {number}"
        if values := _points(series, ("val", "yVal")):
            labels = _points(series, ("cat", "xVal"))
            tables.setdefault(tuple(labels.items()), []).append((name, values))
    blocks = []
    for pairs, columns in tables.items():
        labels, places = dict(pairs), sorted({at for _, values in columns for at in values})
        rows = [[labels.get(at, str(at + 1)), *(values.get(at, "") for _, values in columns)] for at in places]
        blocks.append(markdown_table(grid_of([["Category", *(name for name, _ in columns)], *rows])))
    titles = filter(None, map(paragraph_text, chart.iterfind(".//{*}title//{*}p")))
    return "\n\n".join([f"Chart: {'; '.join(titles)}".removesuffix(": "), *blocks]) if blocks else ""


def _points(series: Element, names: Iterable[str]) -> dict[int, str]:
    points: dict[int, str] = {}
    for source in (child for child in series if tag(child) in names):
        code = source.findtext(".//{*}formatCode")
        levels = [
            {
                int(point.get("idx", 0)): _shown(point.findtext("{*}v") or "", code)
                for point in level.iterfind(".//{*}pt")
            }
            for level in source.findall(".//{*}lvl") or [source]
        ]
        points, groups = levels[0], [""] * (len(levels) - 1)
        for at in sorted(points):  # An outer level names a group once, at its first point.
            groups = [level.get(at, group) for level, group in zip(levels[1:], groups, strict=True)]
            points[at] = " ".join([*reversed(groups), points[at]])
    return points


def _shown(text: str, code: str | None) -> str:
    if code is not None:
        with suppress(ValueError, OverflowError):
            is_date = "yy" in code or "mmm" in code
            return str(DAY_ZERO + timedelta(float(text))) if is_date else with_unit(float(text), code)
    return text


def _equation(element: Element) -> str:
    """Writes an equation on one line, as `(a+b)/2` or `10⁻⁶`."""
    name = tag(element)
    if name == "t" or name.endswith("Pr") or name == "del":
        return element.text or "" if name == "t" else ""
    parts = [_equation(child) for child in element if not tag(child).endswith("Pr")]
    text = "".join(parts)
    match name:
        case "sup" | "deg":
            return positioned(text, "super")
        case "sub" | "lim":
            return positioned(text, "sub")
        case "f":
            return f"({'/'.join(part if part.isalnum() else f'({part})' for part in parts)})"
        case "rad":
            return f"{''.join(parts[:-1])}√({''.join(parts[-1:])})"
        case "d":
            start, end = value(element, "dPr/begChr"), value(element, "dPr/endChr")
            inner = (value(element, "dPr/sepChr") or "|").join(parts)
            return f"{'(' if start is None else start}{inner}{')' if end is None else end}"
        case "nary":
            return (value(element, "naryPr/chr") or "∫") + text
        case "acc" | "bar":
            return text + (value(element, "accPr/chr") or ("\u0302" if name == "acc" else "\u0305"))
        case "func" | "mr":
            return " ".join(parts)
        case "m" | "eqArr":
            return "; ".join(parts)
    return text
