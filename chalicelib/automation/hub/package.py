"""The files of a hub: its index, and a package."""

import hashlib
import json
from functools import partial
from typing import Annotated, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from chalicelib.assistant.saving import check_agent
from chalicelib.automation.chat.adapters import needed_fields
from chalicelib.automation.hub.merging import Path, fill_masks, is_secret
from chalicelib.platform.errors import Invalid
from chalicelib.resources.adapters import AdapterFields, AdapterSecrets, NewAdapter
from chalicelib.resources.agent_secrets import MASK
from chalicelib.resources.agents import Agent, NewAgent
from chalicelib.resources.base import CamelModel, JsonObject, invalid_input
from chalicelib.resources.evals import EvalCase
from chalicelib.resources.functions import FunctionFields
from chalicelib.resources.hub import PackageId, PublishedPart, Release
from chalicelib.resources.mcp_servers import NewMcpServer, is_tool_of
from chalicelib.resources.skills import SkillFields
from chalicelib.tools.functions.checks import check_function
from chalicelib.tools.json_or_yaml import read_json_or_yaml
from chalicelib.tools.mcp.saving import check_fields

M = TypeVar("M", bound=CamelModel)

INDEX = "index.json"
FILE_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"
MAX_BYTES = 2**20
MOST_PARTS = 20
"""So many are installed or removed in one transaction."""


class Entry(Release):
    file: str = Field(pattern=rf"^({FILE_NAME}/)*{FILE_NAME}$", max_length=500)
    """A path below the index's folder."""
    sha256: str = Field(pattern=r"^[0-9a-fA-F]{64}$")


class HubIndex(CamelModel):
    packages: list[Entry]

    def newest(self) -> dict[str, Entry]:
        return {entry.id: entry for entry in sorted(self.packages, key=lambda entry: (entry.id, entry.order))}


class HubSkill(SkillFields):
    id: PackageId


class HubPackage(Release):
    setup: list[Annotated[str, Field(max_length=1000)]] = Field(default_factory=list, max_length=10)
    agent: NewAgent | None = None
    skills: list[HubSkill] = Field(default_factory=list)
    functions: list[FunctionFields] = Field(default_factory=list)
    mcp_servers: list[NewMcpServer] = Field(default_factory=list)
    adapter: NewAdapter | None = None
    evals: list[EvalCase] = Field(default_factory=list, max_length=200)

    @model_validator(mode="after")
    def _fits_any_installation(self) -> Self:
        if self.agent:
            self.agent.branding.name = self.agent.branding.name or self.name
            self.agent.branding.description = self.agent.branding.description or self.description or None
            for skill in self.skills:
                skill.modes = skill.modes or [self.agent.id]
            if self.agent.default_settings.knowledge_base_ids:
                raise ValueError("a package cannot name knowledge bases, which are the owner's")
            if assistant := self.agent.assistant:
                assistant.fill_in_as_new()
                if assistant.public or assistant.identity_secret not in (None, MASK):
                    raise ValueError("only its owner can make an assistant public, or choose its identitySecret")
        elif self.evals:
            raise ValueError("evals need an agent")
        if any(server.oauth_connection_id or server.credential_id for server in self.mcp_servers):
            raise ValueError("a package cannot give an MCP server one of the owner's connections")
        if self.adapter and (self.adapter.public_key or self.adapter.narrow_to(AdapterSecrets).to_json()):
            raise ValueError("an adapter's keys are the owner's, who is asked for them")
        keys = [part.key for part in self.parts()]
        if not 0 < len(keys) <= MOST_PARTS:
            raise ValueError(f"a package brings from 1 to {MOST_PARTS} records, and this one has {len(keys)}")
        if len(set(keys)) < len(keys):
            raise ValueError("two of its skills, functions or MCP servers have one id or name")
        return self

    def check(self) -> None:
        """Raises `Invalid` for what no server would save."""
        if self.agent:
            check_agent(Agent(**dict(self.agent)))
        for function in self.functions:
            check_function(function)
        for server in self.mcp_servers:
            check_fields(server)
            if server.url if server.is_process else (server.command or server.args or server.env):
                raise Invalid(f"the MCP server {server.id} must be a command or an address, and has fields of both")
        for part in self.parts():
            if part.kind not in ("skill", "function"):
                fill_masks(part.fields, partial(_require_secret, part))

    def brings_tool(self, name: str) -> bool:
        """Whether this key of `enabledTools` stands for one of its functions or servers, or for a server's tool."""
        is_a_servers = any(name == each.id or is_tool_of(each.id, name) for each in self.mcp_servers)
        return is_a_servers or any(name in (each.name, self._id_of(each)) for each in self.functions)

    def _id_of(self, function: FunctionFields) -> str:
        return f"fn_{self.id}.{function.name}"

    def parts(self) -> list[PublishedPart]:
        """A skill or function gets the same id in every version and installation."""
        parts = [
            PublishedPart(kind="function", id=self._id_of(each), name=each.name, fields=each.to_json())
            for each in self.functions
        ]
        parts += [
            PublishedPart(kind="mcp_server", id=each.id, name=each.name, fields=_without_id(each))
            for each in self.mcp_servers
        ]
        if agent := self.agent:
            name = str(agent.branding.name)
            parts.append(PublishedPart(kind="agent", id=agent.id, name=name, fields=_without_id(agent)))
        for skill in self.skills:
            skill_id, name = f"skl_{self.id}.{skill.id}", skill.display_name or skill.id
            parts.append(PublishedPart(kind="skill", id=skill_id, name=name, fields=_without_id(skill)))
        if adapter := self.adapter:
            needed = [str(AdapterFields.model_fields[name].alias) for name in needed_fields(adapter)]
            fields = _without_id(adapter) | dict.fromkeys(needed, MASK)
            parts.append(PublishedPart(kind="adapter", id=adapter.id, name=adapter.name or adapter.id, fields=fields))
        return parts


def _require_secret(part: PublishedPart, path: Path) -> str:
    if not is_secret(path):
        raise Invalid(f"{'.'.join((part.id, *path))} is not stored as a secret, so {MASK} cannot stand there")
    return MASK


def _without_id(fields: CamelModel) -> JsonObject:
    return {name: value for name, value in fields.to_json().items() if name != "id"}


def _text_of(content: bytes) -> str:
    """The same text however an editor or a checkout has saved it."""
    return content.decode(json.detect_encoding(content), "replace").replace("\r\n", "\n")


def checksum_of(content: bytes) -> str:
    return hashlib.sha256(_text_of(content).encode()).hexdigest()


def parse_file(shape: type[M], name: str, content: bytes) -> M:
    """A package with an unknown field is refused: it may be one that this version could not show to the owner."""
    try:
        content.decode(json.detect_encoding(content))
        text = json.dumps(read_json_or_yaml(_text_of(content), MAX_BYTES))
        parsed = shape.model_validate_json(
            text, strict=True, by_name=False, extra="forbid" if shape is HubPackage else None
        )
        if isinstance(parsed, HubPackage):
            parsed.check()
        return parsed
    except ValidationError as error:
        cause = str(invalid_input(error)).removeprefix("body: ")
    except UnicodeError:
        cause = "it is not UTF-8 text"
    except (ValueError, TypeError, Invalid) as error:
        cause = str(error)
    raise Invalid(f"The hub's file {name} is not valid: {cause}.", code="hub_file_invalid")
