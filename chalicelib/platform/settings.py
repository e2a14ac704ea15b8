"""Settings that the operator gives as environment variables: the server's own, and each feature's group."""

import os
import re
from collections.abc import Mapping
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, TypeVar

from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainValidator,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from chalicelib.platform.errors import Unavailable

Group = TypeVar("Group", bound=BaseModel)


def _listed(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _host_name(name: str) -> str:
    if not (found := re.fullmatch(r"(\*|[\w.-]+)(:\d+)?", name.lower())):
        raise ValueError(f"{name!r} is no host name. Give names such as ai.example.com, or * for any")
    return found[1]


Network = Annotated[IPv4Network | IPv6Network, PlainValidator(lambda text: ip_network(text, strict=False))]
HostName = Annotated[str, AfterValidator(_host_name)]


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
    trusted_proxies: Annotated[tuple[Network, ...], NoDecode, BeforeValidator(_listed)] = ()
    allowed_hosts: Annotated[tuple[HostName, ...], NoDecode, BeforeValidator(_listed)] = ()
    stop_delay_seconds: NonNegativeFloat = 0
    drain_seconds: NonNegativeFloat = 25
    log_requests: bool | None = None

    environ: Mapping[str, str] = Field(default_factory=lambda: dict(os.environ), repr=False)
    """For variables whose names are data, such as each vendor's key."""


def read_variables(group: type[Group], environ: Mapping[str, str], prefix: str = "SKERRY_") -> Group:
    """Reads each field from the variable `<prefix><NAME>`; an empty one is unset. An error never repeats a value."""
    given = {name: environ.get(prefix + name.upper(), "").strip() for name in group.model_fields}
    try:
        return group.model_validate({name: value for name, value in given.items() if value})
    except ValidationError as error:
        problem = error.errors()[0]
        name, cause = prefix + str(problem["loc"][0]).upper(), problem["msg"].removeprefix("Value error, ")
        raise Unavailable(f"The variable {name} is wrong: {cause}.", code="misconfigured") from None
