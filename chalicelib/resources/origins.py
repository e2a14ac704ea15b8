"""The web pages that may call the API. A browser's preflight request has no token, so tokens' origins are stored."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, Field

from chalicelib.platform.table import Key, Put, Table, until_settled, version_of

ANY_ORIGIN = "*"
LONGEST_ORIGIN = 300
GRACE_SECONDS = 7 * 86400
"""An origin outlasts its tokens, so that a page which was left open can still read its 401."""


def origin_of(url: str) -> str:
    """The origin as a browser writes it."""
    origin = "/".join(url.lower().split("/")[:3])
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


def _checked(url: str) -> str:
    if url != ANY_ORIGIN and not re.fullmatch(r"[a-z][a-z0-9+.-]*://[a-z0-9_.:\[\]-]+", origin_of(url)):
        raise ValueError("this must be an origin such as https://app.example.com, or *")
    return origin_of(url)


Origin = Annotated[str, Field(max_length=LONGEST_ORIGIN), AfterValidator(_checked)]


def _key(origin: str) -> Key:
    return Key("origins", origin)


async def keep_origins(table: Table, origins: Iterable[str], until: float) -> None:
    """A row says until when it lasts, so that few tokens cost a write."""

    async def attempt() -> None:
        for origin in origins:
            item, expires_at = await table.get(_key(origin)), until + 2 * GRACE_SECONDS
            if item is None or float(item.value) < until + GRACE_SECONDS:
                await table.transact(Put(_key(origin), repr(expires_at).encode(), version_of(item), expires_at))

    await until_settled(attempt)


async def is_kept(table: Table, origin: str) -> bool:
    return bool(await table.get(_key(origin[:LONGEST_ORIGIN])) or await table.get(_key(ANY_ORIGIN)))
