"""The three-way merge of a record: the package's old version, the owner's record, and the package's new version."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Final

from pydantic.alias_generators import to_camel

from chalicelib.resources.agent_secrets import MASK
from chalicelib.tools.mcp.saving import CREDENTIALS, origin

Path = tuple[str, ...]

UNSET: Final = object()
ADDRESSES = ("url", "baseUrl", "apiUrl")
SENT_TO_AN_ADDRESS = (*map(to_camel, CREDENTIALS), "botToken", "appToken")
SECRETS = ("authToken", "signingSecret", "botToken", "appToken", "publicKey", "identitySecret")
HOLDERS_OF_SECRETS = ("headers", "env")

WHAT_IS_RUN = (("serverType", "command", "args"), ("language", "source"))
"""Each group is all the owner's or all the package's, as a mixture would be something that nobody has read."""


@dataclass
class Merge:
    """What the owner changed stays. Objects merge by key, lists of objects by `id`, and anything else is whole."""

    kept: dict[Path, bool] = field(default_factory=dict)
    """Where the owner's value stays, and whether the package changed that value too."""
    dropped: list[Path] = field(default_factory=list)
    """The owner's credentials for an address that the package has moved to another origin."""

    def __call__(self, old: Any, own: Any, new: Any, path: Path = ()) -> Any:
        if own in (old, new):
            return new
        is_dropped = new is UNSET and isinstance(own, dict | list) and path[-1] not in HOLDERS_OF_SECRETS
        if is_dropped and is_as_published(own, old):  # secrets go only with what they were for
            return new
        if isinstance(own, dict) and isinstance(new, dict):
            return self._objects(old if isinstance(old, dict) else {}, own, new, path)
        if _has_ids(own) and _has_ids(new):
            before, owned = _by_id(old if _has_ids(old) else []), _by_id(own)
            items = self._objects(before, owned, _by_id(new), path)
            if [name for name in owned if name in before] != [name for name in before if name in owned]:
                self.kept[path] = False  # the owner has put them in another order
                return [items[name] for name in owned | items if name in items]
            return list(items.values())
        if path[-1:] == ("channels",) and isinstance(new, list) and is_as_published(own, old):
            known = {before.get("url"): (before, mine) for before, mine in zip(old, own, strict=True)}
            return [self(*known.get(x.get("url"), (x, x)), x, (*path, str(n))) for n, x in enumerate(new)]
        self.kept[path] = new != old
        return own

    def _objects(self, old: dict[str, Any], own: dict[str, Any], new: dict[str, Any], path: Path) -> dict[str, Any]:
        if any(_moves(old.get(name), own.get(name), new.get(name)) for name in ADDRESSES):
            self.dropped += [(*path, name) for name in SENT_TO_AN_ADDRESS if own.get(name) not in (None, old.get(name))]
            own = {name: value for name, value in own.items() if name not in SENT_TO_AN_ADDRESS}
            old = {name: value for name, value in old.items() if name not in SENT_TO_AN_ADDRESS}
        merged = {
            name: self(old.get(name, UNSET), own.get(name, UNSET), new.get(name, UNSET), (*path, name))
            for name in new | own
        }
        for group in () if path else WHAT_IS_RUN:
            if any(old.get(name) != own.get(name) != new.get(name) for name in group):
                self.kept |= {(name,): True for name in group if merged.get(name, UNSET) != own.get(name, UNSET)}
                merged |= {name: own.get(name, UNSET) for name in group}
        return {name: value for name, value in merged.items() if value is not UNSET}


def _moves(old: object, own: object, new: object) -> bool:
    if own != old or not (isinstance(own, str | None) and isinstance(new, str | None)):
        return False
    try:
        return origin(own) != origin(new)
    except ValueError:  # saving refuses it, and names the field
        return True


def _has_ids(value: object) -> bool:
    if not (isinstance(value, list) and all(isinstance(x, dict) and isinstance(x.get("id"), str) for x in value)):
        return False
    return len(_by_id(value)) == len(value)


def _by_id(items: list[dict[str, Any]]) -> dict[str, Any]:
    return {item["id"]: item for item in items}


def is_as_published(own: Any, published: Any) -> bool:
    """Whether the owner has done no more than give the secrets that the package asked for."""
    if isinstance(own, dict) and isinstance(published, dict):
        return own.keys() == published.keys() and all(is_as_published(own[name], published[name]) for name in own)
    if isinstance(own, list) and isinstance(published, list):
        return len(own) == len(published) and all(map(is_as_published, own, published))
    return published in (own, MASK)


def is_secret(path: Path) -> bool:
    """Whether this field of a record is one that a package may ask its owner for, and that no reply shows."""
    match path:
        case (name,) | ("assistant", name):
            return name in SECRETS
        case ("defaultSettings" | "assistant", "apiCatalogs", _, holder, _) | (holder, _):
            return holder in HOLDERS_OF_SECRETS
        case ("assistant", "helpDesks", _, "channels", _, "headers", _):
            return True
    return False


def fill_masks(value: Any, fill: Callable[[Path], str], path: Path = ()) -> Any:
    """Puts a value in place of each mask."""
    if isinstance(value, dict):
        return {name: fill_masks(item, fill, (*path, name)) for name, item in value.items()}
    if isinstance(value, list):
        names = _by_id(value) if _has_ids(value) else map(str, range(len(value)))
        return [fill_masks(item, fill, (*path, name)) for name, item in zip(names, value, strict=True)]
    return fill(path) if value == MASK else value
