"""Signatures for callbacks, per Standard Webhooks. Each profile has its own secret."""

import base64
import hmac
import secrets

from chalicelib.platform.table import Key, Put
from chalicelib.resources.base import now
from chalicelib.resources.scope import Scope


def _salt_key(scope: Scope) -> Key:
    return Key(scope.partition("callbacks"), "salt")


async def signing_secret(scope: Scope) -> str:
    """Derived from the installation's key, so it is stored nowhere."""
    salt = await scope.table.get(_salt_key(scope))
    key = scope.platform.secrets.encryption_key.get_secret_value().encode()
    digest = hmac.digest(key, f"callbacks#{scope.profile_id}#".encode() + (salt.value if salt else b""), "sha256")
    return f"whsec_{base64.b64encode(digest).decode()}"


async def rotate_signing_secret(scope: Scope) -> str:
    await scope.table.transact(Put(_salt_key(scope), secrets.token_hex(16).encode()))
    return await signing_secret(scope)


async def signature_headers(scope: Scope, message_id: str, body: str) -> dict[str, str]:
    from standardwebhooks import Webhook

    sent_at = now()
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(sent_at.timestamp())),
        "webhook-signature": Webhook(await signing_secret(scope)).sign(message_id, sent_at, body),
    }
