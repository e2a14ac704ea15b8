"""Showing a person text that a model, a package or another machine wrote."""

import json

LAYOUT = "\n\t"


def printable(text: str, keep: str = "") -> str:
    """Spells out each character that could drive a terminal, or hide or reorder what is read, unless it is in `keep`.

    The escapes are JSON's, so a line of JSON keeps its meaning. The result is also fit for XML.
    """
    return "".join(each if each.isprintable() or each in keep else json.dumps(each)[1:-1] for each in text)
