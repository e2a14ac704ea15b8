"""Prints a plan, and carries it out."""

import sys
from collections import Counter
from collections.abc import Iterator

import httpx2
import typer

from chalicelib.platform.errors import SkerryError
from chalicelib.resources.projects import AppliedRecord

from ..api_client import ErrorReply
from ..importing import send_files
from .documents import DocumentChanges
from .folder import Folder, Item
from .kinds import AGENTS, BASES, SOURCES, Json, with_nulls
from .planning import Plan, Step
from .remote import Remote, Stored
from .values import differences, replacing
from .yaml_files import Mistakes

VERBS = {"+": "create", "~": "change", "-": "remove"}


def apply(api: httpx2.Client, folder: Folder, *, prune: bool = False, dry_run: bool = False) -> None:
    for note in folder.notes:
        typer.echo(note, err=True)
    try:
        plan = Plan(Remote(api), folder, prune=prune)
    except Mistakes as error:
        raise Mistakes([f"Nothing was changed, because of {_count(len(error.lines))}.", *error.lines]) from None
    except (ErrorReply, httpx2.TransportError):
        for line in folder.mistakes:  # these need no server
            typer.echo(line, err=True)
        raise
    lines = list(_lines(plan))
    for sign, text in lines:
        typer.echo(f"{sign} {text}")
    counts = Counter(sign for sign, _ in lines if sign in VERBS)
    summary = ", ".join(f"{counts[sign]} to {verb}" for sign, verb in VERBS.items())
    typer.echo(f"Plan: {summary}." if counts else "No changes.")
    if dry_run:
        return
    if not _Applying(plan).run():
        raise SkerryError("Some files could not be indexed. All else is applied.")
    if counts:
        typer.echo("Applied.")


def _count(mistakes: int) -> str:
    return "1 mistake" if mistakes == 1 else f"{mistakes} mistakes"


def _prunes_documents(plan: Plan) -> bool:
    return plan.prune or plan.folder.is_assistant


def _lines(plan: Plan) -> Iterator[tuple[str, str]]:
    """They name fields and never show a value, which may be a secret."""
    for item, step in plan.steps.items():
        name = f"{item.kind.noun} {item.key}"
        if not step.stored:
            yield "+", name
        elif step.changed:
            more = f" and {len(step.changed) - 8} more" if len(step.changed) > 8 else ""
            yield "~", f"{name}: {', '.join(step.changed[:8])}{more}"
        for path, fields in step.documents.uploads.items():
            shown = fields["fileName"].encode(errors="replace").decode()
            yield "~" if path in step.documents.replaced else "+", f"document {item.key}/{shown}"
        for document in step.documents.left_over:
            name = f"document {item.key}/{document.file_name}"
            yield (
                ("-", name) if _prunes_documents(plan) else (" ", f"{name} has no file, and stays: --prune removes it")
            )
    for left in [] if plan.folder.is_assistant else plan.left_over:
        name = f"{left.stored.kind.noun} {left.applied.key}"
        yield (" ", f"{name} has no file, and stays: {left.kept_because}") if left.kept_because else ("-", name)
        for document in left.documents.left_over if left.kept_because else []:
            yield "-", f"document {left.applied.key}/{document.file_name}"


