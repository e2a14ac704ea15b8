"""Secrets that stand inside ordinary fields, such as a key in a URL or in a command's arguments.

Masking what is already masked changes nothing, so a record has the same shared part with and without its secrets.
"""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from chalicelib.resources.agent_secrets import MASK

V = TypeVar("V")

_NAME = r"(?:key(?!word)|token|secret|pass|pwd|auth(?!ors?\b)|credential|cookie|signature)"
SECRET_NAME = re.compile(_NAME, re.IGNORECASE)
SECRET_FLAG = re.compile(rf"(?!--no-)-[\w-]{{0,40}}{_NAME}[\w-]{{0,40}}", re.IGNORECASE)
NAMED_VALUE = re.compile(
    rf"""({_NAME}[\w-]{{0,40}}["']?(?: ?[=:] ?| (?!-))["']?(?:(?:Bearer|Basic|Token) )?|Bearer )[^\s"']+""",
    re.IGNORECASE,
)
WORD = re.compile(r"[\w+=/.@~-]{16,}")
RANDOM = re.compile(r"[sprx]k[-_]|(?:.*[-_=])?(?=[A-Za-z+]{0,99}\d)[A-Za-z0-9+]{16}|[0-9a-f]{8}-[0-9a-f]{4}-|eyJ")
"""How a word begins that is more likely a key than the name of a package or a file."""
URLS = re.compile(r"""([a-z][a-z0-9+.-]{0,20}://[^\s"']+)""", re.IGNORECASE)
URL_PARTS = re.compile(
    r"(?P<scheme>[^/]*//)?(?P<user>[^/?#:]*:(?!\d+[/?#]).*@|[^/?#]*@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)"
    r"(?:\?(?P<query>[^#]*))?(?P<fragment>#.*)?",
    re.DOTALL,
)


def _parts(url: str) -> dict[str, str]:
    found = URL_PARTS.fullmatch(url)
    assert found, "every part may be empty"
    return found.groupdict("")


def _whole(parts: Mapping[str, str]) -> str:
    query = parts["query"] and f"?{parts['query']}"
    return "".join((parts["scheme"], parts["user"], parts["host"], parts["path"], query, parts["fragment"]))


def _masked_pair(pair: str) -> str:
    name, equals, _ = pair.partition("=")
    return f"{name}={MASK}" if equals else MASK


def _is_key(segment: str) -> bool:
    return bool(len(segment) >= 16 and re.search(r"\d|[A-Za-z]{20}", segment))


def origin_of(url: str | None) -> str:
    parts = _parts(url or "")
    return (parts["scheme"] + parts["host"]).lower()


def masked_url(url: str, *, whole_path: bool = False) -> str:
    """Masks the user and password, every value in the query, and each segment of the path that looks like a key."""
    parts = _parts(url)
    segments = [MASK if each and (whole_path or _is_key(each)) else each for each in parts["path"].split("/")]
    return _whole(
        parts
        | {
            "user": parts["user"] and f"{MASK}@",
            "path": "/".join(segments),
            "query": "&".join(map(_masked_pair, filter(None, parts["query"].split("&")))),
            "fragment": parts["fragment"] and f"#{MASK}",
        }
    )


def refilled_url(masked: str, own: str | None) -> str:
    """Puts this installation's own values in the place of the masks, unless the URL has gone to another origin."""
    if own is None or origin_of(own) != origin_of(masked):
        return masked
    if masked_url(own) == masked:
        return own
    parts, own_parts = _parts(masked), _parts(own)
    pairs = {_masked_pair(pair): pair for pair in own_parts["query"].split("&") if pair}
    keys = filter(_is_key, own_parts["path"].split("/"))
    path = "/".join(next(keys, each) if each == MASK else each for each in parts["path"].split("/"))
    return _whole(
        parts | {"path": path, "query": "&".join(pairs.get(each, each) for each in parts["query"].split("&"))}
    )


def _masked_words(text: str) -> str:
    text = NAMED_VALUE.sub(lambda found: found[1] + MASK, text)
    return WORD.sub(lambda word: MASK if RANDOM.match(word[0][:200]) and "/" not in word[0][:1] else word[0], text)


def masked_arguments(arguments: Iterable[str]) -> list[str]:
    masked: list[str] = []
    for argument in arguments:
        if masked and SECRET_FLAG.fullmatch(masked[-1]) and not argument.startswith("--"):
            masked.append(MASK)
        elif SECRET_FLAG.fullmatch(argument):
            masked.append(argument)
        else:
            pieces = enumerate(URLS.split(argument))
            masked.append("".join(masked_url(piece) if place % 2 else _masked_words(piece) for place, piece in pieces))
    return masked


def refilled_arguments(masked: list[str], own: list[str]) -> list[str]:
    """An argument gets its own value back if it reads the same when masked. A bare mask goes by the flag before it."""

    def slots(arguments: list[str]) -> list[tuple[str, str]]:
        before = ["", *arguments]
        return [
            (before[at] if each == MASK and before[at][:1] == "-" else "", each) for at, each in enumerate(arguments)
        ]

    kept: dict[tuple[str, str], list[str]] = {}
    for slot, argument in zip(slots(masked_arguments(own)), own, strict=True):
        kept.setdefault(slot, []).append(argument)
    return [kept[slot].pop(0) if kept.get(slot) else slot[1] for slot in slots(masked)]


def origins_in(arguments: Iterable[str]) -> set[str]:
    return {origin_of(url) for argument in arguments for url in URLS.findall(argument)}


def masked_by_name(values: Mapping[str, V] | None) -> dict[str, V | str] | None:
    """Masks the fixed values whose names speak of a credential."""
    return {
        name: MASK if SECRET_NAME.search(name) and "{{" not in str(value) else value
        for name, value in (values or {}).items()
    } or None
