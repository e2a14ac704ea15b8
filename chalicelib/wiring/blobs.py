"""Which blobs each stored item names. Blobs cannot be listed, so checking and moving a store both go by this."""

from collections.abc import Iterator
from typing import NamedTuple

from chalicelib.knowledge.index.state import MANIFEST, Manifest
from chalicelib.platform.damage import parse_if_sound
from chalicelib.platform.spill import blob_key
from chalicelib.platform.table import SPILLED, Item
from chalicelib.resources.knowledge import StoredDocument


class NamedBlob(NamedTuple):
    key: str
    is_needed: bool = False
    """Its absence is damage. The others exist only for a while, or only for some records."""


def spilled_blob(item: Item) -> str | None:
    return blob_key(item.key, item.version) if item.version.endswith(SPILLED) else None


def blobs_of(item: Item) -> Iterator[NamedBlob]:
    """Those that its value names, so a value that has spilled must be filled in first."""
    match item.key.partition.split("#"), item.key.sort:
        case [profile, "attachments"], attachment_id:
            yield NamedBlob(f"attachments/{profile}/{attachment_id}/bytes", is_needed=True)
            yield NamedBlob(f"attachments/{profile}/{attachment_id}/text")
        case [profile, "uploads"], upload_id:
            yield NamedBlob(f"uploads/{profile}/{upload_id}")
        case [profile, "knowledge", base, "documents"], _ if document := parse_if_sound(item, StoredDocument):
            for revision in document.revisions:
                yield from (NamedBlob(f"knowledge/{profile}/{base}/{kind}/{revision}") for kind in ("files", "texts"))
        case [profile, "knowledge", base, "index"], sort if sort == MANIFEST:
            for segment in (parse_if_sound(item, Manifest) or Manifest()).segments:
                yield NamedBlob(f"knowledge/{profile}/{base}/segments/{segment.id}", is_needed=True)
