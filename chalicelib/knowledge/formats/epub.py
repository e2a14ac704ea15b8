"""Reads an e-book: its chapters are web pages, listed in reading order by the book's spine."""

import posixpath
import re
from urllib.parse import unquote

from chalicelib.knowledge.formats.document import ParsedFile, Unreadable
from chalicelib.knowledge.formats.html import markdown_of
from chalicelib.knowledge.formats.package import EPUB_CONTAINER, Package
from chalicelib.knowledge.formats.text import decode

ENCRYPTION = "META-INF/encryption.xml"


def read_epub(package: Package) -> ParsedFile:
    path = next(package.xml(EPUB_CONTAINER).iterfind(".//{*}rootfile")).get("full-path", "")
    book = package.xml(path)
    files = {
        item.get("id"): posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(item.get("href", ""))))
        for item in book.iterfind("{*}manifest/{*}item")
    }
    chapters = [files.get(item.get("idref"), "") for item in book.iterfind("{*}spine/{*}itemref")]
    locks = package.xml(ENCRYPTION if ENCRYPTION in package.names else None).iterfind(".//{*}CipherReference")
    if {unquote(lock.get("URI", "")) for lock in locks} & set(chapters):
        raise Unreadable("The e-book is encrypted. Upload a copy without DRM.")
    sheets = (name for name in files.values() if name.endswith(".css") and name in package.names)
    style = "".join(package.read(name).decode(errors="replace") for name in sheets)
    texts = (_chapter(decode(package.read(name)), style) for name in chapters if name in package.names)
    missing = (f'The chapter "{name}" is missing from the e-book.' for name in chapters if name not in package.names)
    return ParsedFile(["\n\n".join(filter(None, texts))], warnings=tuple(missing))


def _chapter(xhtml: str, style: str) -> str:
    """Reads the body alone, because the title in a chapter's head is not shown. The style tells of superscripts."""
    start = re.search(r"<body\b", xhtml)
    head, body = (xhtml[: start.start()], xhtml[start.start() :]) if start else ("", xhtml)
    own_style = "".join(re.findall(r"<style[^<>]*>([^<]*)", head))
    return markdown_of(f"<style>{style}{own_style}</style>{body}")
