"""Tool names and call ids in a form that every vendor accepts."""

import hashlib
import re

_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")


def digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


def wire_tool_name(name: str) -> str:
    """A changed name ends in a digest of the original, so that `a.b` and `a/b` stay apart."""
    if _TOOL_NAME.fullmatch(name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_-]|^(?=[0-9-])", "_", name)
    return f"{readable[:55]}_{digest(name, 8)}"


def wire_call_id(call_id: str, taken: set[str], *, signed: bool) -> str:
    """A signature may refer to its calls by id, so a signed message keeps the ids that its model gave."""
    while call_id in taken or not (signed or _CALL_ID.fullmatch(call_id)):
        call_id = f"call_{digest(call_id, 24)}"
    taken.add(call_id)
    return call_id
