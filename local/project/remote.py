"""What a server holds, in the terms of a project's files."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import httpx2

from chalicelib.resources.agent_secrets import MASK
from chalicelib.resources.knowledge import AUTO, Document
from chalicelib.resources.mcp_servers import SEPARATOR, prefix_of
from chalicelib.resources.projects import AppliedRecord, Project
from chalicelib.tools.builtin.memory import MEMORY_TOOLS

from ..api_client import listed
from .kinds import BASES, KINDS, SERVERS, SOURCES, Json, Kind


@dataclass(eq=False)
class Stored:
    """A record on the server."""

    kind: Kind
    record: Json
    base: "Stored | None" = None

    @property
    def id(self) -> str:
        return str(self.record["id"])

    @property
    def path(self) -> str:
        return f"{self.kind.route.format(base=self.base and self.base.id)}/{self.id}"

    @cached_property
    def fields(self) -> Json:
        """The fields that can be set, with a mask for each secret."""
        fields = self.kind.shape.model_validate(self.record).to_json()
        return {"language": AUTO} | fields if self.kind is BASES else fields

    def is_listed_as(self, applied: AppliedRecord) -> bool:
        created_at = datetime.fromisoformat(self.record["createdAt"])
        return (applied.kind, applied.id, applied.created_at) == (self.kind.folder, self.id, created_at)


class Remote:
    """Reads each list once, and only when it is asked for, because reads are rate limited."""

    def __init__(self, api: httpx2.Client) -> None:
        self.api = api
        self._records: dict[tuple[Kind, Stored | None], list[Stored]] = {}
        self._documents: dict[str, list[Document]] = {}

    def records(self, kind: Kind, base: Stored | None = None) -> list[Stored]:
        if kind is SOURCES and not base:
            return []
        if (kind, base) not in self._records:
            found = listed(self.api, kind.route.format(base=base and base.id), f"{kind.envelope}s")
            self._records[kind, base] = [Stored(kind, self.with_masks(kind, each), base) for each in found]
        return self._records[kind, base]

    def find(self, applied: AppliedRecord) -> Stored | None:
        kind = next((kind for kind in KINDS if kind.folder == applied.kind), None)
        bases: list[Stored | None] = [*self.records(BASES)] if kind is SOURCES else [None]
        records = (each for base in bases if kind for each in self.records(kind, base))
        return next((each for each in records if each.id == applied.id and each.is_listed_as(applied)), None)

    def documents(self, base: Stored) -> list[Document]:
        """Those that are no pages of a site."""
        if base.id not in self._documents:
            found = map(Document.model_validate, listed(self.api, f"{base.path}/documents", "documents"))
            pages = tuple(f"{source.id} " for source in self.records(SOURCES, base))
            self._documents[base.id] = [each for each in found if not (each.external_id or "").startswith(pages)]
        return self._documents[base.id]

    @cached_property
    def projects(self) -> dict[str, list[AppliedRecord]]:
        return {each["id"]: Project.model_validate(each).records for each in listed(self.api, "/projects", "projects")}

    @cached_property
    def built_in_tools(self) -> set[str]:
        tools = self.api.get("/tools", params={"source": "embedded"}).json()["tools"]
        return {*MEMORY_TOOLS, *(tool["name"] for tool in tools)}

    def with_masks(self, kind: Kind, record: Json) -> Json:
        if kind is not SERVERS:
            return record
        names = self.api.get(f"{kind.route}/{record['id']}/secret-names").json()
        return record | {
            "authToken": MASK if record["hasAuthToken"] else None,
            "headers": dict.fromkeys(record.get("headerNames", []), MASK) or None,
            "env": dict.fromkeys(names["envNames"], MASK) or None,
            "credentialId": MASK if names["hasCredentialId"] else None,
        }


def names_a_tool(name: str, tools: set[str], server_ids: set[str]) -> bool:
    """A name may also be an MCP server's, one of its tools', or a tool's with an action after a dot."""
    prefixes = tuple(prefix_of(server_id) + SEPARATOR for server_id in server_ids)
    return name.partition(".")[0] in tools or name in server_ids or name.startswith(prefixes)
