"""How a tool says that it failed."""

from chalicelib.platform.errors import SkerryError


class ToolError(SkerryError):
    """A failure in words that the model, or a person, can act on."""

    status, code = 422, "tool_failed"
