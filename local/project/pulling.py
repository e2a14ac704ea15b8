"""Writes what a server holds as a project folder."""

import hashlib
import re
from pathlib import Path, PurePosixPath

import httpx2
import typer

from chalicelib.platform.errors import SkerryError
from chalicelib.resources.agent_secrets import MASK
from chalicelib.resources.knowledge import Document, DocumentFields
from chalicelib.resources.projects import AppliedRecord
from chalicelib.resources.yaml_text import as_yaml
from chalicelib.tools.windows import MAX_LENGTH

from ..api_client import ErrorReply
from .documents import MADE_BY_A_PROJECT, checksum_of
from .folder import FOLDERS, SETTINGS_FILE, yaml_file
from .kinds import BASES, FUNCTIONS, SERVERS, SOURCES, TOOL, Json, Kind, with_nulls
from .remote import Remote, Stored, names_a_tool
from .starter import settings_for, write_files
from .values import VARIABLE, holder_of, map_strings, strings_at
from .yaml_files import Location

TEXT_SUFFIXES = {"text/markdown": (".md", ".markdown"), "text/plain": (".txt",)}
SOURCE_SUFFIXES = {"javascript": ".js", "python": ".py"}


def pull(api: httpx2.Client, root: Path, *, force: bool = False) -> None:
    """Reads everything first, so a failure leaves the folder as it was."""
    pulling = _Pulling(Remote(api), root)
    if not (root.is_dir() and any((root / name).is_dir() for name in FOLDERS)) and not yaml_file(root / SETTINGS_FILE):
        pulling.files[root / SETTINGS_FILE] = settings_for(root).encode()
    for stored, key in pulling.keys.items():
        pulling.add(stored, key)
    changed = {
        path: data
        for path, data in pulling.files.items()
        if not (path.is_file() and checksum_of(path) == _sha256(data))
    }
    if (overwritten := [*filter(Path.exists, changed), *pulling.outdated]) and not force:
        listed = "".join(f"\n{path}" for path in overwritten)
        raise SkerryError(
            f"Nothing was written, because these files differ from the server's. --force replaces them.{listed}"
        )
    write_files(changed)
    for path in pulling.outdated:
        path.unlink()
    typer.echo(f"Pulled {len(pulling.keys)} records into {root}, and wrote {len(changed)} files.")
    if pulling.variables:
        typer.echo(f"Before you apply it, set these variables: {', '.join(sorted(pulling.variables))}.")


def _unique(name: str, taken: set[str], suffix: str = "") -> str:
    """Some file systems take two names that differ only in case for one."""
    candidate, number = name + suffix, 1
    while candidate.casefold() in taken:
        candidate = f"{name}-{(number := number + 1)}{suffix}"
    taken.add(candidate.casefold())
    return candidate


def _file_name(name: str) -> str:
    """One part of a path that is valid on every system, is not hidden, and leads nowhere else."""
    safe = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "-", name).strip(". ")
    return safe.encode()[:200].decode(errors="ignore") or "unnamed"


def _dump(fields: Json) -> bytes:
    return as_yaml(fields).encode()


def _without_defaults(kind: Kind, fields: Json) -> Json:
    return kind.shape.model_validate(fields).model_dump(mode="json", exclude_none=True, exclude_defaults=True)


