"""Walking and comparing JSON values, and the `${NAME}` variables in them."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from chalicelib.resources.agent_secrets import MASK

from .yaml_files import Location

VARIABLE = re.compile(r"\$(?P<escaped>\$)?\{(?P<name>[A-Za-z_][A-Za-z0-9_]*)\}")


def strings_at(value: Any, pattern: str, location: Location = ()) -> Iterator[tuple[Location, str]]:
    """The texts at a dotted path. In it, `*` stands for each item of a list, and a final `?` for each key."""
    step, _, rest = pattern.partition(".")
    if not step and isinstance(value, str):
        yield location, value
    elif step == "*" and isinstance(value, list):
        for index, item in enumerate(value):
            yield from strings_at(item, rest, (*location, index))
    elif step == "?" and isinstance(value, dict):
        yield from (((*location, key), key) for key in value)
    elif isinstance(value, dict) and step in value:
        yield from strings_at(value[step], rest, (*location, step))


def holder_of(value: Any, location: Location) -> Any:
    """The object or list that holds the value at a location."""
    for part in location[:-1]:
        value = value[part]
    return value


def map_strings(
    value: Any, change: Callable[[str, Location, str], str], location: Location = (), label: str = ""
) -> Any:
    """`change` is given each text, its location, and a label in which a list's items go by their ids, if any."""
    if isinstance(value, dict):
        return {key: map_strings(item, change, (*location, key), f"{label}/{key}") for key, item in value.items()}
    if isinstance(value, list):
        names = [item.get("id", index) if isinstance(item, dict) else index for index, item in enumerate(value)]
        return [map_strings(item, change, (*location, n), f"{label}/{names[n]}") for n, item in enumerate(value)]
    return change(value, location, label) if isinstance(value, str) else value


def has_mask(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(has_mask, value.values() if isinstance(value, dict) else value))
    return bool(value == MASK)


def differences(shown: Any, wanted: Any, path: str = "") -> list[str]:
    """The paths at which a record differs. A mask equals any text, and an empty object equals none."""
    if isinstance(shown, dict | None) and isinstance(wanted, dict | None):
        shown, wanted = shown or {}, wanted or {}
        pairs = [(name, shown.get(name), wanted.get(name)) for name in wanted | shown]
    elif isinstance(shown, list) and isinstance(wanted, list) and len(shown) == len(wanted):
        pairs = list(zip(range(len(shown)), shown, wanted, strict=True))
    else:
        is_equal = shown == wanted and isinstance(shown, bool) == isinstance(wanted, bool)
        return [] if is_equal or (shown == MASK and isinstance(wanted, str)) else [path]
    return [found for name, old, new in pairs for found in differences(old, new, f"{path}.{name}".lstrip("."))]


def replacing(old: Any, new: Any) -> Any:
    """The merge patch that turns one into the other. It skips equal objects, as it would delete the nulls in them."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    equal = {name for name, value in new.items() if isinstance(value, dict | None) and old.get(name) == value}
    return {name: replacing(old.get(name), new.get(name)) for name in old | new if name not in equal}
