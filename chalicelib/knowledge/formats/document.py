"""What a reader gives, and how it fails."""

from typing import NamedTuple


class Unreadable(Exception):
    """A file has no text that can be read. The message is a sentence that says why."""


class Oversized(Unreadable):
    pass


class ParseRequest(NamedTuple):
    media_type: str
    most_scans: int = 0
    """How many scanned pages to render."""
    base_url: str | None = None
    """Where a web page came from, to make its links absolute."""
    charset: str | None = None
    """The encoding that the file's content type declares."""


class ParsedFile(NamedTuple):
    pages: list[str]
    paged: bool = False
    """Whether `pages` are pages or slides that a person could turn to."""
    scans: dict[int, str | None] | None = None
    """Pages that are pictures with no text, by index: each as a PNG in base64, if it was rendered."""
    warnings: tuple[str, ...] = ()
    """A sentence for each part that could not be read."""
