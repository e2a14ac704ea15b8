"""The process that reads fetched pages and sitemaps. It takes many at once, because starting it costs the most."""

import base64
import gzip
import io
import json
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from chalicelib.knowledge.formats.child import confine
from chalicelib.knowledge.formats.text import decode
from chalicelib.knowledge.sites.urls import normalise, origin_of

if TYPE_CHECKING:
    from bs4 import BeautifulSoup, Tag

AGENT = "skerry"
SITEMAP_BYTES = 50 * 2**20
"""The sitemap protocol's own limit."""
GZIP_START = b"\x1f\x8b"

NAVIGATION = (
    "nav, dialog, button, select, [role=navigation], [role=search], [role=dialog], "
    ".breadcrumb, .breadcrumbs, .headerlink, .hash-link, .skip-link"
)
FRAME_NAMES = ("nav", "navbar", "navigation", "navheader", "navfooter", "menu", "sidebar", "footer", "cookie-banner")
FRAME = ", ".join(
    [
        ":is(header, footer, aside):not(article *, section *), [role=banner], [role=contentinfo], [role=complementary]",
        *(f":is(div, ul, table):is(.{name}, #{name})" for name in FRAME_NAMES),
    ]
)
"""What surrounds the text of a page that does not mark its main part."""


class Markup(NamedTuple):
    url: str
    charset: str | None
    body: str
    """In base64."""


class Reading(NamedTuple):
    kind: str = "page"
    """Or a sitemap's root element: `urlset` or `sitemapindex`."""
    title: str = ""
    text: str = ""
    links: tuple[str, ...] = ()
    directives: tuple[str, ...] = ()
    error: str | None = None


def is_sitemap(body: bytes) -> bool:
    return body.startswith(GZIP_START) or bool(re.search(rb"<(\w+:)?(urlset|sitemapindex)[\s>/]", body[:2000]))


def directives_in(values: Iterable[str]) -> set[str]:
    """Reads robots tags and `X-Robots-Tag` headers. What follows another crawler's name is for that crawler."""
    found = set()
    for value in values:
        is_for_us = True
        for part in value.lower().split(","):
            name, colon, rest = map(str.strip, part.partition(":"))
            if colon and " " not in name and not name.startswith(("max-", "unavailable_after")):
                is_for_us = name == AGENT
                name = rest
            if is_for_us:
                found |= set(name.split())
    return found | ({"noindex", "nofollow"} if "none" in found else set())


def read_sitemap(body: bytes, url: str) -> Reading:
    from defusedxml.ElementTree import fromstring

    if body.startswith(GZIP_START):
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(SITEMAP_BYTES + 1)
    if len(body) > SITEMAP_BYTES:
        return Reading(error=f"The sitemap unpacks to more than {SITEMAP_BYTES >> 20} MB.")
    root = fromstring(body.strip())
    namespace, brace, kind = root.tag.rpartition("}")
    if kind not in ("urlset", "sitemapindex"):
        return Reading(error="This is neither a page nor a sitemap.")
    return Reading(kind, links=_addresses((loc.text or "" for loc in root.iterfind(f"*/{namespace}{brace}loc")), url))


def read_page(body: bytes, url: str, charset: str | None = None) -> Reading:
    from bs4 import BeautifulSoup

    page = BeautifulSoup(decode(body, charset), "html.parser")
    declared = page.select_one("base[href]")
    base = (declared and normalise(str(declared["href"]), url)) or url
    tags = page.select(f"meta[content]:is([name=robots i], [name={AGENT} i])")
    directives = directives_in(str(tag["content"]) for tag in tags)
    anchors = page.select(":is(a, area)[href]:not([rel~=nofollow i]), frame[src]")
    links = _addresses((str(anchor.get("href") or anchor.get("src") or "") for anchor in anchors), base)
    if target := _refresh_target(page):
        return Reading(links=_addresses([target], base), directives=tuple(directives))
    heading = page.select_one("title:not(svg *)") or page.select_one("h1")
    title = " ".join(heading.get_text().split()) if heading else ""
    return Reading("page", title, _main_text(page, base), links, tuple(directives))


def _addresses(links: Iterable[str], base: str) -> tuple[str, ...]:
    distinct = dict.fromkeys(link.partition("#")[0] for link in links)
    return tuple(dict.fromkeys(filter(None, (normalise(link, base) for link in distinct if link))))


def _refresh_target(page: "BeautifulSoup") -> str | None:
    """A static site redirects with a tag, as it cannot send a status."""
    tag = page.select_one("meta[http-equiv=refresh i][content]:not(noscript *)")
    found = tag and re.match(r"""\s*0\s*[;,]\s*url\s*=\s*['"]?([^'"]+)""", str(tag["content"]), re.IGNORECASE)
    return found[1] if found else None


def _main_text(page: "BeautifulSoup", base: str) -> str:
    """Goes by the page's own landmarks. Extractors that score paragraphs drop headings, tables or code from manuals."""
    from chalicelib.knowledge.formats.html import markdown_of

    articles = page.select("article")
    marked = page.select_one(":is(main, [role=main]):not([hidden])")
    if not marked and len(articles) == 1 and articles[0].h1:
        marked = articles[0]
    main = marked or page.body or page
    for part in main.select(NAVIGATION if marked else f"head, title, {NAVIGATION}, {FRAME}"):
        _drop(part, main)
    for image in main.select("img"):
        image.replace_with(str(image.get("alt", "")))
    for anchor in main.select("a[href]"):  # the addresses of a site's links to itself would crowd its passages
        if (target := normalise(str(anchor["href"]), base)) and origin_of(target) == origin_of(base):
            del anchor["href"]
    return markdown_of(str(main), base)


def _drop(part: "Tag", main: "Tag") -> None:
    """Keeps what is content after all: the page's heading, or a question that unfolds its answer."""
    if part.name == "button" and (part.has_attr("aria-expanded") or part.find_parent(re.compile("^h[1-6]$"))):
        return
    if part.h1 and part.name != "nav" and len(main.find_all("h1", limit=2)) == 1:
        part.insert_before(part.h1)
    part.extract()


def read(markup: Markup) -> Reading:
    body = base64.b64decode(markup.body)
    try:
        return read_sitemap(body, markup.url) if is_sitemap(body) else read_page(body, markup.url, markup.charset)
    except (MemoryError, RecursionError):
        return Reading(error="It is too large or too deeply nested to be read.")
    except Exception as error:
        return Reading(error=f"It cannot be read: {error!s:.200}")


def main() -> None:
    confine()
    readings = [read(Markup(*markup)) for markup in json.load(sys.stdin.buffer)]
    sys.stdout.buffer.write(json.dumps(readings, ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main()
