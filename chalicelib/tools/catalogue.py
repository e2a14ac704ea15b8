"""Tools as clients see them."""

from collections.abc import Iterable

from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.tools.policy import Policy
from chalicelib.tools.tool import RiskTier, Source, Tool, ToolAction


class ToolInfo(CamelModel):
    name: str
    display_name: str
    description: str
    source: Source
    category: str
    input_schema: JsonObject
    actions: list[ToolAction] | None
    required_tier: str | None
    risk_tier: RiskTier
    risk_explanation: str | None
    requires_approval: bool


class Toolkit(CamelModel):
    id: str
    display_name: str
    source: Source
    tools: list[ToolInfo]


def _title(name: str) -> str:
    words = name.replace("_", " ")
    return words[:1].upper() + words[1:]


def describe(policy: Policy, tool: Tool) -> ToolInfo:
    actions = [
        action.model_copy(update={"required_tier": policy.required_tier(tool, action.id)}) for action in tool.actions
    ]
    return ToolInfo(
        name=tool.name,
        display_name=tool.display_name or _title(tool.name),
        description=tool.description,
        source=tool.source,
        category=tool.category,
        input_schema=tool.input_schema,
        actions=actions or None,
        required_tier=policy.required_tier(tool),
        risk_tier=tool.risk_tier,
        risk_explanation=tool.risk_explanation,
        requires_approval=policy.asks(tool, None),
    )


def toolkits(policy: Policy, tools: Iterable[Tool]) -> list[Toolkit]:
    """One for each MCP server, and one for each category of the other tools."""
    kits: dict[tuple[Source, str], Toolkit] = {}
    for tool in tools:
        server = tool.toolkit if tool.source == "mcp" else None
        name = tool.category if server else _title(tool.category)
        empty = Toolkit(id=server or tool.category, display_name=name, source=tool.source, tools=[])
        kits.setdefault((empty.source, empty.id), empty).tools.append(describe(policy, tool))
    return list(kits.values())
