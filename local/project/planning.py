"""Works out what applying a folder would change. It only reads."""

import copy
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from chalicelib.resources.projects import AppliedRecord

from .documents import DocumentChanges, compare_documents
from .folder import Folder, Item
from .kinds import AGENTS, BASE_IDS, BASES, FUNCTIONS, KINDS, SERVERS, SKILLS, SOURCES, TOOL, TRIGGERS, Json, Kind
from .remote import Remote, Stored, names_a_tool
from .values import differences, has_mask, holder_of, strings_at
from .yaml_files import Mistakes, suggestion

SECRETS = "secrets"


@dataclass(eq=False)
class Step:
    """An item, with the record that it describes if that exists."""

    item: Item
    stored: Stored | None = None
    applied: AppliedRecord | None = None
    changed: list[str] = field(default_factory=list)
    documents: DocumentChanges = field(default_factory=DocumentChanges)


@dataclass(eq=False)
class LeftOver:
    """A record that the project made, and no longer describes."""

    applied: AppliedRecord
    stored: Stored
    documents: DocumentChanges = field(default_factory=DocumentChanges)
    kept_because: str | None = None


class Plan:
    def __init__(self, remote: Remote, folder: Folder, *, prune: bool) -> None:
        """Raises `Mistakes` with those of the folder, and those that only the server's records show."""
        self.remote, self.folder, self.prune = remote, folder, prune
        self.steps = {item: Step(item) for item in folder.items}
        self.left_over: list[LeftOver] = []
        self._match()
        if mistakes := [*folder.mistakes, *([] if folder.is_assistant else self._dangling()), *self._conflicts()]:
            raise Mistakes(mistakes)
        for step in self.steps.values():
            self._compare(step)
        for each in self.left_over:
            each.kept_because = self._reason_to_keep(each) if prune else "--prune removes it"

    def body(self, item: Item) -> Json:
        """The item's fields, with the ids of the bases that it names."""
        body = copy.deepcopy(item.fields)
        ids = {each.record["name"]: each.id for each in self._staying(BASES)} if item.kind is AGENTS else {}
        for step in self._steps_of(BASES):
            ids |= dict.fromkeys([step.item.identity, step.item.key], step.stored.id if step.stored else step.item.key)
        ids |= {step.item.key: step.stored.id for step in self._steps_of(BASES) if step.stored}
        for location, name in strings_at(body, BASE_IDS):
            holder_of(body, location)[location[-1]] = ids.get(name, name)
        return body

    def fingerprint(self, item: Item, stored: Stored) -> str | None:
        """A server shows no secret. This changes when the folder's secrets do, and when anyone writes the record."""
        if not has_mask(stored.fields):
            return None
        salt = json.dumps([stored.record[name] for name in ("id", "createdAt", "vectorClock")], sort_keys=True)
        text = json.dumps(self.body(item), sort_keys=True)
        return hashlib.scrypt(text.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=32).hex()

    def _steps_of(self, kind: Kind) -> list[Step]:
        return [step for step in self.steps.values() if step.item.kind is kind]

    def _staying(self, kind: Kind) -> list[Stored]:
        """The records that will be there afterwards as they are now."""
        others = {step.stored for step in self.steps.values()} | {each.stored for each in self.left_over if self.prune}
        return [each for each in self.remote.records(kind) if each not in others]

    def _match(self) -> None:
        listed = self.remote.projects.get(self.folder.name, [])
        known = {stored: applied for applied in listed if (stored := self.remote.find(applied))}
        by_key = {(stored.kind, applied.key): stored for stored, applied in known.items()}
        taken: set[Stored | None] = set()
        for kind in KINDS:
            for way in ("key", "fields", "identity"):  # from the surest to the least sure
                for step in (step for step in self._steps_of(kind) if not step.stored):
                    item = step.item
                    base = self.steps[item.base].stored if item.base else None
                    free = [each for each in self.remote.records(kind, base) if each not in taken]
                    if way == "key":
                        found = [
                            each for each in free if each is by_key.get((kind, item.key)) and kind.identity != "id"
                        ]
                    elif way == "fields":
                        found = [each for each in free if each.fields == item.fields and kind is not BASES]
                    else:
                        found = [each for each in free if _is_named_alike(item, each)]
                        namesakes = [one for one in self._steps_of(kind) if one.item.identity == item.identity]
                        if kind is BASES and len(found) > len(namesakes):
                            ids = ", ".join(each.id for each in found)
                            message = f"Several bases are named {item.identity!r}: {ids}. Rename all but one."
                            self.folder.mistakes.append(item.file.mistake((), message))
                    if found:
                        step.stored, step.applied = found[0], known.get(found[0])
                        taken.add(step.stored)
        left = [LeftOver(applied, stored) for stored, applied in known.items() if applied.made and stored not in taken]
        self.left_over = sorted(left, key=lambda each: -KINDS.index(each.stored.kind))

    def _names(self, kind: Kind) -> set[str]:
        steps, staying = self._steps_of(kind), self._staying(kind)
        names = {str(step.item.identity) for step in steps} | {each.record[kind.identity] for each in staying}
        ids = {each.id for each in staying} | {step.stored.id for step in steps if step.stored}
        return names | ids | {step.item.key for step in steps if kind is BASES}

    def _dangling(self) -> Iterator[str]:
        servers = self._names(SERVERS)
        known = {kind.noun: self._names(kind) for kind in (AGENTS, BASES)}
        known[TOOL] = self._names(FUNCTIONS) | self.remote.built_in_tools | servers
        for item in self.folder.items:
            for pattern, noun in item.kind.references.items():
                for location, name in strings_at(item.file.data, pattern):
                    if not (name in known[noun] or (noun == TOOL and names_a_tool(name, known[TOOL], servers))):
                        message = f"There is no {noun} {name!r} in the project or on the server."
                        yield item.file.mistake(location, message + suggestion(name, known[noun]))

    def _conflicts(self) -> Iterator[str]:
        for item, step in self.steps.items():
            if item.kind in (FUNCTIONS, SERVERS) and item.identity in self.remote.built_in_tools:
                yield item.file.mistake((item.kind.identity,), f"A built-in tool is named {item.identity!r}.")
            if (
                item.kind is TRIGGERS
                and item.fields
                and step.stored
                and step.stored.fields["kind"] != item.fields["kind"]
            ):
                yield item.file.mistake(("kind",), "A trigger's kind cannot change. Rename the file and the trigger.")

    def _compare(self, step: Step) -> None:
        item, stored = step.item, step.stored
        if item.kind is BASES:
            step.documents = compare_documents(
                self.folder, item.documents, self.remote.documents(stored) if stored else []
            )
        if stored and item.is_described:
            step.changed = differences(stored.fields, self.body(item))
            if not step.changed and (fingerprint := self.fingerprint(item, stored)):
                step.changed = [] if step.applied and step.applied.fingerprint == fingerprint else [SECRETS]

    def _reason_to_keep(self, left: LeftOver) -> str | None:
        """Those that depend on others come first, so it is known by now whether they stay."""
        stored = left.stored
        for name, records in self.remote.projects.items():
            if name != self.folder.name and any(map(stored.is_listed_as, records)):
                return f"the project {name} has it too"
        if stored.kind is BASES:
            left.documents = compare_documents(self.folder, {}, self.remote.documents(stored))
            going = {each.stored for each in self.left_over if not each.kept_because}
            if left.documents.others or set(self.remote.records(SOURCES, stored)) - going:
                return "it holds documents or sites that the project did not add"
        if stored.kind.target:
            settled = {step.stored.id for step in self.steps.values() if step.stored}
            settled |= {each.stored.id for each in self.left_over if not each.kept_because}
            query = {"kind": stored.kind.target, "id": stored.id}
            for user in self.remote.api.get("/dependents", params=query).json()["dependents"]:
                if user["id"] not in settled:
                    return f"the {user['kind']} {user['name']} uses it"
        return None


def _is_named_alike(item: Item, stored: Stored) -> bool:
    if item.kind is SKILLS and not item.identity:
        return not stored.fields.get("displayName") and stored.fields["prompt"] == item.fields.get("prompt")
    return stored.record.get(item.kind.identity) == item.identity