class _Applying:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.api = plan, plan.remote.api
        self.before = plan.remote.projects.get(plan.folder.name, [])
        self.records = {(each.kind, each.id): each for each in self.before}

    def run(self) -> bool:
        """Returns whether every file was indexed. What was done is noted on the server, even if a step fails."""
        indexed = True
        try:
            for step in self.plan.steps.values():
                stored = self._save(step)
                indexed &= self._send_documents(step, stored)
            for step in self.plan.steps.values():
                if step.stored and _prunes_documents(self.plan):
                    self._remove_documents(step.stored, step.documents)
            for left in self.plan.left_over:
                if left.kept_because:
                    self._remove_documents(left.stored, left.documents)
                else:
                    self.api.delete(left.stored.path)
            kept = [step.stored for step in self.plan.steps.values() if step.stored]
            kept += [left.stored for left in self.plan.left_over if left.kept_because]
            self.records = {(one.kind.folder, one.id): self.records[one.kind.folder, one.id] for one in kept}
        finally:
            if self.records != {(each.kind, each.id): each for each in self.before}:
                records = [each.to_json() for each in self.records.values()]
                self.api.post("/projects", json={"id": self.plan.folder.name, "records": records})
        return indexed

    def _save(self, step: Step) -> Stored:
        item, stored = step.item, step.stored
        made = not stored or bool(step.applied and step.applied.made)
        fingerprint = step.applied.fingerprint if step.applied else None
        if not stored or step.changed:
            base = self.plan.steps[item.base].stored if item.base else None
            stored, reply = self._send(item, stored, base)
            if item.kind is AGENTS and differences(stored.fields, self.plan.body(item)):
                stored, reply = self._send(item, stored, base)  # it became an assistant, and got a default that is off
            step.stored = stored
            fingerprint = self.plan.fingerprint(item, stored)
            self._tell(step, reply)
        self.records[item.kind.folder, stored.id] = AppliedRecord(
            kind=item.kind.folder,
            key=item.key,
            id=stored.id,
            created_at=stored.record["createdAt"],
            made=made,
            fingerprint=fingerprint,
            templates=item.templates,
        )
        return stored

    def _send(self, item: Item, old: Stored | None, base: Stored | None) -> tuple[Stored, Json]:
        """Returns the record as it now is, and the whole reply."""
        body = self.plan.body(item)
        try:
            if old:
                patch = {name: value for name, value in replacing(old.fields, body).items() if name != "id"}
                reply = self.api.patch(old.path, json=patch).json()
            else:
                reply = self.api.post(item.kind.route.format(base=base and base.id), json=with_nulls(body)).json()
        except ErrorReply as error:
            stopped = (
                f"The {item.kind.noun} {item.key} was refused. The steps before it are done; apply again to go on."
            )
            raise Mistakes([stopped, *item.file.mistakes_of(error)]) from None
        return Stored(item.kind, self.plan.remote.with_masks(item.kind, reply[item.kind.envelope]), base), reply

    def _tell(self, step: Step, reply: Json) -> None:
        for warning in reply.get("warnings", []):
            typer.echo(f"{step.item.file.path}: warning: {warning}", err=True)
        if step.item.kind is SOURCES:
            typer.echo(f"The server syncs {step.item.key} in the background.")
        if secret := reply.get("webhookSecret"):
            rotate = f"comes from POST /v1/triggers/{reply['trigger']['id']}/rotate-secret"  # a log is no place for it
            shown = f"is shown only now: {secret}" if sys.stdout.isatty() else rotate
            typer.echo(f"The webhook {step.item.key} is at {reply['webhookUrl']}. Its secret {shown}")

    def _send_documents(self, step: Step, base: Stored) -> bool:
        changes, total = step.documents, len(step.item.documents)
        sent = send_files(self.api, base.id, changes.uploads) if changes.uploads else []
        ready = {each.external_id for each in sent}
        if changes.uploads or (self.plan.folder.is_assistant and step.item.kind is BASES):
            count = total - len(changes.uploads) + len(sent)
            typer.echo(f"Indexed {count} of {total} files in {base.record['name']} ({base.id}).")
        for path, old in changes.replaced.items():
            if not old.external_id and changes.uploads[path]["externalId"] in ready:  # no upload can replace it
                self.api.delete(f"{base.path}/documents/{old.id}")
        return len(sent) == len(changes.uploads)

    def _remove_documents(self, base: Stored, changes: DocumentChanges) -> None:
        for document in changes.left_over:
            self.api.delete(f"{base.path}/documents/{document.id}")
            typer.echo(f"Removed {document.file_name}.")
