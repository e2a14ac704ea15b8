"""The operator's settings and keys, from an env file."""

import io
import json
from pathlib import Path

from dotenv.parser import parse_stream
from pydantic import ValidationError

from chalicelib.platform.aws.stage_secret import StageSecret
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
    if path.stat().st_size > LIMIT_BYTES:
        raise Invalid(f"{path} is larger than the limit of {LIMIT_BYTES // 1000} KB.")
    raw = path.read_bytes()
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeError:
        raise Invalid(f"{path} is not UTF-8 text.") from None
    variables = {}
    for binding in parse_stream(io.StringIO(text, newline=None)):
        if binding.error or (binding.key and binding.value is None):
            written = binding.original.string
            line = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
            raise Invalid(f"Line {line} of {path} is not NAME=value.")
        if binding.key and binding.value:
            variables[binding.key] = binding.value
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
