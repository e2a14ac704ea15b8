"""The tool of the benchmark's counting agent, as a plug-in."""

import skerry


@skerry.tool
async def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b
