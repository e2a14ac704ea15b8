"""How a file's bytes arrive: inside the request as a data URL, or ahead of it by a presigned upload."""

import asyncio
import base64
import hmac
import re
import time
from typing import Annotated, Self
from urllib.parse import unquote_to_bytes

from pydantic import Field, model_validator

from chalicelib.platform.errors import Invalid, NotFound, TooLarge
from chalicelib.platform.table import Delete, Key, Put, walk
from chalicelib.resources.base import CamelModel, new_id
from chalicelib.resources.scope import Scope

UPLOAD_BYTES = 100 * 2**20
UPLOAD_SECONDS = 3600
LATE_SECONDS = 900
"""A transfer that began in time may end after its URL has expired."""
EXPIRE_UPLOAD_JOB = "expire-upload"

_TOKEN = r"[A-Za-z0-9!#$&^_.+-]+"
ContentType = Annotated[str, Field(max_length=255, pattern=rf"^({_TOKEN}/{_TOKEN} *(;[ -~]*)?)?$")]
"""Safe in a header."""


class FileSource(CamelModel):
    data_url: str | None = Field(None, repr=False, description="The file as a data URL. Give this or `uploadId`.")
    upload_id: str | None = Field(None, max_length=128, description="From POST /v1/uploads, once the bytes are sent.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.data_url is None) == (self.upload_id is None):
            raise ValueError("give either dataUrl or uploadId")
        return self


class UploadFields(CamelModel):
    size: int = Field(ge=1, description="The file's exact length in bytes.")
    content_type: ContentType = ""


class Upload(UploadFields):
    id: str
    expires_at: float
    user_id: str | None = None


def _key(scope: Scope, upload_id: str) -> Key:
    return Key(scope.partition("uploads"), upload_id)


def upload_blob(scope: Scope, upload_id: str) -> str:
    return f"uploads/{scope.profile_id}/{upload_id}"


def upload_signature(scope: Scope, upload_id: str) -> str:
    key = scope.platform.secrets.encryption_key.get_secret_value().encode()
    return hmac.new(key, f"upload {scope.subject(upload_id)}".encode(errors="replace"), "sha256").hexdigest()


async def open_upload(scope: Scope, fields: UploadFields) -> Upload:
    if fields.size > UPLOAD_BYTES:
        raise TooLarge(f"The file is larger than the limit of {UPLOAD_BYTES // 2**20} MB.")
    expires_at = time.time() + UPLOAD_SECONDS
    upload = Upload(id=new_id("upl"), expires_at=expires_at, user_id=scope.principal.user_id, **dict(fields))
    batch = scope.batch()
    batch.add(Put(_key(scope, upload.id), upload.encode(), expires_at=upload.expires_at))
    batch.schedule(EXPIRE_UPLOAD_JOB, scope.subject(upload.id), upload.expires_at + LATE_SECONDS)
    await batch.commit()
    return upload


async def get_upload(scope: Scope, upload_id: str) -> Upload:
    item = await scope.table.get(_key(scope, upload_id))
    if item and scope.sees((upload := Upload.model_validate_json(item.value)).user_id):
        return upload
    raise NotFound(f"There is no upload with the id {upload_id[:200]!r}. An upload is used once, within an hour.")


async def discard_upload(scope: Scope, upload_id: str) -> None:
    await scope.table.transact(Delete(_key(scope, upload_id)))
    await scope.platform.blobs.delete(upload_blob(scope, upload_id))


async def erase_uploads(scope: Scope, user_id: str) -> None:
    """An upload lasts an hour, so a profile has few to look through."""
    async for item in walk(scope.table, scope.partition("uploads")):
        if Upload.model_validate_json(item.value).user_id == user_id:
            await discard_upload(scope, item.key.sort)


async def read_source(scope: Scope, source: FileSource) -> tuple[bytes, str]:
    """The bytes, and the content type that came with them, which may be empty."""
    if source.upload_id is None:
        return await asyncio.to_thread(_read_data_url, source.data_url or "")
    upload = await get_upload(scope, source.upload_id)
    data = await scope.platform.blobs.get(upload_blob(scope, upload.id))
    if data is None or len(data) != upload.size:
        raise Invalid.field("uploadId", f"PUT the file's {upload.size} bytes to the upload's url first")
    return data, upload.content_type


async def discard_source(scope: Scope, source: FileSource) -> None:
    """For when the bytes are stored elsewhere. Until then, a request that fails can be sent again."""
    if source.upload_id:
        await discard_upload(scope, source.upload_id)


def _read_data_url(url: str) -> tuple[bytes, str]:
    head, comma, payload = url.partition(",")
    if not (head[:5].lower() == "data:" and comma):
        raise Invalid.field("dataUrl", "this must be a data URL, such as data:text/plain;base64,SGk=")
    content_type, data = head[5:].partition(";")[0].strip(), unquote_to_bytes(payload)
    # Encoders write UTF-8 or ASCII by habit, and those are recognised anyway. Any other charset is meant.
    if charset := re.search(r"; *charset=(?!utf-?8|us-ascii)[\w.:-]+", head, re.IGNORECASE):
        content_type = (content_type or "text/plain") + charset[0]
    try:
        UploadFields(size=1, content_type=content_type)
    except ValueError:
        raise Invalid.field("dataUrl", "its media type is not of the form text/plain") from None
    if not head.lower().endswith(";base64"):
        return data, content_type
    # The base64 command wraps its lines, and some encoders use the URL alphabet or leave out the padding.
    digits = data.translate(None, b" \t\r\n").rstrip(b"=")
    try:
        return base64.b64decode(digits + b"=" * (-len(digits) % 4), b"-_", validate=True), content_type
    except ValueError:
        raise Invalid.field("dataUrl", "what follows the comma is not valid base64") from None
