"""Keeping secrets out of what another server sends back. It may repeat what it was sent, in an error above all."""

import json
from collections.abc import Iterable, Sequence
from urllib.parse import quote

SHORTEST_SECRET = 6
"""Hiding every "1" or "true" would make text unreadable, and protect nothing."""


def spellings(secrets: Iterable[str], shortest: int = SHORTEST_SECRET) -> list[str]:
    """As each stands in text, in a URL and in JSON. The longest come first, as one may hold another."""
    forms = set()
    for secret in secrets:
        if len(secret) >= shortest:
            in_json = [json.dumps(secret, ensure_ascii=escaped)[1:-1] for escaped in (True, False)]
            forms |= {secret, quote(secret, safe=""), *in_json, *(form.replace("/", "\\/") for form in in_json)}
    return sorted(forms, key=lambda form: (-len(form), form))


def hidden(text: str, forms: Sequence[str]) -> str:
    for form in forms:
        text = text.replace(form, "[hidden]")
    return text
