"""A request from outside, which proves itself by a signature."""

import gzip
import hashlib
import hmac
import io
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message

from chalicelib.platform.errors import Invalid, TooLarge, Unauthorized, Unsupported

BODY_BYTES = 2**20
TOLERANCE_SECONDS = 300
NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")


def sign(secret: str, data: bytes) -> str:
    return hmac.new(secret.encode(), data, hashlib.sha256).hexdigest()


def same_hex(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.strip().lower().encode(errors="replace"), expected.encode())


@dataclass(frozen=True)
class Inbound:
    headers: Mapping[str, str]
    """By their names in lower case."""
    body: bytes
    """As it was sent, which is what is signed."""
    received_at: float

    def unpacked(self) -> bytes:
        """The body without its compression. Check the signature first, so that strangers cause no unpacking."""
        try:
            match self.headers.get("content-encoding", "").strip().lower():
                case "gzip" | "x-gzip":
                    data = gzip.GzipFile(fileobj=io.BytesIO(self.body)).read(BODY_BYTES + 1)
                case "deflate":
                    data = (inflater := zlib.decompressobj()).decompress(self.body, BODY_BYTES + 1)
                    if not inflater.eof and len(data) <= BODY_BYTES:
                        raise EOFError
                case "br" | "zstd" | "compress" as name:
                    raise Unsupported(f"The Content-Encoding {name} is not supported. Use gzip, deflate or none.")
                case _:  # some senders put a charset here
                    return self.body
        except (OSError, EOFError, zlib.error):
            raise Invalid("The body is cut short, or is not compressed as its Content-Encoding says.") from None
        if len(data) > BODY_BYTES:
            raise TooLarge("The body unpacks to more than the limit of 1 MB.")
        return data

    def text(self) -> str:
        """The body in its declared charset, or else UTF-8. A stray byte is replaced, and binary data is refused."""
        data, label = self.unpacked(), Message()
        label["content-type"] = self.headers.get("content-type", "")
        try:
            text = data.decode(label.get_content_charset("utf-8"), "replace").encode(errors="replace").decode()
        except (LookupError, ValueError):
            text = data.decode(errors="replace")
        if "\0" in text or len(NOT_TEXT.sub("", text)) < 0.75 * len(text):
            raise Unsupported(
                "The body is not text. Send UTF-8, name its charset in Content-Type, "
                "or name its compression (gzip or deflate) in Content-Encoding."
            )
        return text.removeprefix("\ufeff")

    def require_signature(self, secret: str) -> None:
        given = [self.headers[name] for name in ("x-webhook-signature", "x-hub-signature-256") if name in self.headers]
        expected = sign(secret, self.body)
        if not any(same_hex(signature.removeprefix("sha256="), expected) for signature in given):
            cause = "The signature is wrong" if given else "There is no signature"
            raise wrong_signature(f"{cause}. Send the hex HMAC-SHA256 of the raw body in X-Webhook-Signature.")

    def fresh_timestamp(self, header: str) -> bytes:
        """A signed time keeps a captured request from being sent again later."""
        stamp = self.headers.get(header.lower(), "")
        readable = stamp.isascii() and stamp.isdigit() and len(stamp) <= 12
        if not readable or abs(int(stamp) - self.received_at) > TOLERANCE_SECONDS:
            raise wrong_signature(f"{header} is missing, or more than 5 minutes from this server's clock.")
        return stamp.encode()


def wrong_signature(message: str) -> Unauthorized:
    return Unauthorized(message, code="wrong_signature")
