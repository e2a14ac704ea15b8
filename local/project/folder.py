"""Reads a project folder, and collects every mistake that shows without a server."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from chalicelib.knowledge.sites.records import SourceFields
from chalicelib.platform.errors import Invalid, SkerryError
from chalicelib.resources.agents import NewAgent
from chalicelib.resources.base import CamelModel, Name, parse_input
from chalicelib.resources.knowledge import DocumentFields, NewBase
from chalicelib.resources.uploads import UPLOAD_BYTES, ContentType

from ..importing import files_in
from .kinds import AGENTS, BASES, FUNCTIONS, KINDS, SOURCES, Json, Kind, ProjectSettings
from .values import VARIABLE, holder_of, map_strings
from .yaml_files import Location, Mistakes, YamlFile, read_yaml, suggestion

SETTINGS_FILE = "skerry.yaml"
SUFFIXES = (".yaml", ".yml")
FOLDERS = {kind.folder: kind for kind in KINDS if kind is not SOURCES}


class Extraction(CamelModel):
    """Says that a pulled text, while it is not edited, stands for the file that it was extracted from."""

    original: str
    text: str


class DocumentSettings(DocumentFields):
    file_name: Name = ""
    content_type: ContentType | None = None
    checksums: Extraction | None = None


class BaseFile(NewBase):
    """The content of `knowledge/BASE.yaml`."""

    sources: list[SourceFields] = Field(default_factory=list)
    documents: dict[str, DocumentSettings] = Field(default_factory=dict)


@dataclass(eq=False)
class Item:
    """One record as the project wants it."""

    kind: Kind
    key: str
    file: YamlFile
    fields: Json = field(default_factory=dict)
    """Empty if the file has a mistake."""
    templates: dict[str, str] = field(default_factory=dict)
    base: "Item | None" = None
    """The knowledge base of a site."""
    documents: dict[Path, DocumentSettings] = field(default_factory=dict)
    """The files of a knowledge base."""
    is_described: bool = True
    """A base that is only a folder leaves its settings as they are."""

    @property
    def identity(self) -> str | None:
        given = (self.fields or self.file.data).get(self.kind.identity)
        return None if given is None else str(given)


@dataclass
class Folder:
    name: str
    items: list[Item] = field(default_factory=list)
    mistakes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_assistant: bool = False
    """It is a folder for `skerry assistant load`, whose base holds exactly its files."""


def read_project(root: Path, environment: Mapping[str, str]) -> Folder:
    reader = _Reader(root, environment, Folder(default_name(root)))
    if settings := yaml_file(root / SETTINGS_FILE):
        with reader.collecting():
            reader.folder.name = read_yaml(settings, ProjectSettings).name
    for path in _listed(root):
        if path.is_dir() and path.name in FOLDERS:
            reader.read_kind(FOLDERS[path.name], path)
        elif path.is_dir() and (hint := suggestion(path.name.lower(), FOLDERS)):
            reader.folder.mistakes.append(f"{path}: A project has no such folder.{hint}")
    if not (settings or reader.folder.mistakes or any((root / name).is_dir() for name in FOLDERS)):
        raise SkerryError(f"{root} is no project: it has no {SETTINGS_FILE} and no agents/. `skerry init` makes one.")
    reader.folder.items.sort(key=lambda item: KINDS.index(item.kind))
    return reader.folder


def read_assistant(root: Path) -> Folder:
    """Reads `assistant.json` and `knowledge/`, as a project of one agent and a base that is named after it."""
    path = root / "assistant.json"
    try:
        agent = parse_input(NewAgent, json.dumps(given := json.loads(path.read_bytes())))
    except OSError as error:
        raise SkerryError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, Invalid) as error:
        raise SkerryError(f"{path}: {error}") from None
    folder, file = Folder(f"assistant:{agent.id}"[:128], is_assistant=True), YamlFile(path, given)
    if (documents := root / "knowledge").is_dir():
        files = {each: DocumentSettings(file_name=name) for each, name in files_in(documents)}
        folder.items.append(Item(BASES, agent.id, file, {"name": agent.id}, documents=files, is_described=False))
        agent.default_settings.knowledge_base_ids = [*(agent.default_settings.knowledge_base_ids or []), agent.id]
    folder.items.append(Item(AGENTS, agent.id, file, AGENTS.prepare(agent).to_json()))
    return folder


def default_name(root: Path) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", root.resolve().name).strip("-")[:100] or "project"


def yaml_file(path: Path) -> Path | None:
    """The file, under whichever of YAML's suffixes it exists."""
    return next((found for suffix in SUFFIXES if (found := path.with_suffix(suffix)).is_file()), None)


