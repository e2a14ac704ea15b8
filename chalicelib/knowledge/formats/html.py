"""Web pages, as Markdown."""

from urllib.parse import urljoin

from chalicelib.knowledge.formats.text import decode


def read_html(data: bytes, base_url: str | None) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(decode(data), "html.parser")
    for unseen in page.select("script, style, template, noscript, svg"):
        unseen.decompose()
    for embedded in page.select('img[src^="data:" i]'):
        embedded.replace_with(str(embedded.get("alt", "")))
    if base_url:
        declared = page.select_one("base[href]")
        base_url = _absolute(base_url, str(declared["href"])) if declared else base_url
        for name, link in (("a", "href"), ("img", "src")):
            for element in page.select(f"{name}[{link}]"):
                element[link] = _absolute(base_url, str(element[link]))
    converter = MarkdownConverter(
        heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False, table_infer_header=True
    )
    return str(converter.convert_soup(page)).strip()


def _absolute(base_url: str, link: str) -> str:
    try:
        return urljoin(base_url, link)
    except ValueError:
        return link
