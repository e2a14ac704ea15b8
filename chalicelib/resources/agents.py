"""Agents: a prompt, a model and tools under an id."""

from datetime import UTC, datetime
from functools import cache
from typing import Literal, get_args

from pydantic import Field, PrivateAttr

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict, Forbidden
from chalicelib.platform.table import ABSENT, Delete, Item, Key, Put, Write
from chalicelib.resources.anonymization import Anonymization, AnonymizeSetting, combined
from chalicelib.resources.api_catalogs import ApiCatalog
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.audit import Actor
from chalicelib.resources.base import CamelModel, Id, JsonObject, Name, Time, iso
from chalicelib.resources.builtin_agents import BUILTIN_AGENTS
from chalicelib.resources.repository import Installable, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import ModelName, Reasoning
from chalicelib.resources.skills import packaged_skill_keys

RESERVED_IDS = {"import"}
"""These are routes under /agents."""
REVISIONS = "revision#"
ERASE_REVISIONS_JOB = "erase-revisions"

Companion = Literal["secrets", "cases", "vectors"]
"""Items that are stored beside an agent, and go when it does."""


class Branding(CamelModel):
    name: Name | None = None
    description: str | None = None


class AgentSettings(CamelModel):
    system_prompt: str = ""
    enabled_tools: dict[str, bool] = Field(default_factory=dict)
    model: ModelName | None = None
    fallback_models: list[ModelName] | None = Field(None, max_length=10)
    temperature: float | None = Field(None, ge=0, le=2)
    reasoning: Reasoning | None = None
    variables: JsonObject | None = None
    knowledge_base_ids: list[str] | None = Field(None, max_length=50)
    api_catalogs: list[ApiCatalog] | None = Field(None, max_length=50)
    output_schema: JsonObject | None = None
    max_steps: int | None = Field(None, ge=1, le=1000, description="Model calls in one run; 25 if unset.")
    max_total_tokens: int | None = Field(None, ge=1)
    summarize: bool | None = Field(None, description="Old turns that no longer fit are summarised, and not left out.")
    memory: bool | None = Field(None, description="It is told its user's memories, and can remember and forget.")
    anonymize: AnonymizeSetting | None = Field(None, description="Models get placeholders for personal data.")


class AgentFields(CamelModel):
    branding: Branding = Field(default_factory=Branding)
    default_settings: AgentSettings = Field(default_factory=AgentSettings)
    setting_levels: JsonObject = Field(default_factory=dict)
    assistant: Assistant | None = None
    user_approvals: bool | None = Field(None, description="A user may allow or deny this agent's calls in their runs.")


class NewAgent(AgentFields):
    id: Id


class Agent(AgentFields, Installable):
    source: Literal["builtin", "custom"] = "custom"
    revision: int = Field(1, description="Each save that changes the agent makes the next.")

    @property
    def name(self) -> str:
        return self.branding.name or self.id

    @property
    def program(self) -> str:
        return "assistant" if self.assistant else "agent"

    @property
    def api_catalogs(self) -> list[ApiCatalog]:
        return [*(self.default_settings.api_catalogs or []), *(self.assistant.api_catalogs if self.assistant else [])]


def anonymization_for(agent: Agent | None, inherited: Anonymization | None = None) -> Anonymization | None:
    """What is masked for an agent: all that its own setting asks for, and all that it inherits."""
    return combined(agent.default_settings.anonymize if agent else None, inherited)


class Revision(CamelModel):
    """An agent's fields as one save left them. Like the agent, it holds only masks for its secrets."""

    revision: int
    created_at: Time
    actor: Actor | None = Field(None, description="Who saved it. Absent for an agent that is older than revisions are.")
    agent: AgentFields

    @classmethod
    def of(cls, agent: Agent, actor: Actor | None = None) -> "Revision":
        fields = agent.narrow_to(AgentFields)
        return cls(revision=agent.revision, created_at=agent.updated_at, actor=actor, agent=fields)


