"""The tools that this server knows."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence, Set

from chalicelib.platform.errors import NotFound
from chalicelib.tools.tool import Tool, ToolContext

VALID_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
"""What every vendor accepts."""

Source = Callable[[ToolContext, Set[str] | None], Awaitable[Sequence[Tool]]]
"""A profile's own tools: at least those whose name or toolkit is in the set, or with None all that are at hand."""


def require_valid_name(name: str) -> None:
    if not VALID_NAME.fullmatch(name):
        raise ValueError(f"The tool name {name!r} must match {VALID_NAME.pattern}.")


class Registry:
    def __init__(self) -> None:
        self._tools: dict[str, Tool] = {}
        self._sources: list[Source] = []

    def add(self, tool: Tool) -> None:
        require_valid_name(tool.name)
        if self._tools.get(tool.name, tool) is not tool:
            raise ValueError(f"A tool named {tool.name!r} is already registered.")
        self._tools[tool.name] = tool

    def add_source(self, source: Source) -> None:
        self._sources.append(source)

    def has(self, tool: Tool) -> bool:
        """Whether this tool was added, perhaps with other options."""
        return tool.name in self._tools and self._tools[tool.name].run is tool.run

    def has_built_in(self, name: str) -> bool:
        return name in self._tools

    def is_contained(self, name: str) -> bool:
        return name in self._tools and self._tools[name].contained

    async def all(self, context: ToolContext) -> list[Tool]:
        own = {tool.name: tool for tool in await self._own(context, None) if tool.name not in self._tools}
        return [*self._tools.values(), *own.values()]

    async def get(self, context: ToolContext, name: str) -> Tool:
        if tool := self._tools.get(name) or (await self.enabled(context, {name: True})).get(name):
            return tool
        raise NotFound(f"There is no tool named {name[:200]!r}.")

    async def _own(self, context: ToolContext, wanted: Set[str] | None) -> list[Tool]:
        return [tool for source in self._sources for tool in await source(context, wanted)]

    async def enabled(self, context: ToolContext, switches: Mapping[str, bool]) -> dict[str, Tool]:
        """A tool's own switch wins over its toolkit's."""
        wanted = {name for name, on in switches.items() if on and name not in self._tools}
        found = await self._own(context, wanted) if wanted else []
        tools = {tool.name: tool for tool in found} | self._tools
        return {name: tool for name, tool in tools.items() if switches.get(name, switches.get(tool.toolkit or name))}
