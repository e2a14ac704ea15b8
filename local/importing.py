"""Sends files and sites to a knowledge base, files in as few requests as fit, and follows their indexing."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import sleep
from typing import Any

import httpx2
import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from chalicelib.knowledge.sites.records import Source
from chalicelib.knowledge.sites.urls import normalise
from chalicelib.platform.errors import SkerryError
from chalicelib.resources.base import JsonObject
from chalicelib.resources.knowledge import Document, KnowledgeBase

from .api_client import ErrorReply
from .file_sources import INLINE_BYTES, SLOW_REPLY_SECONDS, file_source

Upload = dict[str, Any]

BATCH_FILES = 500
BATCH_CHARACTERS = INLINE_BYTES * 3 // 2
LONGEST_POLL_SECONDS = 2


def import_files(api: httpx2.Client, base_name: str, paths: Sequence[Path], *, prune: bool = False) -> None:
    """`prune` removes what was added from these folders and has left them."""
    files = {file.resolve(): name for path in paths for file, name in files_in(path)}
    if not (files or prune):
        raise SkerryError("There are no files to add. Hidden files in folders are left out.")
    base = _find_base(api, base_name)
    ready = send_files(
        api, base.id, {path: {"fileName": name, "externalId": path.as_uri()} for path, name in files.items()}
    )
    folders = tuple(f"{path.resolve().as_uri().removesuffix('/')}/" for path in paths)
    kept = {path.as_uri() for path in files}
    for document in _listed(api, base.id) if prune else []:
        if (document.external_id or "").startswith(folders) and document.external_id not in kept:
            api.delete(f"/knowledge/bases/{base.id}/documents/{document.id}")
            typer.echo(f"Removed {document.file_name}.")
    typer.echo(f"Indexed {len(ready)} of {len(files)} files in {base.name} ({base.id}).")
    if len(ready) < len(files):
        raise typer.Exit(1)


def send_files(api: httpx2.Client, base_id: str, files: Mapping[Path, Upload]) -> list[Document]:
    """Sends each file with its document's fields, reports those that fail, and returns those that were indexed."""
    with _importing(api) as work:
        for batch in work.batches(files):
            work.send(base_id, batch)
        documents = work.wait(base_id)
    for problem in (*work.problems, *(f"{one.file_name}: {one.error}" for one in documents if one.error)):
        typer.echo(problem, err=True)
    return [document for document in documents if document.status == "ready"]


def import_site(api: httpx2.Client, base_name: str, url: str, settings: JsonObject) -> None:
    """Follows a site, or syncs the source that follows it already, with any settings that are given."""
    base = _find_base(api, base_name)
    with _importing(api) as work:
        source = work.wait_for_sync(work.start_sync(base, url, settings))
    for failure in source.failures:
        typer.echo(f"{failure.url}: {failure.error}", err=True)
    if source.warning:
        typer.echo(source.warning, err=True)
    if source.error:
        typer.echo(f"The sync of {source.url} failed, and removed nothing. {source.error}", err=True)
        raise typer.Exit(1)
    counts = ", ".join(f"{count} {name}" for name, count in source.counts)
    typer.echo(f"Synced {source.url} into {base.name} ({base.id}): {counts}.")


@contextmanager
def _importing(api: httpx2.Client) -> Iterator["_Import"]:
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as progress:
        yield _Import(api, progress)


