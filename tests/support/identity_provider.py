"""Signs JWTs, and publishes its keys on a `Receiver`."""

import time

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.receiver import Reply
from tests.support.server import ok, unique


class IdentityProvider:
    def __init__(self, receiver):
        self.receiver, self.path = receiver, f"/{unique('keys')}"
        self.issuer = f"https://{unique('login')}.example.test"
        self.rotate()

    def rotate(self):
        self.key, self.key_id = ec.generate_private_key(ec.SECP256R1()), unique("key")
        public = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        self.receiver.script(self.path, Reply(json={"keys": [public | {"kid": self.key_id, "use": "sig"}]}))

    def trusted_by(self, owner, **fields):
        settings = {"jwksUrl": self.receiver.url + self.path, "issuer": self.issuer, "audience": "skerry"}
        path = f"/app/profiles/{owner.api.headers['X-Profile-Id']}"
        ok(owner.app.patch(path, json={"jwt": settings | {"agentIds": ["general"]} | fields}))
        return self

    def sign(self, user_id, key=None, algorithm="ES256", **changes):
        """A claim that is None is left out."""
        now = time.time()
        claims = {"iss": self.issuer, "aud": "skerry", "sub": user_id, "iat": now, "exp": now + 600} | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(claims, self.key if key is None else key, algorithm, {"kid": self.key_id})
