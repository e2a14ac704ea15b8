"""The tools that this server knows."""

import re
from collections.abc import Mapping

from chalicelib.tools.tool import Tool

VALID_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
"""What every vendor accepts."""


class Registry:
    def __init__(self) -> None:
        self._tools: dict[str, Tool] = {}

    def add(self, tool: Tool) -> None:
        if not VALID_NAME.fullmatch(tool.name):
            raise ValueError(f"The tool name {tool.name!r} must match {VALID_NAME.pattern}.")
        if tool.name in self._tools:
            raise ValueError(f"A tool named {tool.name!r} is already registered.")
        self._tools[tool.name] = tool

    def enabled(self, switches: Mapping[str, bool]) -> dict[str, Tool]:
        return {name: tool for name, tool in self._tools.items() if switches.get(name)}
