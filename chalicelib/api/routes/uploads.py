"""Presigned uploads, for files too large for a request."""

from datetime import UTC, datetime
from typing import Literal
from urllib.parse import urlencode

from pydantic import Field, SecretStr

from chalicelib.api.access import Access, matches, spend_by_method
from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.platform.errors import Invalid, TooLarge, Unauthorized
from chalicelib.resources.base import CamelModel, Time
from chalicelib.resources.principal import SENDER, Permission
from chalicelib.resources.scope import Scope
from chalicelib.resources.uploads import (
    UPLOAD_BYTES,
    UPLOAD_SECONDS,
    UploadFields,
    get_upload,
    open_upload,
    upload_blob,
    upload_signature,
)

routes = Routes(__name__)


class Destination(CamelModel):
    upload_id: str
    url: str = Field(description="Send the bytes here, with no other credential.")
    method: Literal["PUT"] = "PUT"
    expires_at: Time


class Signed(CamelModel):
    profile: str = ""
    signature: str = ""


async def _admit_signed(call: Call, needs: Permission) -> Scope:
    signed = call.query(Signed)
    scope = Scope(call.platform, signed.profile, SENDER)
    if not matches(signed.signature, SecretStr(upload_signature(scope, call.params["id"]))):
        await spend_by_method(call, "unauthenticated")
        raise Unauthorized("The signature is wrong. Use the url from POST /v1/uploads exactly as it was given.")
    upload = await get_upload(scope, call.params["id"])
    if int(call.header("content-length") or 0) > upload.size:
        raise TooLarge(f"This upload takes exactly {upload.size} bytes.")
    return scope


@routes.post("/v1/uploads", needs="threads:write", envelope="upload", status=201, audited=False)
async def create_upload(call: Call, body: UploadFields) -> Destination:
    """Get a URL to send a large file to, and an uploadId to use in place of its dataUrl."""
    scope, upload = call.scope, await open_upload(call.scope, body)
    if presigner := call.platform.presigner:
        url = await presigner.put_url(upload_blob(scope, upload.id), upload.size, UPLOAD_SECONDS)
    else:
        signed = Signed(profile=scope.profile_id, signature=upload_signature(scope, upload.id))
        url = f"{call.base_url}/v1/uploads/{upload.id}?{urlencode(dict(signed))}"
    return Destination(upload_id=upload.id, url=url, expires_at=datetime.fromtimestamp(upload.expires_at, UTC))


@routes.put(
    "/v1/uploads/{id}",
    needs="deliver",
    access=Access(_admit_signed, body_bytes=UPLOAD_BYTES),
    reads="application/octet-stream",
)
async def receive_upload(call: Call, id: str, query: Signed) -> None:
    """Where a server with no S3 takes an upload's bytes, as the raw body."""
    upload = await get_upload(call.scope, id)
    if len(call.raw_body) != upload.size:
        raise Invalid(f"This upload takes exactly {upload.size} bytes, and {len(call.raw_body)} came.")
    await call.platform.blobs.put(upload_blob(call.scope, id), call.raw_body)
