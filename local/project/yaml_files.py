"""Reads a YAML file that a person wrote into a model, and names the file and line of each mistake."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, JsonValue, ValidationError
from pydantic_core import ErrorDetails

from chalicelib.platform.errors import Invalid, Problem, SkerryError
from chalicelib.resources.yaml_text import NUMBER

M = TypeVar("M", bound=BaseModel)
Location = tuple[str | int, ...]

MAX_VALUES = 500_000
"""Aliases can make a short file stand for a vast one."""
CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
UNKNOWN_FIELD = "Extra inputs are not permitted"


class Mistakes(Invalid):
    """What is wrong with some files, one mistake to a line."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = list(dict.fromkeys(lines))
        super().__init__("\n".join(self.lines))


def read_yaml(path: Path, shape: type[M]) -> M:
    """Raises `Invalid` with a line for each mistake, unknown fields included."""
    return YamlFile.read(path).parse(shape)


@dataclass
class YamlFile:
    """A file's values, and the line that each is on.

    A word without quotes is read as its field needs: `no` is false for a switch and text elsewhere, and `1.10` keeps
    its zero where text is wanted. Dates and times are always text.
    """

    path: Path
    data: Any = None
    _lines: dict[Location, int] = field(default_factory=dict)
    _unquoted: dict[Location, str] = field(default_factory=dict)
    _mistakes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "YamlFile":
        file = cls(path)
        try:
            root = yaml.compose(path.read_bytes(), yaml.BaseLoader)
            file.data = file._value(root, ()) if root else None
        except OSError as error:
            raise Mistakes([f"Cannot read {path}: {error.strerror}."]) from None
        except RecursionError:
            raise Mistakes([f"{path}:1: It is nested too deeply, or an alias holds itself."]) from None
        except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may hold a secret
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            context = f" ({error.context}, line {error.context_mark.line + 1})" if error.context_mark else ""
            raise Mistakes([f"{path}:{line}: This is not valid YAML: {error.problem}{context}."]) from None
        except yaml.reader.ReaderError as error:
            line = path.read_bytes().count(b"\n", 0, error.position) + 1
            raise Mistakes([f"{path}:{line}: This is not UTF-8 text ({error.reason}). Save it as UTF-8."]) from None
        if not isinstance(file.data, dict):
            raise Mistakes([file.mistake((), "The file must hold fields, written as `name: value`, or `{}` for none.")])
        return file

    def mistake(self, location: Location, message: str) -> str:
        """A line of a report. A value that is missing is reported at the nearest one that holds it."""
        known = (location[:length] for length in range(len(location), -1, -1))
        line = next((self._lines[one] for one in known if one in self._lines), 1)
        name = ".".join(map(str, location))
        return f"{self.path}:{line}: {name}: {message}" if name else f"{self.path}:{line}: {message}"

    def mistakes_of(self, error: SkerryError, within: Location = ()) -> list[str]:
        """The lines for an error that names fields by dotted paths, as the API's do."""
        problems = error.details or [Problem("", str(error))]
        return [self.mistake((*within, *_location(path)), message) for path, message in problems]

    def parse(self, shape: type[M]) -> M:
        while True:
            try:
                parsed = shape.model_validate_json(json.dumps(self.data), strict=True, extra="forbid", by_name=False)
            except ValidationError as error:
                found = [(self._locate(one), one["msg"].removeprefix("Value error, ")) for one in error.errors()]
                if not sum(self._reread(*one) for one in _most_exact(found)):
                    raise Mistakes([*self._mistakes, *self._describe(_most_exact(found), shape)]) from None
            else:
                if self._mistakes:
                    raise Mistakes(self._mistakes)
                return parsed

    def _value(self, node: yaml.Node, location: Location) -> JsonValue:
        self._lines.setdefault(location, node.start_mark.line + 1)
        if len(self._lines) > MAX_VALUES:
            raise Mistakes([f"{self.path}:1: It holds more than {MAX_VALUES:,} values, the limit."])
        if node.tag.startswith("!"):
            self._mistakes.append(self.mistake(location, "Put quotes around text that starts with `!`."))
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*location, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            fields = self._fields(node, location)
            self._lines |= {(*location, name): key.start_mark.line + 1 for name, (key, _) in fields.items()}
            return {name: self._value(value, (*location, name)) for name, (_, value) in fields.items()}
        if isinstance(node, yaml.ScalarNode) and node.style is None:
            self._unquoted[location] = node.value
            return _unquoted_value(node.value)
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON's "\ud83d\ude00"

    def _fields(self, node: yaml.MappingNode, location: Location) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            where = f"{self.path}:{key.start_mark.line + 1}"
            others = value.value if isinstance(value, yaml.SequenceNode) else [value]
            if not isinstance(key, yaml.ScalarNode):
                self._mistakes.append(f"{where}: Put quotes around text that starts with `{{{{`.")
            elif key.value == "<<" and all(isinstance(other, yaml.MappingNode) for other in others):
                for other in others:
                    merged = self._fields(other, location) | merged
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                self._mistakes.append(f"{where}: {key.value} is given twice. The first is on line {first}.")
            else:
                own[key.value] = key, value
        return merged | own

    def _locate(self, error: ErrorDetails) -> Location:
        """Pydantic's location also names the members of unions, which are no part of the file."""
        node, location = self.data, list[str | int]()
        for part in error["loc"]:
            if (isinstance(node, dict) and part in node) or (isinstance(node, list) and isinstance(part, int)):
                node = node[part]  # type: ignore[index]
                location.append(part)
        return (*location, *error["loc"][-1:]) if error["msg"].endswith("Field required") else tuple(location)

    def _reread(self, location: Location, message: str) -> bool:
        """Gives an unquoted word the type that its field asks for. Returns whether anything changed."""
        if UNKNOWN_FIELD in message or (word := self._unquoted.get(location)) is None:
            return False
        holder = self.data
        for part in location[:-1]:
            holder = holder[part]
        if holder[location[-1]] is None:
            if isinstance(holder, list):
                return False
            del holder[location[-1]]
        elif "a valid boolean" in message and word.lower() in SWITCHES:
            holder[location[-1]] = SWITCHES[word.lower()]
        elif "a valid string" in message:
            holder[location[-1]] = word
        else:
            return False
        del self._unquoted[location]
        return True

    def _describe(self, found: list[tuple[Location, str]], shape: type[BaseModel]) -> Iterator[str]:
        for location, message in found:
            if message == UNKNOWN_FIELD:
                schema = shape.model_json_schema()
                parts = (schema, *schema.get("$defs", {}).values())
                names = {name for part in parts for name in part.get("properties", ())}
                name = str(location[-1])
                hint = " It belongs at another level." if name in names else suggestion(name, names)
                message = f"There is no such field.{hint}"
            yield self.mistake(location, message)


def suggestion(name: str, names: Iterable[str]) -> str:
    """A sentence to append to a mistake, if one of the names is close."""
    return "".join(f" Did you mean {close}?" for close in get_close_matches(name, sorted(names), n=1, cutoff=0.7))


def _location(path: str) -> Location:
    return tuple(int(part) if part.isdecimal() else part for part in path.split(".") if part)


def _unquoted_value(word: str) -> JsonValue:
    if word.lower() in CONSTANTS:
        return CONSTANTS[word.lower()]
    if (number := NUMBER.fullmatch(word)) and math.isfinite(float(word)):
        return int(word) if number["fraction"] == "" else float(word)
    return word


def _most_exact(found: list[tuple[Location, str]]) -> list[tuple[Location, str]]:
    """Each member of a union complains. Only the one that got furthest into the value is worth reading."""
    holders = {location[:length] for location, _ in found for length in range(len(location))}
    messages: dict[Location, list[str]] = {}
    for location, message in found:
        if location not in holders or not message.startswith("Input should be"):
            messages.setdefault(location, []).append(message)
    return [(location, ", or: ".join(dict.fromkeys(each))) for location, each in messages.items()]
