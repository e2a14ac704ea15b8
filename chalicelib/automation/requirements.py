"""What an imported agent needs that a package cannot carry."""

from collections.abc import AsyncIterator, Iterable

from chalicelib.assistant.saving import masked_paths
from chalicelib.assistant.warnings import unknown_tools
from chalicelib.resources.adapters import ADAPTERS
from chalicelib.resources.agents import Agent
from chalicelib.resources.connections import CONNECTIONS
from chalicelib.resources.scope import Scope
from chalicelib.resources.triggers import StoredTrigger
from chalicelib.runs.runtime import Runtime

CONNECTOR_OF_TOOL = {"gmail": "google", "calendar": "google"}


def enabled_tools(agent: Agent) -> list[str]:
    return [name for name, on in agent.default_settings.enabled_tools.items() if on]


def connectors_needed(agent: Agent) -> list[str]:
    return sorted({CONNECTOR_OF_TOOL[name] for name in enabled_tools(agent) if name in CONNECTOR_OF_TOOL})


async def unmet(runtime: Runtime, scope: Scope, agent: Agent, connectors: Iterable[str]) -> AsyncIterator[str]:
    """Looks only at what is stored, so an import starts no process and calls no server."""
    for warning in await unknown_tools(runtime, scope, agent):
        yield warning

    connected = {connection.provider for connection in await CONNECTIONS.all(scope)}
    for provider in sorted({*connectors, *connectors_needed(agent)} - connected):
        yield f"The agent needs a connection to {provider}, and this profile has none."

    for path in masked_paths(agent):
        yield f"The credential {path} is not in the package. Set it with a PATCH of the agent."

    settings, classifier = agent.default_settings, agent.assistant.language_model if agent.assistant else None
    keyless = {each.type for each in await runtime.models.providers() if each.requires_api_key and not each.has_api_key}
    for model in dict.fromkeys([settings.model, *(settings.fallback_models or []), classifier]):
        if model and model.partition("/")[0] in keyless:
            yield f"The provider of the model {model!r} has no key here."


async def unmet_by_trigger(scope: Scope, trigger: StoredTrigger) -> AsyncIterator[str]:
    name, adapter_id = trigger.name, trigger.messaging_adapter_id
    if trigger.kind == "webhook":
        yield f"The webhook {name!r} has a new secret: get one from POST /v1/triggers/{trigger.id}/rotate-secret."
    if trigger.kind == "messaging" and not await ADAPTERS.find(scope, str(adapter_id)):
        yield f"The trigger {name!r} listens to the messaging adapter {adapter_id!r}, which is not here."
    if trigger.approved_tools:
        yield f"Once enabled, the trigger {name!r} uses these without asking: {', '.join(trigger.approved_tools)}."
