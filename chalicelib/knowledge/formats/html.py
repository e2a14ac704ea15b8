"""Reads a web page as Markdown."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter
from soupsieve import SelectorSyntaxError

from chalicelib.knowledge.formats.superscripts import positioned
from chalicelib.knowledge.formats.tables import Cell, markdown_table, spread

_SHIFTED = re.compile(r"vertical-align\s*:\s*(sup|sub)", re.IGNORECASE)
_MATH = {
    "msup": "{}^({})",
    "msub": "{}_({})",
    "msubsup": "{}_({})^({})",
    "munderover": "{}_({})^({})",
    "mfrac": "({})/({})",
    "mroot": "({})^(1/{})",
}


def markdown_of(html: str, base_url: str | None = None) -> str:
    page = BeautifulSoup(html, "html.parser")
    _mark_shifted(page)
    for unseen in page.select("script, style, template, noscript, svg, annotation, annotation-xml"):
        unseen.decompose()
    for embedded in page.select('img[src^="data:" i], img[src^="cid:" i]'):
        embedded.replace_with(str(embedded.get("alt", "")))
    if base_url:
        declared = page.select_one("base[href]")
        base_url = _absolute(base_url, str(declared["href"])) if declared else base_url
        for name, link in (("a", "href"), ("img", "src")):
            for element in page.select(f"{name}[{link}]"):
                element[link] = _absolute(base_url, str(element[link]))
    converter = _Converter(heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False)
    tables = page.find_all("table")
    frames = {id(table.find_parent("table")) for table in tables}
    for table in reversed(tables):
        _convert_table(table, converter, holds_table=id(table) in frames)
    return converter.markdown(page)


def _absolute(base_url: str, link: str) -> str:
    try:
        return urljoin(base_url, link)
    except ValueError:
        return link


def _mark_shifted(page: BeautifulSoup) -> None:
    """Turns the spans that CSS raises or lowers into `sup` and `sub`. Editors and e-books write them that way."""
    styled = [(span, str(span["style"])) for span in page.select("span[style], a[style]")]
    for sheet in page.find_all("style"):
        for selector, _, rule in (rule.rpartition("{") for rule in sheet.get_text().split("}")):
            if _SHIFTED.search(rule):
                with suppress(SelectorSyntaxError, NotImplementedError):
                    styled += [(found, rule) for found in page.select(selector) if found.name in ("span", "a")]
    for element, rule in styled:
        if shift := _SHIFTED.search(rule):
            element.wrap(page.new_tag(shift[1].lower()))


def _convert_table(table: Tag, converter: "_Converter", *, holds_table: bool) -> None:
    """Replaces a table with its Markdown. One that only lays out a page or a mail becomes plain blocks."""
    parts = table.find_all(["thead", "tbody", "tfoot", "tr", "td", "th"])
    is_layout = table.get("role") in ("presentation", "none") or (
        not table.find("th") and (holds_table or len(table.find_all("td", limit=2)) < 2 or table.find(["h1", "h2"]))
    )
    if is_layout:
        for part in (table, *parts):
            part.name = "div"
        return
    for part in reversed(parts):  # End tags are optional, and without them the parser nests each cell in the last.
        part.extract()
    groups: list[tuple[str, list[list[Cell]]]] = [("tbody", [])]
    for part in parts:
        rows = groups[-1][1]
        if part.name not in ("tr", "td", "th"):
            groups.append((part.name, []))
            continue
        if part.name == "tr" or not rows:
            rows.append([])
        if part.name != "tr":
            part.name = "div"
            rows[-1].append(
                Cell(converter.markdown(part), _span(part, "rowspan") or len(parts), _span(part, "colspan") or 1)
            )
    grid = [row for _, rows in sorted(groups, key=lambda group: group[0] == "tfoot") for row in spread(rows)]
    caption = converter.markdown(table)
    table.clear()
    table["markdown"] = f"{caption}\n\n{markdown_table(grid)}".strip()


def _span(cell: Tag, name: str) -> int:
    digits = re.match(r"\s*(\d{1,6})", str(cell.get(name, "")))
    return int(digits[1]) if digits else 1


class _Converter(MarkdownConverter):
    def markdown(self, element: Tag) -> str:
        return str(self.convert_soup(element)).strip()

    def convert_table(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"\n\n{el.get('markdown', text)}\n\n"

    def convert_sup(self, el: Tag, text: str, parent_tags: Any) -> str:
        return positioned(text, "super")

    def convert_sub(self, el: Tag, text: str, parent_tags: Any) -> str:
        return positioned(text, "sub")

    def convert_strike(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"~~{text}~~"

    def convert_math(self, el: Tag, text: str, parent_tags: Any) -> str:
        return _formula(el)

    def convert_input(self, el: Tag, text: str, parent_tags: Any) -> str:
        kind = str(el.get("type", "text")).lower()
        if kind in ("checkbox", "radio"):
            return "[x] " if el.has_attr("checked") else "[ ] "
        is_shown = kind not in ("hidden", "password", "submit", "button", "reset", "image")
        return f" {el['value']} " if is_shown and el.get("value") else ""

    def convert_option(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f" {'[x] ' if el.has_attr('selected') else ''}{text} "


def _formula(element: Tag) -> str:
    parts = [_formula(child) for child in element.find_all(recursive=False)]
    pattern = _MATH.get(element.name, "")
    if parts and pattern.count("{}") == len(parts):
        return pattern.format(*parts)
    text = (" " if element.name in ("mtable", "mtr") else "").join(parts) or element.get_text().strip()
    return f"√({text})" if element.name == "msqrt" else text