def files_in(path: Path) -> Iterator[tuple[Path, str]]:
    """Each file with its name in the base: its path from the folder that was given."""
    if not path.is_dir():
        yield path, path.name
        return
    for folder, folders, names in os.walk(path, onerror=_refuse_folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from ((file, file.relative_to(path).as_posix()) for file in files if file.is_file())


def _refuse_folder(error: OSError) -> None:
    raise SkerryError(f"Cannot read {error.filename}: {error.strerror}.")


def _find_base(api: httpx2.Client, name: str) -> KnowledgeBase:
    listed = api.get("/knowledge/bases").json()["bases"]
    bases = [base for base in map(KnowledgeBase.model_validate, listed) if name in (base.id, base.name)]
    if len(bases) > 1:
        raise SkerryError(f"Several bases are named {name!r}. Give an id: {', '.join(base.id for base in bases)}.")
    if bases:
        return bases[0]
    if name.startswith("kb_"):
        raise SkerryError(f"There is no knowledge base with the id {name!r}.")
    created = api.post("/knowledge/bases", json={"name": name})
    return KnowledgeBase.model_validate(created.json()["base"])


def _listed(api: httpx2.Client, base_id: str, **query: str) -> list[Document]:
    reply = api.get(f"/knowledge/bases/{base_id}/documents", params=query)
    return [Document.model_validate(one) for one in reply.json()["documents"]]


@dataclass
class _Import:
    api: httpx2.Client
    progress: Progress
    sent: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)

    def batches(self, files: Mapping[Path, Upload]) -> Iterator[list[Upload]]:
        batch: list[Upload] = []
        size = 0
        for path, fields in self.progress.track(files.items(), description="Uploading"):
            shown = os.fsencode(fields["fileName"]).decode(errors="replace")
            try:
                source = file_source(self.api, path)
            except SkerryError as error:
                self.problems.append(f"{shown}: {error}")
                continue
            upload = {**fields, "fileName": shown, **source}
            length = sum(len(str(value)) for value in upload.values())
            if batch and (len(batch) == BATCH_FILES or size + length > BATCH_CHARACTERS):
                yield batch
                batch, size = [], 0
            batch.append(upload)
            size += length
            if "uploadId" in upload:  # it expires, so it does not wait for a full batch
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def send(self, base_id: str, batch: list[Upload]) -> None:
        """One refused file fails its whole request, which is then halved until that file is alone."""
        path = f"/knowledge/bases/{base_id}/documents"
        try:
            reply = self.api.post(path, json={"documents": batch}, timeout=SLOW_REPLY_SECONDS)
        except ErrorReply as error:
            if error.status not in (400, 413):
                raise
            if len(batch) == 1:
                self.problems.append(f"{batch[0]['fileName']}: {str(error).removeprefix('documents.0.')}")
            else:
                self.send(base_id, batch[: len(batch) // 2])
                self.send(base_id, batch[len(batch) // 2 :])
        else:
            self.sent |= {document["id"] for document in reply.json()["documents"]}

    def wait(self, base_id: str) -> list[Document]:
        bar, pause = self.progress.add_task("Indexing", total=len(self.sent)), 0.2
        while waiting := self._documents(base_id, status="indexing"):
            self.progress.update(bar, completed=len(self.sent) - len(waiting))
            sleep(pause := min(pause * 1.5, LONGEST_POLL_SECONDS))
        self.progress.update(bar, completed=len(self.sent))
        return self._documents(base_id)

    def _documents(self, base_id: str, **query: str) -> list[Document]:
        return [document for document in _listed(self.api, base_id, **query) if document.id in self.sent]

    def start_sync(self, base: KnowledgeBase, url: str, settings: JsonObject) -> str:
        """Returns the source's path."""
        sources = f"/knowledge/bases/{base.id}/sources"
        listed = self.api.get(sources).json()["sources"]
        if known := next((source["id"] for source in listed if source["url"] == normalise(url)), None):
            if settings:
                self.api.patch(f"{sources}/{known}", json=settings)
            self.api.post(f"{sources}/{known}/sync")
            return f"{sources}/{known}"
        created = self.api.post(sources, json={"url": url, **settings})
        return f"{sources}/{created.json()['source']['id']}"

    def wait_for_sync(self, path: str) -> Source:
        bar, pause = self.progress.add_task("Syncing", total=None), 0.2
        while True:
            source = Source.model_validate(self.api.get(path).json()["source"])
            self.progress.update(bar, completed=source.visited, total=source.visited + source.queued or None)
            if source.status != "syncing":
                return source
            sleep(pause := min(pause * 1.5, LONGEST_POLL_SECONDS))
