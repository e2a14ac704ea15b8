"""A deployment's one secret in Secrets Manager: `skerry deploy` writes it, and each function reads it as it starts."""

import json
from contextlib import suppress

from pydantic import Field, ValidationError

from chalicelib.platform.errors import Unavailable
from chalicelib.platform.secrets import Secrets
from chalicelib.platform.settings import Settings


class StageSecret(Secrets):
    variables: dict[str, str] = Field(default_factory=dict, repr=False)
    """All of the operator's, because no rule can tell which of them are secret."""

    @classmethod
    def read(cls, text: str) -> "StageSecret":
        """A missing field is refused: its default would be a new secret at every start."""
        with suppress(ValidationError):  # which would quote the secrets
            if (secret := cls.model_validate_json(text)).model_fields_set.issuperset(Secrets.model_fields):
                return secret
        raise Unavailable("The stage's secret in Secrets Manager is damaged. Restore its previous version, and deploy.")

    def revealed(self) -> str:
        return json.dumps(self.revealed_values() | {"variables": self.variables}, sort_keys=True)

    def settings(self, function_variables: dict[str, str]) -> Settings:
        """Builds the settings. The variables stay out of `os.environ`, which a child process could inherit."""
        environ = function_variables | self.variables
        fields = {name: value for name in Settings.model_fields if (value := environ.get(f"SKERRY_{name.upper()}"))}
        return Settings.model_validate(fields | {"environ": environ})
