"""Writes YAML that a project's or an eval's reader takes back as the same values."""

import re
from typing import Any

import yaml

NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(_[0-9]{3})*(?P<fraction>(\.[0-9]+)?([eE][-+]?[0-9]+)?)|-?\.[0-9]+")
NO_BLOCK = re.compile("[\x85\u2028\u2029]|(^|\n)\n\\Z")
"""A block that ends in an empty line would take in the empty lines after it."""


class _Dumper(yaml.SafeDumper):
    """Writes several lines as a block, and quotes what looks like a number in any version of YAML."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        is_ambiguous = NUMBER.fullmatch(text) or text.lower() in ("true", "false", "null")
        style = '"' if is_ambiguous or NO_BLOCK.search(text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
