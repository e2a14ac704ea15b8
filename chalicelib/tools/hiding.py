"""Keeping secrets out of what another server sends back. It may repeat what it was sent, in an error above all."""

import html
import json
from collections.abc import Callable, Container, Iterable, Sequence
from urllib.parse import quote, quote_plus

from pydantic import JsonValue

HIDDEN = "[hidden]"
SHORTEST_SECRET = 6
"""Hiding every "1" or "true" would make text unreadable, and protect nothing."""


def spellings(secrets: Iterable[str], shortest: int = SHORTEST_SECRET) -> list[str]:
    """Returns each as it stands in text, a URL, HTML, JSON and Python, the longest first, as one may hold another."""
    forms = set()
    for secret in secrets:
        if len(secret) >= shortest:
            in_json = [json.dumps(secret, ensure_ascii=escaped)[1:-1] for escaped in (True, False)]
            forms |= {secret, quote(secret, safe=""), *in_json, *(form.replace("/", "\\/") for form in in_json)}
            forms |= {quote(secret), quote_plus(secret), html.escape(secret), repr(secret)[1:-1]}
    return sorted(forms, key=lambda form: (-len(form), form))


def hidden(text: str, forms: Sequence[str]) -> str:
    for form in forms:
        text = text.replace(form, HIDDEN)
    return text


def in_every_text(value: JsonValue, hide: Callable[[str], str], numbers: Container[str] = ()) -> JsonValue:
    """Applies `hide` to each key and text of a value, and hides the numbers that are written as one of `numbers`."""
    if isinstance(value, dict):
        return {hide(name): in_every_text(item, hide, numbers) for name, item in value.items()}
    if isinstance(value, list):
        return [in_every_text(item, hide, numbers) for item in value]
    if isinstance(value, str):
        return hide(value)
    return HIDDEN if type(value) in (int, float) and str(value) in numbers else value
