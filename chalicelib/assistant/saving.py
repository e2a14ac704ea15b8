"""Everything that happens to an agent between a request and the table."""

from collections.abc import Callable, Iterator

from chalicelib.assistant.checks import catalogs_by_path, problems_of
from chalicelib.assistant.publishing import claim_address
from chalicelib.platform.errors import Problem
from chalicelib.platform.table import until_settled
from chalicelib.providers.vendors import require_model_names
from chalicelib.resources.agent_secrets import MASK, AgentSecrets, catalog_slot, read_secrets, webhook_slot
from chalicelib.resources.agents import AGENTS, Agent, AgentFields, NewAgent, PreparedAgent, require_custom
from chalicelib.resources.api_catalogs import ApiCatalog
from chalicelib.resources.assistants import Channel
from chalicelib.resources.base import JsonObject, invalid_fields
from chalicelib.resources.knowledge import BASES
from chalicelib.resources.scope import Scope
from chalicelib.tools.schemas import check_schema

SHORTEST_IDENTITY_SECRET = 16


async def prepare_agent(
    scope: Scope, fields: AgentFields, previous: Agent | None = None, *, secrets: AgentSecrets | None = None
) -> Agent:
    """Checks the fields, and moves their credentials aside. Storing the result with `AGENTS` stores those too.

    With no `previous`, the fields must be a `NewAgent`, and their masks stand for `secrets`.
    """
    agent = PreparedAgent(**dict(previous or {}) | dict(fields.model_copy(deep=True)))
    agent.branding.name = agent.name
    if agent.assistant and previous and not previous.assistant:
        agent.assistant.fill_in_as_new()
    await _check(scope, agent, previous)
    if agent.assistant or agent.api_catalogs or (previous and (previous.assistant or previous.api_catalogs)):
        stored = await read_secrets(scope, agent.id) if previous and masked_paths(agent) else secrets
        agent.store_with(_take_secrets(agent, stored or AgentSecrets()).write(scope, agent.id))
    if agent.assistant and agent.assistant.public:
        agent.store_with(await claim_address(scope, agent.id))
    return agent


async def change_agent(
    scope: Scope, agent_id: str, change: Callable[[Agent], AgentFields], if_match: str | None = None
) -> Agent:
    """`change` runs again on the newer agent if another writer gets in first."""
    require_custom(agent_id)

    async def attempt() -> Agent:
        previous = await AGENTS.get(scope, agent_id)
        previous.require_etag(if_match)
        batch = scope.batch()
        changed = AGENTS.stage(batch, scope, await prepare_agent(scope, change(previous), previous))
        await batch.commit()
        return changed

    return await until_settled(attempt)


def exportable(agent: Agent) -> JsonObject:
    """Its id and fields. A credential is only a mask here, which saving drops when nothing is stored for it."""
    return agent.narrow_to(NewAgent).to_json()


async def with_secrets(scope: Scope, agent: Agent) -> Agent:
    """The agent with its credentials in place of their masks. It must be shown to nobody."""
    secrets, agent = await read_secrets(scope, agent.id), agent.model_copy(deep=True)
    for _, slot, holder in _holders(agent):
        holder.headers = secrets.headers.get(slot)
    if agent.assistant:
        agent.assistant.identity_secret = secrets.identity
    return agent


def masked_paths(agent: Agent) -> list[str]:
    """Where an imported agent needs its credentials given again."""
    paths = [f"{path}.headers.{name}" for path, _, holder in _holders(agent) for name in _masked(holder)]
    return paths + (["assistant.identitySecret"] if agent.assistant and agent.assistant.identity_secret == MASK else [])


def _masked(holder: ApiCatalog | Channel) -> list[str]:
    return [name for name, value in (holder.headers or {}).items() if value == MASK]


def check_agent(agent: Agent) -> None:
    """The checks that need no storage."""
    settings, assistant = agent.default_settings, agent.assistant
    fallbacks = {f"defaultSettings.fallbackModels.{n}": name for n, name in enumerate(settings.fallback_models or [])}
    classifier = assistant.language_model if assistant else None
    require_model_names({"defaultSettings.model": settings.model, **fallbacks, "assistant.classifierModel": classifier})
    if settings.output_schema is not None:
        check_schema(settings.output_schema, "defaultSettings.outputSchema")
    problems = list(problems_of(agent))
    if assistant:
        if settings.output_schema is not None:
            problems.append(Problem("defaultSettings.outputSchema", "an assistant answers in text, and takes none"))
        if (secret := assistant.identity_secret) not in (None, MASK) and len(secret or "") < SHORTEST_IDENTITY_SECRET:
            problems.append(Problem("assistant.identitySecret", f"use at least {SHORTEST_IDENTITY_SECRET} characters"))
    if problems:
        raise invalid_fields(problems)


async def _check(scope: Scope, agent: Agent, previous: Agent | None) -> None:
    """A base that the agent already named may have been deleted since, which is no fault of this save."""
    check_agent(agent)
    problems = []
    if agent.assistant:
        named = (previous.default_settings.knowledge_base_ids if previous else None) or []
        for index, base_id in enumerate(agent.default_settings.knowledge_base_ids or []):
            if base_id not in named and not await BASES.find(scope, base_id):
                message = f"there is no knowledge base with the id {base_id[:200]!r}"
                problems.append(Problem(f"defaultSettings.knowledgeBaseIds.{index}", message))
    if problems:
        raise invalid_fields(problems)


def _holders(agent: Agent) -> Iterator[tuple[str, str, ApiCatalog | Channel]]:
    """Whatever has headers, with its path and its slot among the secrets."""
    for path, catalog in catalogs_by_path(agent).items():
        yield path, catalog_slot(catalog.id, catalog.base_url), catalog
    for index, desk in enumerate(agent.assistant.help_desks if agent.assistant else []):
        for number, channel in enumerate(desk.channels):
            yield f"assistant.helpDesks.{index}.channels.{number}", webhook_slot(desk.id, channel.url or ""), channel


def _take_secrets(agent: Agent, stored: AgentSecrets) -> AgentSecrets:
    """Leaves a mask in the agent for each."""
    secrets = AgentSecrets()
    for _, slot, holder in _holders(agent):
        kept = stored.headers.get(slot, {})
        given = {name: kept.get(name) if value == MASK else value for name, value in (holder.headers or {}).items()}
        headers = {name: value for name, value in given.items() if value}
        holder.headers = dict.fromkeys(headers, MASK) or None
        if headers:
            secrets.headers[slot] = headers
    if assistant := agent.assistant:
        secrets.identity = stored.identity if assistant.identity_secret == MASK else assistant.identity_secret
        assistant.identity_secret = MASK if secrets.identity else None
    return secrets
