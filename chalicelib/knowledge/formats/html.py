"""Web pages, as Markdown."""

from chalicelib.knowledge.formats.text import decode


def read_html(data: bytes) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(decode(data), "html.parser")
    for unseen in page.select("script, style, template, noscript, svg"):
        unseen.decompose()
    for embedded in page.select('img[src^="data:" i]'):
        embedded.replace_with(str(embedded.get("alt", "")))
    converter = MarkdownConverter(
        heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False, table_infer_header=True
    )
    return str(converter.convert_soup(page)).strip()
