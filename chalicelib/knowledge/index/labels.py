"""Which documents a search may find: by their group, and by a filter on their metadata.

A passage's labels are postings like its words, so the others are left out before the best are picked.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from chalicelib.knowledge.index.words import hashed
from chalicelib.resources.knowledge import Document
from chalicelib.resources.principal import Principal


def _label(*parts: str) -> int:
    return hashed(json.dumps(parts))


ANY_GROUP = _label("group")


def labels_of(document: Document) -> list[int]:
    group = [ANY_GROUP, _label("group", document.group_id)] if document.group_id else []
    return [*group, *(_label("metadata", *entry) for entry in (document.metadata or {}).items())]


@dataclass(frozen=True)
class Selection:
    required: Sequence[Sequence[int]] = ()
    """A passage needs one label of each of these."""
    groups: Sequence[int] | None = None
    """A group's passage needs one of these labels. None admits every group."""

    @classmethod
    def of(cls, principal: Principal, wanted: Mapping[str, Sequence[str]]) -> "Selection":
        own = [_label("group", principal.group_id)] if principal.group_id else []
        required = [[_label("metadata", name, value) for value in values] for name, values in wanted.items()]
        return cls(required, None if principal.sees_every_group else own)

    def admits(self, document: Document) -> bool:
        held = set(labels_of(document))
        if self.groups is not None and ANY_GROUP in held and held.isdisjoint(self.groups):
            return False
        return not any(held.isdisjoint(labels) for labels in self.required)