class PreparedAgent(Agent):
    """Checked for saving, with the writes that must commit together with it."""

    _writes: list[Write] = PrivateAttr(default_factory=list)

    def store_with(self, *writes: Write) -> None:
        self._writes += writes


def agent_partition(scope: Scope, agent_id: str) -> str:
    return scope.partition(f"agent#{agent_id}")


def companion_key(scope: Scope, agent_id: str, name: Companion) -> Key:
    return Key(agent_partition(scope, agent_id), name)


def address_key(agent_id: str) -> Key:
    """Says whose a public assistant is."""
    return Key("public-assistants", agent_id)


def revisions_prefix(agent: Agent) -> str:
    """It tells an agent's revisions from those of a deleted one with its id, which a job has yet to erase."""
    return f"{REVISIONS}{iso(agent.created_at)}#"


def revision_key(scope: Scope, agent: Agent, number: int) -> Key:
    return Key(agent_partition(scope, agent.id), f"{revisions_prefix(agent)}{number:09}")


@cache
def _builtin() -> dict[str, Agent]:
    since = datetime(2026, 12, 25, tzinfo=UTC)
    common = {"source": "builtin", "createdAt": since, "updatedAt": since}
    return {name: Agent.model_validate({"id": name, **fields, **common}) for name, fields in BUILTIN_AGENTS.items()}


class Agents(Repository[Agent]):
    """The profile's own agents, and the built-in ones, which are read-only."""

    async def find(self, scope: Scope, record_id: str) -> Agent | None:
        return _builtin().get(record_id) or await super().find(scope, record_id)

    async def all(self, scope: Scope) -> list[Agent]:
        return [*_builtin().values(), *await super().all(scope)]

    def stage(self, batch: Batch, scope: Scope, record: Agent) -> Agent:
        require_custom(record.id)
        if record.id in RESERVED_IDS:
            raise Conflict(f"The agent id {record.id!r} is reserved.", code="id_taken")
        if isinstance(record, PreparedAgent):
            batch.add(*record._writes)
        old = Agent.model_validate_json(record.stored) if record.version != ABSENT else None
        is_new = old is None or old.narrow_to(AgentFields).to_json() != record.narrow_to(AgentFields).to_json()
        staged = super().stage(
            batch, scope, record.model_copy(update={"revision": old.revision + is_new if old else 1})
        )
        staged.stored = staged.encode()
        if old and "revision" not in old.model_fields_set:  # it was stored before there were revisions
            batch.add(Put(revision_key(scope, old, old.revision), Revision.of(old).encode()))
        if is_new:
            revision = Revision.of(staged, Actor.of(scope.principal))
            batch.add(Put(revision_key(scope, staged, staged.revision), revision.encode()))
        return staged

    def stage_removal(self, batch: Batch, scope: Scope, record: Agent) -> None:
        require_custom(record.id)
        super().stage_removal(batch, scope, record)
        batch.start(ERASE_REVISIONS_JOB, scope.subject(record.id))

    async def stage_deletion(self, batch: Batch, scope: Scope, record: Agent) -> None:
        await super().stage_deletion(batch, scope, record)
        if (address := await scope.table.get(address_key(record.id))) and address.value.decode() == scope.profile_id:
            batch.add(Delete(address.key, address.version))

    def belongings(self, scope: Scope, record: Agent) -> list[Key]:
        companions = [companion_key(scope, record.id, name) for name in get_args(Companion)]
        return [*companions, *packaged_skill_keys(scope, record.id)]

    def _read(self, item: Item) -> Agent:
        agent = super()._read(item)
        agent.stored = item.value  # for `stage` to tell whether it has changed
        return agent


def require_custom(agent_id: str) -> None:
    if agent_id in BUILTIN_AGENTS:
        raise Forbidden(f"The agent {agent_id!r} is built in and read-only. Create your own.", code="builtin_agent")


AGENTS = Agents("agent", Agent, "agents")
