"""Showing a person text that a model, a package or another machine wrote."""

import json
import re

LAYOUT = "\n\t"
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")


def printable(text: str, keep: str = "") -> str:
    """Spells out each character that could drive a terminal, or hide or reorder what is read, unless it is in `keep`.

    The escapes are JSON's, so a line of JSON keeps its meaning. The result is also fit for XML.
    """
    return "".join(each if each.isprintable() or each in keep else json.dumps(each)[1:-1] for each in text)


def printable_prose(text: str) -> str:
    """Spells out only control characters. Many languages and emoji need invisible spaces, joiners and marks."""
    return _CONTROLS.sub(lambda found: printable(found[0]), text)
