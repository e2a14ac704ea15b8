"""What is probably a mistake in an agent, but does not stop it from being saved.

Only what is stored is looked at, so a save starts no process and calls no server.
"""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import chain, islice

from pydantic import BaseModel, JsonValue

from chalicelib.assistant.preflight import mode_of
from chalicelib.resources.actions import SendEmail
from chalicelib.resources.agents import Agent
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.base import JsonObject
from chalicelib.resources.functions import FUNCTIONS
from chalicelib.resources.mcp_servers import MCP_SERVERS, SEPARATOR, prefix_of
from chalicelib.resources.scope import Scope
from chalicelib.runs.runtime import Runtime
from chalicelib.tools.builtin.memory import MEMORY_TOOLS
from chalicelib.tools.mail import can_send_mail

MOST_WARNINGS = 50
NO_MAIL = "this server cannot send email. Set SKERRY_MAIL_FROM, with SKERRY_SMTP_HOST or SKERRY_SES_REGION."


async def warnings_about(runtime: Runtime, scope: Scope, agent: Agent, given: JsonObject) -> list[str]:
    """`given` is the JSON that the agent was made or patched from."""
    found = [_ignored_fields(given, agent, ""), await unknown_tools(runtime, scope, agent)]
    if assistant := agent.assistant:
        found += [_unreachable_flows(runtime, assistant), [] if can_send_mail(scope.platform) else _emails(assistant)]
    return list(islice(chain(*found), MOST_WARNINGS))


async def unknown_tools(runtime: Runtime, scope: Scope, agent: Agent) -> list[str]:
    servers = await MCP_SERVERS.all(scope)
    known = {server.id for server in servers} | {n for each in await FUNCTIONS.all(scope) for n in (each.id, each.name)}
    prefixes = tuple(prefix_of(server.id) + SEPARATOR for server in servers)
    return [
        f"There is no tool, function or MCP server {name[:200]!r} here. Add it for the agent to use it."
        for name, on in agent.default_settings.enabled_tools.items()
        if on and not (runtime.tools.has_built_in(name) or name in (*known, *MEMORY_TOOLS) or name.startswith(prefixes))
    ]


def _ignored_fields(given: JsonValue, read: object, path: str) -> Iterator[str]:
    """Walks the JSON beside what was read from it, which tells the shape that each object turned out to have."""
    if isinstance(given, list) and isinstance(read, list):
        for index, (item, value) in enumerate(zip(given, read, strict=False)):
            yield from _ignored_fields(item, value, f"{path}{index}.")
    elif isinstance(given, dict) and isinstance(read, BaseModel):
        names = {field.alias or name: name for name, field in type(read).model_fields.items()}
        for key, item in given.items():
            if key in names:
                yield from _ignored_fields(item, getattr(read, names[key]), f"{path}{key}.")
            elif item is not None:
                guess = "".join(f" Did you mean {name!r}?" for name in get_close_matches(key[:100], names, n=1))
                yield f"{path}{key[:100]}: there is no such field, so it was ignored.{guess}"


def _unreachable_flows(runtime: Runtime, assistant: Assistant) -> Iterator[str]:
    if assistant.language_model or mode_of(assistant, runtime.platform.settings.environ) == "routing":
        return  # a language model can pick any flow by its name
    wants_examples = assistant.reads_examples
    reads_examples = wants_examples and runtime.knowledge.embedder.available
    earlier: dict[str, set[str]] = {}
    for index, flow in enumerate(assistant.flows):
        keywords = {keyword.casefold().strip() for keyword in flow.keywords}
        rival = next((flow_id for flow_id, theirs in earlier.items() if keywords <= theirs), None)
        earlier[flow.id] = keywords
        if (flow.examples and reads_examples) or (keywords and not rival):
            continue
        if keywords:
            cause = f"the earlier flow {rival!r} has all of its keywords"
        elif not flow.examples:
            cause = "it has no keywords and no examples"
        elif wants_examples:
            cause = "it has no keywords, and this server has no embedding model to read its examples"
        else:
            cause = "it has no keywords, and examples count only with routeByMeaning or a classifierModel"
        yield f"assistant.flows.{index}: the flow {flow.id!r} can never fire, because {cause}."


def _emails(assistant: Assistant) -> Iterator[str]:
    for index, desk in enumerate(assistant.help_desks):
        if any(channel.type == "email" for channel in desk.channels):
            yield f"assistant.helpDesks.{index}: no email will reach the desk {desk.id!r}, because {NO_MAIL}"
    lists = {f"flows.{index}.actions": flow.actions for index, flow in enumerate(assistant.flows)}
    for path, actions in (lists | {"defaultActions": assistant.default_actions}).items():
        for index, action in enumerate(actions):
            if isinstance(action, SendEmail):
                yield f"assistant.{path}.{index}: this action will fail, because {NO_MAIL}"
