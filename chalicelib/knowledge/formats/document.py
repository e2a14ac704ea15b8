"""What a reader gives, and how it fails."""

from typing import NamedTuple


class Unreadable(Exception):
    """The message is a sentence that says why the file has no text."""


class Oversized(Unreadable):
    pass


class Request(NamedTuple):
    media_type: str
    most_scans: int = 0
    """How many scanned pages to render."""
    base_url: str | None = None
    """Where a web page came from, to make its links absolute."""


class ParsedFile(NamedTuple):
    pages: list[str]
    paged: bool = False
    """Whether `pages` are pages or slides that a person could turn to."""
    scans: dict[int, str | None] | None = None
    """Pages that are pictures with no text, by index: each as a PNG in base64, if it was rendered."""
