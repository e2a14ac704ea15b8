"""Loading the MCP SDK on first use."""

import asyncio
from functools import cache
from importlib import import_module


@cache
def _import_sdk() -> None:
    import_module("chalicelib.tools.mcp.sdk")


async def load_sdk() -> None:
    """Imports the SDK in a thread. That takes about a second, which the event loop cannot spare."""
    await asyncio.to_thread(_import_sdk)
