"""Reads from an XLSX file what the workbook library leaves out: number formats and superscripts."""

import io
import re
from xml.etree.ElementTree import tostring

from chalicelib.knowledge.formats.document import ParsedFile
from chalicelib.knowledge.formats.package import Package, attribute, tag, value
from chalicelib.knowledge.formats.sheets import NumberFormats, read_workbook, with_unit
from chalicelib.knowledge.formats.superscripts import position_named, positioned

BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
"""Those that add a unit. The built-in currency formats name no currency: it is the reader's own."""


def read_excel(package: Package, part: str) -> ParsedFile:
    if not part.endswith(".xml"):
        return ParsedFile([read_workbook(package.data, {})])
    codes, relations = _style_codes(package, part), package.relations(part)
    formats, warnings = {}, []
    for sheet in package.xml(part).iterfind("{*}sheets/{*}sheet"):
        name, target = sheet.get("name", ""), relations[attribute(sheet, "id") or ""].target
        formats[name], uncalculated = _scan(package.read(target), codes)
        if uncalculated:
            warnings.append(
                f'Formulas on the sheet "{name}" have no stored result. Open and save the file in a spreadsheet.'
            )
    return ParsedFile([read_workbook(_with_superscripts(package, part), formats)], warnings=tuple(warnings))


def _style_codes(package: Package, part: str) -> dict[str, str]:
    """Returns the format code of each cell style that changes how a number reads."""
    styles = package.xml(package.related(part, "styles"))
    custom = {found.get("numFmtId", ""): found.get("formatCode", "") for found in styles.iterfind("{*}numFmts/*")}
    known = BUILT_IN_FORMATS | custom
    codes = (known.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/*"))
    return {str(index): code for index, code in enumerate(codes) if with_unit(1, code) != "1"}


def _scan(sheet: bytes, codes: dict[str, str]) -> tuple[NumberFormats, bool]:
    """Returns the formats of a sheet's cells, and whether any formula was saved without its result."""
    from defusedxml.ElementTree import iterparse

    formats: NumberFormats = {}
    uncalculated = False
    if codes or re.search(rb"<(\w+:)?f[ >]", sheet):
        for _, element in iterparse(io.BytesIO(sheet)):
            if tag(element) == "c":
                place = re.fullmatch(r"([A-Z]+)(\d+)", element.get("r", ""))
                if place and (code := codes.get(element.get("s", "0"))):
                    column = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(place[1][::-1]))
                    formats[int(place[2]) - 1, column - 1] = code
                if element.get("t", "n") == "n" and not element.findtext("{*}v"):
                    uncalculated |= element.find("{*}f") is not None
            elif tag(element) == "row":
                element.clear()
    return formats, uncalculated


def _with_superscripts(package: Package, part: str) -> bytes:
    strings = package.related(part, "sharedStrings")
    for name in filter(
        None, [strings, *(found.target for found in package.relations(part).values() if found.kind == "worksheet")]
    ):
        if b"vertAlign" in package.read(name):
            root = package.xml(name)
            for run in root.iterfind(".//{*}r"):
                for text in run.iterfind("{*}t"):
                    text.text = positioned(text.text or "", position_named(value(run, "rPr/vertAlign")))
            package = Package(package.with_part(name, tostring(root, "utf-8")))
    return package.data