class _Pulling:
    def __init__(self, remote: Remote, root: Path) -> None:
        self.remote, self.root = remote, root
        self.files: dict[Path, bytes] = {}
        self.outdated: list[Path] = []
        """Files of which the server has another version, that is pulled under another name."""
        self.variables: set[str] = set()
        self.keys: dict[Stored, str] = {}
        self._generated: set[str] = set()
        for kind in FOLDERS.values():
            taken: set[str] = set()
            for stored in (each for each in remote.records(kind) if each.record.get("source") != "builtin"):
                applied = self._applied(stored)
                name = applied.key if applied else stored.fields.get(kind.identity) or stored.fields["prompt"][:40]
                self.keys[stored] = _unique(_file_name(name), taken)

    def _applied(self, stored: Stored) -> AppliedRecord | None:
        listed = (each for records in self.remote.projects.values() for each in records if each.id == stored.id)
        return next(filter(stored.is_listed_as, listed), None)

    def add(self, stored: Stored, key: str) -> None:
        kind, fields = stored.kind, _without_defaults(stored.kind, stored.fields)
        path = self.root / kind.folder / f"{key}.yaml"
        path = yaml_file(path) or path
        self._make_references_portable(kind, fields, path)
        fields = with_nulls(fields)
        if kind is BASES:
            sources = [_without_defaults(SOURCES, each.fields) for each in self.remote.records(SOURCES, stored)]
            documents = self._add_documents(stored, path.with_suffix(""))
            fields |= {name: value for name, value in (("sources", sources), ("documents", documents)) if value}
        applied = self._applied(stored)
        templates = applied.templates if applied else {}
        written = map_strings(fields, lambda *found: self._with_variables(key, kind, templates, *found))
        for location, text in strings_at(fields, ".".join(kind.text)) if kind.text else ():
            has_variables = "/" + "/".join(kind.text) in templates
            survives_as_a_file = "\r" not in text and not text.startswith("\ufeff")
            if (kind is FUNCTIONS or "\n" in text) and survives_as_a_file and not has_variables:
                beside = path.with_suffix(SOURCE_SUFFIXES[fields["language"]] if kind is FUNCTIONS else ".md")
                self.files[beside], holder_of(written, location)[location[-1]] = text.encode(), {"file": beside.name}
        self.files[path] = _dump(dict(sorted(written.items(), key=lambda field: field[0] != kind.identity)))

    def _with_variables(
        self, key: str, kind: Kind, templates: dict[str, str], text: str, location: Location, label: str
    ) -> str:
        """A value that was applied from variables gets them back, and any other secret gets a new one."""
        if kind is FUNCTIONS and location == FUNCTIONS.text:
            return text
        if template := templates.get(label):
            if text != MASK and not all(part in text for part in VARIABLE.split(template)[::3]):
                typer.echo(f"{key}{label}: Its change on the server is not pulled, as it may hold a secret.", err=True)
            self.variables |= {found["name"] for found in VARIABLE.finditer(template) if not found["escaped"]}
            return template
        if text == MASK:
            parts = re.sub(r"/(defaultSettings|assistant|apiCatalogs|helpDesks|channels|headers|env)(?=/)", "", label)
            words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", f"{key}{parts}")
            name = _unique(re.sub(r"^(?=\d)", "_", "_".join(words).upper()), self._generated).replace("-", "_")
            self.variables.add(name)
            return f"${{{name}}}"
        return VARIABLE.sub(lambda found: f"${found[0]}", text)

    def _make_references_portable(self, kind: Kind, fields: Json, path: Path) -> None:
        """Ids of bases and functions differ on each server, so names take their place. What is gone is left out."""
        bases = {stored.id: key for stored, key in self.keys.items() if stored.kind is BASES}
        functions = {each.id: each.fields["name"] for each in self.remote.records(FUNCTIONS)}
        tools = {*functions.values(), *self.remote.built_in_tools}
        servers = {each.id for each in self.remote.records(SERVERS)}
        for pattern, noun in kind.references.items():
            for location, name in reversed(list(strings_at(fields, pattern))) if noun in (BASES.noun, TOOL) else ():
                portable = bases.get(name) if noun == BASES.noun else functions.get(name)
                if noun == TOOL and names_a_tool(name, tools, servers):
                    continue
                holder = holder_of(fields, location)
                value = holder.pop(location[-1])
                if not portable:
                    typer.echo(f"{path}: The {noun} {name} no longer exists, and is left out.", err=True)
                elif isinstance(holder, dict):
                    holder.setdefault(portable, value)
                else:
                    holder.insert(location[-1], portable)

    def _add_documents(self, base: Stored, folder: Path) -> Json:
        """The server keeps a file's text and not its bytes. Returns the settings of the documents that need any."""
        described: Json = {}
        taken: set[str] = set()
        for document in self.remote.documents(base):
            settings = document.narrow_to(DocumentFields).to_json()
            if (document.external_id or "").startswith((MADE_BY_A_PROJECT, "file:")):
                del settings["externalId"]
            name = PurePosixPath(*map(_file_name, document.file_name.split("/")))
            original = folder / name
            if original.is_file() and checksum_of(original) == document.checksum:
                written = _unique(str(name), taken)
                self.files[folder / written] = original.read_bytes()
            elif (text := self._text(base, document)) is None:
                continue
            else:
                is_text = name.suffix.lower() in TEXT_SUFFIXES.get(document.content_type.partition(";")[0], ())
                stem, suffix = (name.with_suffix(""), name.suffix) if is_text else (name, ".md")
                written = _unique(str(stem), taken, suffix)
                if not is_text:
                    settings["contentType"] = "text/markdown"
                    self.outdated += [original] if original.is_file() and original not in self.files else []
                data = text.encode()
                if _sha256(data + b"\n") == document.checksum:  # extraction trims the last line's end
                    data += b"\n"
                if document.checksum and document.checksum != _sha256(data):
                    settings["checksums"] = {"original": document.checksum, "text": _sha256(data)}
                self.files[folder / written] = data
            if written == document.file_name:
                del settings["fileName"]
            if settings:
                described[written] = settings
        return described

    def _text(self, base: Stored, document: Document) -> str | None:
        text, path = "", f"{base.path}/documents/{document.id}/text"
        try:
            while True:
                window = self.remote.api.get(path, params={"offset": len(text), "length": MAX_LENGTH}).json()
                text += str(window["content"])
                if len(text) >= window["totalLength"]:
                    return text
        except ErrorReply as error:
            if error.code != "no_text" or document.status != "failed":
                raise SkerryError(f"Nothing was written. {error}") from None
            typer.echo(f"{error} It is left out.", err=True)
            return None


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
