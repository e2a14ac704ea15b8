"""What a file is. Its first bytes count most, because clients often send a wrong or generic content type."""

import mimetypes
import re
from collections.abc import Iterable
from email.message import Message
from functools import cache
from pathlib import PurePosixPath

GENERIC = "application/octet-stream"
PDF, HTML, CSV, TSV = "application/pdf", "text/html", "text/csv", "text/tab-separated-values"
XLS = "application/vnd.ms-excel"
EML, RTF = "message/rfc822", "application/rtf"
EPUB, ODT = "application/epub+zip", "application/vnd.oasis.opendocument.text"
PICTURES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
"""The ones that vision models take."""

ZIP_START, OLE_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"

_OFFICE = "application/vnd.openxmlformats-officedocument"
_BY_SUFFIX = {
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".eml": EML,
    ".epub": EPUB,
    ".odt": ODT,
    ".rtf": RTF,
    ".md": "text/markdown",
    ".markdown": "text/markdown",
    ".webp": "image/webp",
    ".xhtml": HTML,
}
_BY_START = {
    b"%PDF-": PDF,
    b"{\\rtf": RTF,
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
}
_ALIASES = {"application/xhtml+xml": HTML, "application/csv": CSV, "text/x-csv": CSV, "text/rtf": RTF}
_VAGUE = {"", GENERIC, "binary/octet-stream", "application/x-www-form-urlencoded"}
_HASH_COMMENTED = re.compile(
    r".*\.(pyi?|rb|p[lm]|php|r|jl|exs?|(ba|z|k)?sh|ps1|ya?ml|toml|ini|cfg|conf|env|properties|tf|hcl|nix|mk|cmake|graphql)"
    r"|(.*[/.])?(dockerfile|makefile|gemfile|requirements\.txt)",
    re.IGNORECASE,
)


def signature_type(data: bytes) -> str | None:
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "image/webp"
    return next((found for start, found in _BY_START.items() if data.startswith(start)), None)


def served_type(data: bytes, given: Iterable[str | None], file_name: str) -> str:
    """Returns the first of the given types that says something."""
    telling = (content_type for content_type in given if content_type and essence(content_type) not in _VAGUE)
    return next(telling, None) or signature_type(data) or _by_name(file_name) or GENERIC


def real_type(data: bytes, content_type: str, file_name: str) -> str:
    declared = essence(content_type)
    # Windows calls a CSV file an Excel workbook.
    if declared in {*_VAGUE, "text/plain", XLS}:
        declared = _by_name(file_name) or declared
    if declared in _VAGUE and data[:100].lstrip(b"\xef\xbb\xbf \r\n").lower().startswith((b"<!doctype html", b"<html")):
        return HTML
    return signature_type(data) or _ALIASES.get(declared, declared) or GENERIC


def is_source_code(content_type: str, file_name: str) -> bool:
    """Whether a `#` begins a comment in the file. A web page may have such a file's name as its title."""
    return essence(content_type) not in (HTML, PDF, "text/markdown") and bool(_HASH_COMMENTED.fullmatch(file_name))


def essence(content_type: str) -> str:
    """Returns a media type in lower case and without its parameters."""
    return content_type.partition(";")[0].strip().lower()


def declared_charset(content_type: str) -> str | None:
    header = Message()
    header["Content-Type"] = content_type
    return header.get_content_charset()


def _by_name(file_name: str) -> str | None:
    suffix = PurePosixPath(file_name).suffix.lower()
    return _BY_SUFFIX.get(suffix) or _common_types().get(suffix)


@cache
def _common_types() -> dict[str, str]:
    """Returns Python's own table of types, and not the machine's, so that every server agrees."""
    return mimetypes.MimeTypes().types_map[True]
