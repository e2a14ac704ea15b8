"""The operator's settings and keys, from an env file."""

from pathlib import Path

from pydantic import ValidationError

from chalicelib.platform.aws.stage_secret import StageSecret
from chalicelib.platform.env_file import read_env_file
from chalicelib.platform.errors import Invalid
from chalicelib.providers.vendors import BUILTIN, VENDORS, require_model_names

LIMIT_BYTES = 60_000
"""Secrets Manager takes 64 KB."""

NO_MODEL = (
    "No model is configured, and the built-in one is local only. Put a provider's key, such as ANTHROPIC_API_KEY or "
    "OPENAI_API_KEY, and optionally SKERRY_MODEL, in a file and deploy with --env-file."
)


def read_variables(path: Path) -> dict[str, str]:
    """No error quotes a value."""
    variables = read_env_file(path, LIMIT_BYTES)
    _check(variables)
    return variables


def _check(variables: dict[str, str]) -> None:
    try:
        StageSecret(variables=variables).settings({})
    except ValidationError as error:
        causes = (f"SKERRY_{str(found['loc'][0]).upper()}: {found['msg']}" for found in error.errors())
        raise Invalid("; ".join(causes)) from None
    require_model_names({"SKERRY_MODEL": variables.get("SKERRY_MODEL")})
    for name in ("SKERRY_MODEL", "SKERRY_EMBEDDINGS"):
        if variables.get(name, "").partition("/")[0] == BUILTIN:
            raise Invalid(f"{name}: the built-in model is local only. Name a provider's model, as type/id.")


def names_a_model(variables: dict[str, str]) -> bool:
    chosen = variables.get("SKERRY_MODEL", "").partition("/")[0]
    vendors = (vendor for vendor in VENDORS.values() if vendor.may_be_default or vendor.type == chosen)
    names = (name for vendor in vendors for name in (*vendor.all_key_variables, vendor.base_url_variable))
    return chosen == "bedrock" or any(name in variables for name in names)  # Bedrock needs only the function's role
