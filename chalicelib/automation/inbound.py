"""A request from outside, which proves itself by a signature."""

import hashlib
import hmac
from collections.abc import Mapping
from dataclasses import dataclass

from chalicelib.platform.errors import Unauthorized

BODY_BYTES = 2**20
TOLERANCE_SECONDS = 300


def sign(secret: str, data: bytes) -> str:
    return hmac.new(secret.encode(), data, hashlib.sha256).hexdigest()


def same_hex(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.strip().lower().encode(errors="replace"), expected.encode())


@dataclass(frozen=True)
class Inbound:
    headers: Mapping[str, str]
    """By their names in lower case."""
    body: bytes
    received_at: float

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
