"""Reads a document that may be JSON or YAML into JSON's own types."""

import json
import re
from contextlib import suppress

import yaml
from yaml.composer import Composer


class _Loader(Composer, yaml.CSafeLoader):
    """Parses with libyaml, for speed, but builds the tree in Python: in C, deep nesting would overflow the stack."""

    def __init__(self, source: str | bytes) -> None:
        yaml.CSafeLoader.__init__(self, source)
        Composer.__init__(self)


# PyYAML follows YAML 1.1, where `NO` and `on` are booleans and `2024-01-01` is a date. In 1.2 they are text.
_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in rules if not tag.endswith((":bool", ":timestamp", ":value"))]
    for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile(r"(?i:true|false)$"), list("tTfF"))


def read_json_or_yaml(source: str | bytes, max_bytes: int) -> object:
    """A `ValueError` says where the fault is and quotes nothing, as the file may be one that holds secrets."""
    too_large = ValueError(f"it is larger than the limit of {max_bytes // 2**20} MB")
    if len(source) > max_bytes:
        raise too_large
    try:
        with suppress(ValueError):
            return json.loads(source.removeprefix("\ufeff") if isinstance(source, str) else source)
        # Aliases can make a short file stand for a vast one, so it is measured as it is written out.
        written = bytearray()
        for piece in json.JSONEncoder(default=str).iterencode(yaml.load(source, _Loader)):
            written += piece.encode()
            if len(written) > max_bytes:
                raise too_large
        return json.loads(written)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError("it is neither JSON nor YAML" + (f" (line {mark.line + 1})" if mark else "")) from None
