"""Reading a file of NAME=value lines."""

import io
import json
from pathlib import Path

from dotenv.parser import parse_stream

from chalicelib.platform.errors import Invalid


def read_env_file(path: Path, max_bytes: int) -> dict[str, str]:
    """Nothing is expanded, empty values are left out, and no error quotes a value."""
    if path.stat().st_size > max_bytes:
        raise Invalid(f"{path} is larger than the limit of {max_bytes // 1000} KB.")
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
    return variables
