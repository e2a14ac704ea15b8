"""Compares the files of a knowledge base's folder with its documents."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from chalicelib.platform.errors import SkerryError
from chalicelib.resources.knowledge import Document

from .folder import DocumentSettings, Folder
from .kinds import Json

COMPARED = ("file_name", "description", "source_url", "metadata", "group_id")
MADE_BY_A_PROJECT = "project:"


@dataclass
class DocumentChanges:
    uploads: dict[Path, Json] = field(default_factory=dict)
    """The files to send, each with its document's fields."""
    replaced: dict[Path, Document] = field(default_factory=dict)
    left_over: list[Document] = field(default_factory=list)
    """The project made these, and no longer has their files."""
    others: list[Document] = field(default_factory=list)


def compare_documents(folder: Folder, files: dict[Path, DocumentSettings], stored: list[Document]) -> DocumentChanges:
    """A document's `externalId` says which project made it. A file also takes over a document that has its name."""
    own = "file:" if folder.is_assistant else f"{MADE_BY_A_PROJECT}{folder.name}/"
    free = {each.id: each for each in stored if not folder.is_assistant or (each.external_id or "").startswith(own)}
    by_external_id = {each.external_id: each for each in free.values()}
    wanted: dict[Path, str] = {}
    taken: set[str] = set()
    for path, settings in files.items():
        made = path.resolve().as_uri() if folder.is_assistant else own + settings.file_name
        while made in taken:  # two files have one `fileName`
            made += "+"
        taken.add(made)
        wanted[path] = settings.external_id or made
    found = {path: free.pop(by_external_id[name].id, None) for path, name in wanted.items() if name in by_external_id}
    by_name: dict[str, list[Document]] = {}
    for document in free.values():
        by_name.setdefault(document.file_name, []).append(document)
    changes = DocumentChanges()
    for path, settings in files.items():
        old = found.get(path)
        if not old and not settings.external_id and (namesakes := by_name.get(settings.file_name)):
            old = next((each for each in namesakes if _is_same(path, settings, each)), namesakes[0])
            namesakes.remove(free.pop(old.id))
        if old and _is_same(path, settings, old):
            continue
        external_id = (old and old.external_id) or wanted[path]
        changes.uploads[path] = settings.model_copy(update={"external_id": external_id, "checksums": None}).to_json()
        if old:
            changes.replaced[path] = old
    for document in free.values():
        (changes.left_over if (document.external_id or "").startswith(own) else changes.others).append(document)
    return changes


def checksum_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise SkerryError(f"Cannot read {path}: {error.strerror}.") from None


def _is_same(path: Path, settings: DocumentSettings, document: Document) -> bool:
    """A document that failed is sent again, so that the command goes on failing until it is put right."""
    checksum, pulled = checksum_of(path), settings.checksums
    return (
        document.status != "failed"
        and document.checksum in (checksum, pulled.original if pulled and pulled.text == checksum else checksum)
        and all((getattr(settings, name) or None) == (getattr(document, name) or None) for name in COMPARED)
    )
