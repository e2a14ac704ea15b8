"""Matching a path to a catalogue. The path that leaves is built anew from the endpoint's, never passed on as given."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

from chalicelib.resources.api_catalogs import ApiCatalog, Endpoint
from chalicelib.tools.tool import ToolError

VARIABLE = re.compile(r"\{([^{}/]+)\}")
LONGEST_PATH = 2000
MOST_DECODINGS = 4


class NotInCatalog(ToolError):
    status, code = 403, "not_in_catalog"


class Match(NamedTuple):
    endpoint: Endpoint
    values: Mapping[str, str]

    @property
    def path(self) -> str:
        return self.filled({})

    def filled(self, encoded: Mapping[str, str]) -> str:
        """Returns the path, with these texts for some of its variables."""
        pieces = VARIABLE.split(self.endpoint.path)
        pieces[1::2] = [encoded.get(name) or quote(self.values[name], safe="") for name in pieces[1::2]]
        return "".join(pieces)


def is_one_segment(text: str) -> bool:
    """Whether it stays one segment, even on a server that decodes again, folds Unicode or drops `;parameters`."""
    for _ in range(MOST_DECODINGS):
        if re.search(r"[/\\\x00-\x1f\x7f\ufffd]", text) or not text.partition(";")[0].strip(". "):
            return False
        text, before = unicodedata.normalize("NFKC", unquote(text)), text
        if text == before:
            return True
    return False


def _segments(path: str) -> list[str]:
    trimmed = path.removeprefix("/").removesuffix("/")
    return [unquote(segment) for segment in trimmed.split("/")] if trimmed else []


def template_problem(path: str) -> str | None:
    plain = VARIABLE.sub("x", path)
    if not path.startswith("/") or re.search(r"[?#{}\s]", plain) or not all(map(is_one_segment, _segments(plain))):
        return "this must be a path such as /orders/{id}, with no query and no empty or dotted segment"
    return None


def match(catalog: ApiCatalog, method: str, path: str) -> Match:
    """The most literal endpoint wins, in any letter case, so `/orders/{id}` is no way in to `/orders/export`."""
    refusal = f"{method} {path[:200]!r} is not in the catalogue {catalog.id!r}, so nothing was sent."
    if re.search(r"[?#]", path):
        raise NotInCatalog(f"{refusal} Give parameters in `query`, not in the path.")
    given = _segments(path)
    if len(path) <= LONGEST_PATH and all(map(is_one_segment, given)):
        endpoints = sorted((each for each in catalog.endpoints if each.method == method), key=_vagueness)
        for endpoint in endpoints:
            if (values := _values(_segments(endpoint.path), given)) is not None:
                return Match(endpoint, values)
    raise NotInCatalog(refusal)


def _vagueness(endpoint: Endpoint) -> list[tuple[bool, int]]:
    return [("{" in segment, -len(VARIABLE.sub("", segment))) for segment in _segments(endpoint.path)]


def _values(wanted: list[str], given: list[str]) -> dict[str, str] | None:
    if len(wanted) != len(given):
        return None
    values: dict[str, str] = {}
    for template, segment in zip(wanted, given, strict=True):
        pieces = VARIABLE.split(template)
        # Atomic groups: several variables in a segment must not make a long one slow to refuse.
        inner = "".join(f"(?>(.+?){re.escape(literal)})" for literal in pieces[2:-2:2])
        last = f"(.+){re.escape(pieces[-1])}" if len(pieces) > 1 else ""
        found = re.fullmatch(re.escape(pieces[0]) + inner + last, segment, re.IGNORECASE)
        if not found:
            return None
        values.update(zip(pieces[1::2], found.groups(), strict=True))
    return values
