"""What must hold for a function on any server."""

from chalicelib.platform.errors import Invalid
from chalicelib.resources.functions import FunctionFields
from chalicelib.resources.mcp_servers import SEPARATOR
from chalicelib.tools.registry import VALID_NAME
from chalicelib.tools.schemas import check_schema


def check_function(function: FunctionFields) -> None:
    if not VALID_NAME.fullmatch(function.name) or SEPARATOR in function.name:
        rule = "a tool's name is 1 to 64 letters, digits, `_` and `-`, starts with a letter or `_`, and has no `__`"
        raise Invalid.field("name", rule)
    check_schema(function.input_schema, "inputSchema")
