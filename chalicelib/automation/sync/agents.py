"""Agents, with the skills that came in their packages."""

from collections.abc import Iterator
from typing import NamedTuple

from pydantic import Field

from chalicelib.assistant.checks import catalogs_by_path
from chalicelib.assistant.saving import check_agent, masked_paths, prepare_agent
from chalicelib.automation.sync.kind import Arrival, Kind, NotShared, copy_id, copy_name
from chalicelib.automation.sync.masking import masked_by_name, masked_url, origin_of, refilled_url
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Invalid
from chalicelib.platform.table import Delete, version_of
from chalicelib.resources.actions import RequestApi
from chalicelib.resources.agent_secrets import MASK, catalog_slot
from chalicelib.resources.agents import AGENTS, Agent, AgentFields, NewAgent
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.resources.skills import PackagedSkill, packaged_skill_keys, packaged_skills, stage_packaged_skills
from chalicelib.resources.sync import Parcel


class SharedAgent(CamelModel):
    agent: AgentFields
    skills: list[PackagedSkill] = Field(default_factory=list, max_length=10_000)


class _Own(NamedTuple):
    """A field whose value is each installation's own."""

    path: str
    holder: CamelModel
    name: str
    shared: object
    """What travels in its place."""
    address: object = None
    """Where the value is sent. It is kept only while that stays the same."""

    @property
    def slot(self) -> str:
        return repr((self.name, self.shared, self.address))

    @property
    def value(self) -> object:
        return getattr(self.holder, self.name)


def _own_fields(agent: Agent) -> Iterator[_Own]:
    yield _Own("defaultSettings.knowledgeBaseIds", agent.default_settings, "knowledge_base_ids", None)
    for path, catalog in catalogs_by_path(agent).items():
        yield _Own(f"{path}.headers", catalog, "headers", None, catalog_slot(catalog.id, catalog.base_url))
        yield _Own(f"{path}.baseUrl", catalog, "base_url", masked_url(catalog.base_url), catalog.id)
    if not (assistant := agent.assistant):
        return
    yield _Own("assistant.public", assistant, "public", False)
    yield _Own("assistant.identitySecret", assistant, "identity_secret", None)
    for index, desk in enumerate(assistant.help_desks):
        for number, channel in enumerate(desk.channels):
            path = f"assistant.helpDesks.{index}.channels.{number}"
            url = masked_url(channel.url or "", whole_path=True)  # a webhook's path is often its only credential
            yield _Own(f"{path}.headers", channel, "headers", None, (desk.id, channel.type, url))
            if channel.type == "webhook":
                yield _Own(f"{path}.url", channel, "url", url, desk.id)
    origins = {catalog.id: origin_of(catalog.base_url) for catalog in agent.api_catalogs}
    lists = {f"flows.{index}.actions": (flow.id, flow.actions) for index, flow in enumerate(assistant.flows)}
    for path, (flow_id, actions) in (lists | {"defaultActions": ("", assistant.default_actions)}).items():
        for number, action in enumerate(actions):
            if isinstance(action, RequestApi):
                for name in ("headers", "query"):
                    for_each = (flow_id, action.catalog_id, origins.get(action.catalog_id))
                    shared = masked_by_name(getattr(action, name))
                    yield _Own(f"assistant.{path}.{number}.{name}", action, name, shared, for_each)


def _without_own(agent: Agent) -> Agent:
    bare = agent.model_copy(deep=True)
    bare.branding.name = bare.name
    for own in list(_own_fields(bare)):
        setattr(own.holder, own.name, own.shared)
    return bare


def _with_own(bare: Agent, old: Agent) -> Agent:
    """An agent holds only masks for its stored headers, and saving it keeps the value behind each."""
    agent, kept = bare.model_copy(deep=True), dict[str, list[object]]()
    old_fields = list(_own_fields(old))
    for own in old_fields:
        kept.setdefault(own.slot, []).append(own.value)
    base_urls = {catalog.id: catalog.base_url for catalog in old.api_catalogs}
    requests = {(own.name, own.address): own.value for own in old_fields if isinstance(own.holder, RequestApi)}
    for own in list(_own_fields(agent)):
        if kept.get(own.slot):
            setattr(own.holder, own.name, kept[own.slot].pop(0))
        elif isinstance(own.shared, dict) and isinstance(before := requests.get((own.name, own.address)), dict):
            refilled = {name: before.get(name, MASK) if value == MASK else value for name, value in own.shared.items()}
            setattr(own.holder, own.name, refilled)
        elif own.name == "base_url":
            setattr(own.holder, own.name, refilled_url(str(own.shared), base_urls.get(str(own.address))))
    return agent


def _arrived(arrival: Arrival[SharedAgent]) -> Agent:
    """Whatever the sender left in a field of the receiver's own is dropped."""
    return _without_own(Agent(**dict(NewAgent(id=arrival.id, **dict(arrival.content.agent)))))


class AgentKind(Kind[Agent, SharedAgent]):
    records = AGENTS
    shape = SharedAgent

    async def find(self, scope: Scope, record_id: str) -> Agent | None:
        agent = await AGENTS.find(scope, record_id)
        if agent and agent.source == "builtin":
            raise NotShared("It is built in, so each installation has its own.")
        return agent

    def name_of(self, record: Agent) -> str:
        return record.name

    async def share(self, scope: Scope, record: Agent) -> SharedAgent:
        skills = [skill.model_copy(update={"modes": None}) for skill in await packaged_skills(scope, record.id)]
        return SharedAgent(agent=_without_own(record).narrow_to(AgentFields), skills=skills)

    def describe(self, scope: Scope, record: Agent, parcel: Parcel) -> None:
        parcel.withheld = [own.path for own in _own_fields(record) if own.value and own.value != own.shared]

    async def check(self, arrival: Arrival[SharedAgent]) -> None:
        check_agent(_arrived(arrival))
        skills = arrival.content.skills
        if len({skill.id for skill in skills if skill.id}) < len(skills):
            raise Invalid.field("skills", "each skill needs an id of its own")

    def as_copy(self, record_id: str, content: SharedAgent, tag: str) -> tuple[str, SharedAgent]:
        copy = content.model_copy(deep=True)
        copy.agent.branding.name = copy_name(copy.agent.branding.name or record_id)
        return copy_id(record_id, tag), copy

    async def store(
        self, arrival: Arrival[SharedAgent], old: Agent | None, stamp: str | None, batch: Batch
    ) -> list[str]:
        scope, skills = arrival.scope, arrival.content.skills
        fields = (_with_own(_arrived(arrival), old) if old else _arrived(arrival)).narrow_to(NewAgent)
        if fields.assistant:  # it is no new assistant, so what it had off stays off
            fields.assistant = fields.assistant.model_copy(update=dict(fields.assistant))
        agent = await prepare_agent(scope, fields, old)
        agent = AGENTS.stage(batch, scope, agent) if old else await AGENTS.stage_new(batch, scope, agent)
        keys = packaged_skill_keys(scope, agent.id)
        batch.add(*map(Delete, keys))
        if skills:
            stage_packaged_skills(batch, scope, agent.id, skills)
        for key in keys:  # only a write by version takes a large value's blob along
            batch.writes[key].expect = version_of(await scope.table.get(key))
        await batch.commit()
        notes = [f"Enter the rest of {own.path} here." for own in _own_fields(agent) if _is_incomplete(own)]
        if old and len(masked_paths(agent)) < len(masked_paths(old)):
            notes.append("Credentials were dropped, because the address that they were for has changed or gone.")
        return notes


def _is_incomplete(own: _Own) -> bool:
    return MASK in str(own.shared) and MASK in str(own.value)
