"""The kinds of record that a project describes: where each is kept, how it is checked and what it refers to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from chalicelib.assistant.saving import check_agent
from chalicelib.automation.graphs import problems_in
from chalicelib.automation.triggers import checked
from chalicelib.knowledge.sites.records import SourceFields
from chalicelib.knowledge.sites.sources import checked_source
from chalicelib.platform.errors import Invalid, Problem
from chalicelib.resources.agents import Agent, NewAgent
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.base import CamelModel, invalid_fields
from chalicelib.resources.builtin_agents import BUILTIN_AGENTS
from chalicelib.resources.functions import FunctionFields
from chalicelib.resources.knowledge import AUTO, NewBase
from chalicelib.resources.mcp_servers import NewMcpServer
from chalicelib.resources.skills import SkillFields
from chalicelib.resources.triggers import TriggerFields
from chalicelib.tools.functions.checks import check_function
from chalicelib.tools.mcp.saving import check_fields

Json = dict[str, Any]


class ProjectSettings(CamelModel):
    """The content of `skerry.yaml`."""

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=128)


@dataclass(frozen=True, eq=False)
class Kind:
    folder: str
    noun: str
    route: str
    envelope: str
    """What holds one record in a reply. A list is under its plural."""
    shape: type[CamelModel]
    identity: str
    """The field that finds a record which the project has not applied before."""
    prepare: Callable[[Any], CamelModel] = lambda fields: fields
    """Raises `Invalid` for what the server would refuse, and gives the fields as the server would store them."""
    text: tuple[str, ...] = ()
    """The location of the long text that may be a file of its own."""
    references: Mapping[str, str] = field(default_factory=dict)
    """The paths that name other things, each with the noun for what it names."""
    target: str | None = None
    """Its `kind` in `GET /dependents`."""


def _agent(fields: NewAgent) -> NewAgent:
    if fields.id in BUILTIN_AGENTS:
        raise Invalid.field("id", f"the agent {fields.id!r} is built in and read-only; choose another id")
    fields.branding.name = fields.branding.name or fields.id
    if fields.assistant:
        fields.assistant.fill_in_as_new()
    check_agent(Agent(**dict(fields)))
    return fields


def with_nulls(fields: Json) -> Json:
    """Adds a null for each setting that an assistant lacks, and that a new one would otherwise be given."""
    if "assistant" not in fields:
        return fields
    (new := Assistant()).fill_in_as_new()
    return fields | {"assistant": dict.fromkeys(new.model_dump(exclude_unset=True)) | fields["assistant"]}


def _function(fields: FunctionFields) -> FunctionFields:
    check_function(fields)
    return fields


def _server(fields: NewMcpServer) -> NewMcpServer:
    check_fields(fields)
    return fields


def _trigger(fields: TriggerFields) -> TriggerFields:
    if fields.graph and (problems := [Problem("graph", problem) for problem in problems_in(fields.graph, set())]):
        raise invalid_fields(problems)
    return checked(fields)


def _base(fields: NewBase) -> NewBase:
    return fields.model_copy(update={"language": fields.language or AUTO})


BASE_IDS, TOOL = "defaultSettings.knowledgeBaseIds.*", "tool"

BASES = Kind("knowledge", "knowledge base", "/knowledge/bases", "base", NewBase, "name", _base, target="knowledge_base")
SOURCES = Kind("sources", "site", "/knowledge/bases/{base}/sources", "source", SourceFields, "url", checked_source)
FUNCTIONS = Kind(
    "functions", "function", "/functions", "function", FunctionFields, "name", _function, ("source",), target="function"
)
SERVERS = Kind("mcp-servers", "MCP server", "/mcp-servers", "server", NewMcpServer, "id", _server, target="mcp_server")
AGENTS = Kind(
    "agents",
    "agent",
    "/agents",
    "agent",
    NewAgent,
    "id",
    _agent,
    text=("defaultSettings", "systemPrompt"),
    references={BASE_IDS: BASES.noun, "defaultSettings.enabledTools.?": TOOL},
    target="agent",
)
SKILLS = Kind(
    "skills", "skill", "/skills", "skill", SkillFields, "displayName", text=("prompt",), references={"modes.*": "agent"}
)
TRIGGERS = Kind(
    "triggers",
    "trigger",
    "/triggers",
    "trigger",
    TriggerFields,
    "name",
    _trigger,
    text=("prompt",),
    references={"modeId": "agent", "graph.nodes.*.agentId": "agent", "approvedTools.*": TOOL},
)
KINDS = (BASES, SOURCES, FUNCTIONS, SERVERS, AGENTS, SKILLS, TRIGGERS)
"""Each comes after those that it may refer to."""
