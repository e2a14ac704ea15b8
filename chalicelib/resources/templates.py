"""Placeholders such as `{{name}}`."""

import json
import re
from collections.abc import Mapping

from pydantic import JsonValue

PLACEHOLDER = re.compile(r"\{\{\s*+([^{}\s]++(?: ++[^{}\s]++)*+)\s*+\}\}")


def fill(template: str, values: Mapping[str, JsonValue]) -> str:
    """One pass, so text that is put in is never read as a template. A placeholder with no value stays as it is."""

    def replacement(found: re.Match[str]) -> str:
        value = values.get(found[1], found[0])
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return PLACEHOLDER.sub(replacement, template)
