"""The console's static files, and the pages that load them."""

import base64
import hashlib
import html
import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from string import Template

from chalice.app import Response

from chalicelib.api.call import Call
from chalicelib.platform.errors import NotFound

FOLDER = Path(__file__).parents[1] / "console"
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".txt": "text/plain"}
SOURCE = re.compile(r"\*|https?://[\w.-]+(:\d+)?(/[\w./-]*)?", re.ASCII | re.IGNORECASE)


@cache
def _files() -> dict[str, Path]:
    """A request's name is only ever looked up here, never joined to a path."""
    return {path.relative_to(FOLDER).as_posix(): path for path in FOLDER.rglob("*") if path.suffix in MEDIA_TYPES}


def asset_reply(call: Call, name: str, changes: Mapping[str, str] | None = None) -> Response:
    """`changes` are texts of the file, and what to send in their place."""
    if name not in _files():
        raise NotFound(f"The console has no file {name[:200]!r}.")
    path = _files()[name]
    data = path.read_bytes()
    for old, new in (changes or {}).items():
        data = data.replace(old.encode(), new.encode())
    etag = f'"{hashlib.sha256(data).hexdigest()[:16]}"'
    media_type = f"{MEDIA_TYPES[path.suffix]}; charset=utf-8"
    reply = Response(data, {"Content-Type": media_type, "Cache-Control": "no-cache", "ETag": etag})
    if call.header("if-none-match") == etag:
        reply.body, reply.status_code = b"", 304
    return reply


def _sources(addresses: Sequence[str]) -> list[str]:
    """The policy has no way to escape, so an address that could be read as more than one source is left out."""
    return [address for address in addresses if SOURCE.fullmatch(address)]


def page_reply(
    call: Call,
    title: str,
    script: str,
    styles: Sequence[str],
    *,
    framed_by: Sequence[str] = (),
    reaches: Sequence[str] = (),
) -> Response:
    """A page that can run only the console's own files, and reach only this server and `reaches`."""
    assets = f"{call.base_path}/console"
    imports = json.dumps({"imports": {"preact": f"{assets}/vendor/preact.js"}})
    page = Template((FOLDER / "page.html").read_text(encoding="utf-8")).substitute(
        title=html.escape(title),
        assets=assets,
        script=script,
        imports=imports,
        styles="".join(f'<link rel="stylesheet" href="{assets}/styles/{name}.css" />' for name in styles),
    )
    policy = [
        "default-src 'self'",
        f"script-src 'self' 'sha256-{base64.b64encode(hashlib.sha256(imports.encode()).digest()).decode()}'",
        " ".join(["connect-src 'self'", *_sources(reaches)]),
        "img-src 'self' blob:",
        "object-src 'none'",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors " + (" ".join(_sources(framed_by)) or "'none'"),
    ]
    return Response(
        page.encode(),
        {
            "Content-Type": "text/html; charset=utf-8",
            "Content-Security-Policy": "; ".join(policy),
            "Referrer-Policy": "no-referrer",
        },
    )
