"""Sending a user's file so that no browser runs it as one of our pages."""

import re
from urllib.parse import quote

from chalice.app import Response

from chalicelib.knowledge.formats.media_types import GENERIC

MEDIA_TYPE = re.compile(r"[!-~]+/[ -~]+")


def download(data: bytes, content_type: str, file_name: str) -> Response:
    """`filename` is for old clients and `curl -J`; `filename*` holds the name exactly (RFC 6266)."""
    plain = re.sub(r'[^ -~]|["\\/%]', "_", file_name)
    disposition = f'attachment; filename="{plain}"'
    if plain != file_name:
        disposition += f"; filename*=UTF-8''{quote(file_name, safe='')}"
    headers: dict[str, str | list[str]] = {
        "Content-Type": content_type.strip() if MEDIA_TYPE.fullmatch(content_type) else GENERIC,
        "Content-Disposition": disposition,
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    return Response(data, headers)
