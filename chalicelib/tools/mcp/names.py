"""A server's tool is named `<server>__<tool>`: valid for every vendor, and never the name of another."""

import re

from chalicelib.providers.names import digest, wire_tool_name

SEPARATOR = "__"
PLAIN_ID = re.compile(r"[A-Za-z](?:_?[A-Za-z0-9-])*")
LONGEST_PLAIN_ID = 32


def prefix_of(server_id: str) -> str:
    """It never holds the separator, so the first one in a name ends it."""
    if len(server_id) <= LONGEST_PLAIN_ID and PLAIN_ID.fullmatch(server_id):
        return server_id
    # No id starts with an underscore, so this is no other server's plain id.
    return f"_{re.sub(r'[^A-Za-z0-9]', '-', server_id)[:15]}-{digest(server_id, 8)}"


def tool_name(server_id: str, name: str) -> str:
    return wire_tool_name(prefix_of(server_id) + SEPARATOR + name)
