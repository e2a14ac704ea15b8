"""How commands send a file."""

import base64
from pathlib import Path
from typing import TYPE_CHECKING

from chalicelib.platform.errors import SkerryError

if TYPE_CHECKING:
    import httpx2

INLINE_BYTES = 2 * 2**20
"""In base64, this fits the smallest limit on a body, which is Lambda's."""
SLOW_REPLY_SECONDS = 300
"""For a request that waits while a file is read."""


def file_source(api: "httpx2.Client", path: Path) -> dict[str, str]:
    """The `dataUrl` of a small file, or the `uploadId` of a large one that this has sent."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise SkerryError(f"Cannot read {path}: {error.strerror}.") from None
    return inline_source(data) if len(data) <= INLINE_BYTES else upload(api, data, str(path))


def inline_source(data: bytes) -> dict[str, str]:
    return {"dataUrl": f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"}


def upload(api: "httpx2.Client", data: bytes, name: str) -> dict[str, str]:
    import httpx2

    place = api.post("/uploads", json={"size": len(data)}).json()["upload"]
    sent = httpx2.put(place["url"], content=data, timeout=SLOW_REPLY_SECONDS)  # not by `api`: S3 must not get the token
    if sent.is_error:
        raise SkerryError(f"The upload of {name} was refused with {sent.status_code}: {sent.text[:300]}")
    return {"uploadId": place["uploadId"]}
