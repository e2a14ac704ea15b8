"""Bedrock's InvokeModelWithResponseStream: Anthropic's Messages, with AWS's signatures, errors and framing."""

import base64
import hashlib
import hmac
import json
import re
import struct
import zlib
from urllib.parse import quote, unquote

from tests.support.vendors.request import Rejected, require

CONTENT_TYPE = "application/vnd.amazon.eventstream"
ROUTE = re.compile(r"/bedrock/model/([^/]+)/invoke-with-response-stream")
# The dummy credentials of `clean_environment`.
ACCESS_KEY, SECRET_KEY, REGION = "testing", "testing", "us-east-1"
_AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)")


def as_messages_body(exchange):
    """The body as Anthropic's own API would get it, so that the same rules apply."""
    return exchange.body | {"model": unquote(ROUTE.fullmatch(exchange.target)[1]), "stream": True}


def check(exchange):
    require(not {"model", "stream"} & set(exchange.body), "Malformed input request: extraneous key is not permitted")
    require(exchange.body.get("anthropic_version") == "bedrock-2023-05-31", "Invalid API version")
    require(not as_messages_body(exchange)["model"].startswith("missing"), "The provided model identifier is invalid.")


def check_signature(exchange):
    """Signature Version 4, worked out without botocore, which made the signature."""
    headers = exchange.headers
    access_key, scope, names, signature = _AUTHORIZATION.fullmatch(headers["authorization"]).groups()
    if access_key != ACCESS_KEY:
        raise Rejected("The security token included in the request is invalid.", 403)
    if scope != f"{headers['x-amz-date'][:8]}/{REGION}/bedrock/aws4_request":
        raise Rejected("Credential should be scoped to a valid region.", 403)
    require({"host", "x-amz-date"} <= set(names.split(";")), "host and x-amz-date must be signed")
    signed = "".join(f"{name}:{headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join(["POST", quote(exchange.target), "", signed, names, hashlib.sha256(exchange.raw).hexdigest()])
    text = "\n".join(["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, hashlib.sha256(canonical.encode()).hexdigest()])
    key = f"AWS4{SECRET_KEY}".encode()
    for step in [*scope.split("/"), text]:
        key = hmac.digest(key, step.encode(), "sha256")
    if key.hex() != signature:
        raise Rejected(f"The request signature we calculated does not match. It should have been {canonical}", 403)


def error(message):
    return {"message": message}


def frame(event):
    """An event as one message of an AWS event stream. `{"exception": NAME, "message": ...}` is one of AWS's errors."""
    if "exception" in event:
        headers = {":message-type": "exception", ":exception-type": event["exception"]}
        payload = {"message": event["message"]}
    else:
        headers = {":message-type": "event", ":event-type": "chunk"}
        payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode(), "p": "abcd"}
    head = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name.encode(), 7, len(value), value.encode())
        for name, value in (headers | {":content-type": "application/json"}).items()
    )
    body = json.dumps(payload).encode()
    return _with_checksum(_with_checksum(struct.pack(">II", 16 + len(head) + len(body), len(head))) + head + body)


def _with_checksum(data):
    return data + struct.pack(">I", zlib.crc32(data))
