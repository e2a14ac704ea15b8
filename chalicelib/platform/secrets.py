"""An installation's own secrets, and the encryption of those that users store."""

import base64
import hashlib
import secrets
from functools import cached_property

from pydantic import BaseModel, Field, SecretStr

from chalicelib.platform.errors import Unavailable


class Secrets(BaseModel):
    api_token: SecretStr = Field(default_factory=lambda: SecretStr(f"sk_{secrets.token_urlsafe(32)}"))
    relay_secret: SecretStr = Field(default_factory=lambda: SecretStr(f"rs_{secrets.token_urlsafe(32)}"))
    encryption_key: SecretStr = Field(default_factory=lambda: SecretStr(secrets.token_urlsafe(32)))

    def revealed_values(self) -> dict[str, str]:
        return {name: getattr(self, name).get_secret_value() for name in Secrets.model_fields}

    @cached_property
    def node_id(self) -> str:
        """Names this installation in vector clocks."""
        return hashlib.sha256(b"node" + self.encryption_key.get_secret_value().encode()).hexdigest()[:12]


class Vault:
    def __init__(self, key: SecretStr) -> None:
        from cryptography.fernet import Fernet

        self._fernet = Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.get_secret_value().encode()).digest()))

    def seal(self, secret: str) -> str:
        return self._fernet.encrypt(secret.encode()).decode()

    def open(self, sealed: str) -> str:
        from cryptography.fernet import InvalidToken

        try:
            return self._fernet.decrypt(sealed).decode()
        except InvalidToken:
            raise Unavailable(
                "A stored secret was encrypted with another key. Restore this installation's secrets, or save it again."
            ) from None
