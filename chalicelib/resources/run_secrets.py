"""The secrets that a caller gives a run, and the placeholders that stand for them and for the run's user."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field
from pydantic_core import to_json

MAX_SECRETS_BYTES = 32 * 2**10
SECRET_NAME = r"[A-Za-z0-9_-]{1,64}"
USER_VALUE = re.compile(rf"user\.id|group\.id|secrets\.{SECRET_NAME}")
"""The names that may stand between `{{` and `}}`."""


def _within_limit(secrets: dict[str, str]) -> dict[str, str]:
    if len(to_json(secrets)) > MAX_SECRETS_BYTES:
        raise ValueError(f"together they are larger than the limit of {MAX_SECRETS_BYTES // 2**10} KB")
    return secrets


GivenSecrets = Annotated[
    dict[Annotated[str, Field(pattern=f"^{SECRET_NAME}$")], str], Field(max_length=32), AfterValidator(_within_limit)
]
