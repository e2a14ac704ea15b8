"""Settings that the operator gives as environment variables."""

import os
from collections.abc import Mapping

from pydantic import AnyHttpUrl, Field, NonNegativeInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """Each field is the variable `SKERRY_<NAME>`. docs/configuration.md describes them."""

    model_config = SettingsConfigDict(env_prefix="SKERRY_", env_ignore_empty=True, hide_input_in_errors=True)

    api_token: SecretStr | None = None
    relay_secret: SecretStr | None = None
    model: str | None = None
    reads_per_minute: NonNegativeInt = 100
    writes_per_minute: NonNegativeInt = 30
    public_url: AnyHttpUrl | None = None
    plugins: str = ""
    embeddings: str | None = None
    allow_commands: bool = False
    egress_allow: str = ""

    environ: Mapping[str, str] = Field(default_factory=lambda: dict(os.environ), repr=False)
    """For variables whose names are data, such as each vendor's key."""