def _listed(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise SkerryError(f"Cannot read {folder}: {error.strerror}.") from None


@dataclass
class _Reader:
    root: Path
    environment: Mapping[str, str]
    folder: Folder
    used: set[Path] = field(default_factory=set)
    reported: list[str] = field(default_factory=list)
    """The starts of the mistakes about values that could not be filled in. What follows from those is not reported."""

    @contextmanager
    def collecting(self, file: YamlFile | None = None, within: Location = ()) -> Iterator[None]:
        try:
            yield
        except Mistakes as error:
            lines = error.lines
        except Invalid as error:
            assert file
            lines = file.mistakes_of(error, within)
        else:
            return
        self.folder.mistakes += [line for line in lines if not line.startswith(tuple(self.reported))]

    def report(self, file: YamlFile, location: Location, message: str) -> None:
        self.folder.mistakes.append(file.mistake(location, message))
        self.reported.append(file.mistake(location, ""))

    def read_kind(self, kind: Kind, folder: Path) -> None:
        paths = _listed(folder)
        described = [path for path in paths if path.suffix.lower() in SUFFIXES and not path.is_dir()]
        items = [self.read_item(kind, path) for path in described]
        if kind is BASES:
            bare = [path for path in paths if path.is_dir() and path.name not in {item.key for item in items}]
            items += [
                Item(kind, path.name, YamlFile(path, {}), {"name": path.name}, is_described=False) for path in bare
            ]
            for item in items:
                self.read_documents(item, folder / item.key)
        seen: dict[tuple[str, str | None], Item] = {}
        for item in items:
            is_unique = kind.identity == "id" or kind is FUNCTIONS
            for claim in [("file name", item.key), *([(kind.identity, item.identity)] if is_unique else [])]:
                if (other := seen.setdefault(claim, item)) is not item:
                    message = f"{other.file.path} has the {claim[0]} {claim[1]!r} too."
                    self.folder.mistakes.append(
                        item.file.mistake(() if claim[0] == "file name" else claim[:1], message)
                    )
                    break
        self.folder.items += items
        unused = [path for path in paths if path not in described and path.resolve() not in self.used]
        self.folder.notes += [f"{path} is left out: nothing uses it." for path in unused if not path.is_dir()]

    def read_item(self, kind: Kind, path: Path) -> Item:
        item = Item(kind, path.stem, YamlFile(path, {}))
        is_read = False
        with self.collecting():
            item.file, is_read = YamlFile.read(path), True
        if kind.identity in ("id", "name"):
            item.file.data.setdefault(kind.identity, item.key)
        if not is_read:
            return item
        self.fill_variables(item)
        self.read_text(item)
        with self.collecting(item.file):
            parsed = item.file.parse(BaseFile if kind is BASES else kind.shape)
            item.fields = kind.prepare(parsed.narrow_to(kind.shape)).to_json()
            if isinstance(parsed, BaseFile):
                item.documents = {path.with_suffix("") / name: each for name, each in parsed.documents.items()}
                self.read_sources(item, parsed.sources)
        return item

    def read_sources(self, base: Item, sources: list[SourceFields]) -> None:
        for index, source in enumerate(sources):
            with self.collecting(base.file, ("sources", index)):
                fields = SOURCES.prepare(source).to_json()
                written = base.templates.get(f"/sources/{index}/url", source.url)
                self.folder.items.append(Item(SOURCES, f"{base.key}/{written}", base.file, fields, base=base))

    def read_documents(self, base: Item, folder: Path) -> None:
        names = dict(files_in(folder)) if folder.is_dir() else {}
        for path in base.documents.keys() - names.keys():
            name = path.as_posix().removeprefix(f"{folder.as_posix()}/")
            self.report(base.file, ("documents", name), f"There is no such file.{suggestion(name, names.values())}")
        described, base.documents = base.documents, {}
        for path, name in names.items():
            settings = base.documents[path] = described.get(path, DocumentSettings())
            settings.file_name = settings.file_name or name
            if path.stat().st_size > UPLOAD_BYTES:
                self.folder.mistakes.append(f"{path}: It is larger than the limit of {UPLOAD_BYTES // 2**20} MB.")

    def fill_variables(self, item: Item) -> None:
        def filled(text: str, location: Location, label: str) -> str:
            if item.kind is FUNCTIONS and location == FUNCTIONS.text:  # JavaScript has a `${name}` of its own
                return text

            def value(found: re.Match[str]) -> str:
                if found["escaped"]:
                    return found[0][1:]
                item.templates[label] = text
                if not self.environment.get(found["name"]):
                    self.report(item.file, location, f"The variable {found['name']} is not set, or is empty.")
                return self.environment.get(found["name"]) or found[0]

            return VARIABLE.sub(value, text)

        item.file.data = map_strings(item.file.data, filled)

    def read_text(self, item: Item) -> None:
        """Puts a file's text in place of `{file: NAME}`."""
        location, name = item.kind.text, None
        with suppress(LookupError, TypeError):
            holder = holder_of(item.file.data, location)
            name = holder[location[-1]]["file"] if len(holder[location[-1]]) == 1 else None
        if not isinstance(name, str) or "\0" in name:
            return
        self.used.add(path := (item.file.path.parent / name.replace("\\", "/")).resolve())
        try:
            if path.is_relative_to(self.root.resolve()):
                holder[location[-1]] = path.read_text(encoding="utf-8-sig")
            else:
                self.report(item.file, location, f"{name} is outside the project.")
        except OSError as error:
            self.report(item.file, location, f"Cannot read {name}: {error.strerror}.")
        except UnicodeError:
            self.report(item.file, location, f"{name} is not UTF-8 text. Save it as UTF-8.")
