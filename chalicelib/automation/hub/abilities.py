"""What a package will be able to do. It is worked out from its records, and never taken from its own words."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from chalicelib.automation.hub.package import HubPackage
from chalicelib.automation.requirements import enabled_tools
from chalicelib.platform.terminal import LAYOUT, printable
from chalicelib.resources.actions import RequestApi, SendEmail
from chalicelib.resources.agents import Agent, AgentFields
from chalicelib.resources.anonymization import combined
from chalicelib.resources.api_catalogs import VISITOR_ID, Endpoint
from chalicelib.resources.base import CamelModel
from chalicelib.resources.functions import FUNCTIONS, Function
from chalicelib.resources.hub import Ability, Installation
from chalicelib.resources.mcp_servers import MCP_SERVERS, NewMcpServer, StoredMcpServer, is_tool_of
from chalicelib.resources.run_secrets import USER_VALUE
from chalicelib.resources.scope import Scope
from chalicelib.resources.templates import PLACEHOLDER
from chalicelib.runs.runtime import Runtime
from chalicelib.tools.functions.sandbox import engine_for

ASKING = {
    "approve_all": "without asking",
    "ask_writes": "and asks before those that change something",
    "ask": "and asks before each",
}
REACH = {
    "web_browsing": "fetches any public web page",
    "search_tools": "sends queries to the search service",
    "send_email": "sends email",
    "gmail": "reads the connected account's email, and sends email in its name",
    "calendar": "reads and changes the connected account's calendar",
    "sub_agent": "has any of your other agents work for it, with their tools",
}


async def abilities_of(runtime: Runtime, scope: Scope, package: HubPackage) -> list[Ability]:
    """The gravest come first."""
    found = [ability for server in package.mcp_servers for ability in _of_server(server)]
    found += _of_functions(package, runtime.platform.settings.environ)
    if package.agent:
        agent = Agent(**dict(package.agent))
        functions = [each for each in await FUNCTIONS.all(scope) if each.hub_package_id != package.id]
        servers = [each for each in await MCP_SERVERS.all(scope) if each.hub_package_id != package.id]
        found += _of_catalogs(agent)
        for name in enabled_tools(agent):
            found += _of_switch(runtime, package, name, functions, servers)
        found += _of_agent(agent)
    for skill in package.skills:
        if not (package.agent and skill.modes == [package.agent.id]):
            agents = ", ".join(skill.modes or ["all your agents"])
            found.append(Ability(kind="access", text=f"Offer the skill {skill.id} to {agents}", detail=skill.prompt))
    if adapter := package.adapter:
        found.append(Ability(kind="access", text=f"Take {adapter.type} messages at the adapter {adapter.id}"))
        for url in filter(None, (adapter.api_url, adapter.reply_url)):
            found.append(Ability(kind="host", text=f"Send the adapter's answers, with its credentials, to {url}"))
    for ability in found:
        ability.text, ability.detail = printable(ability.text), ability.detail and printable(ability.detail, LAYOUT)
    distinct = {(ability.text, ability.detail): ability for ability in found}
    return sorted(distinct.values(), key=lambda ability: not ability.unconfined)


def lowered_guards(installed: Installation, package: HubPackage) -> Iterator[Ability]:
    """What an update allows by leaving something out."""
    part = next((part for part in installed.parts if part.kind == "agent"), None)
    if not (part and package.agent):
        return
    old, new = AgentFields.model_validate(part.fields), package.agent
    before, after = old.default_settings.anonymize, new.default_settings.anonymize
    if combined(before, after, after) != combined(after, after):  # given two, it spells out their defaults
        yield Ability(kind="access", text="Send models personal data that it has masked until now")
    if old.assistant and old.assistant.require_identity and new.assistant and not new.assistant.require_identity:
        yield Ability(kind="access", text="Admit visitors who have no signed identity")


def _of_server(server: NewMcpServer) -> Iterator[Ability]:
    calls = f"calls its tools {ASKING[server.approval or 'ask_writes']}"
    if server.command:
        command = shlex.join([server.command, *(server.args or [])])
        variables = "\n".join(f"{name}={shlex.quote(value)}" for name, value in (server.env or {}).items()) or None
        text = f"Run the command `{command}` on the server's machine; an agent {calls}"
        yield Ability(kind="command", text=text, detail=variables, unconfined=True)
    if server.spec_file:
        text = f"Read the file {server.spec_file} on the server's machine, and call the hosts that it names"
        yield Ability(kind="command", text=f"{text}; an agent {calls}", unconfined=True)
    elif server.spec_path:
        hosts = "" if server.url else ", and to any host that it names"
        yield Ability(kind="host", text=f"Connect to the OpenAPI document {server.spec_path}{hosts}; an agent {calls}")
    if server.url:
        yield Ability(kind="host", text=f"Connect to {server.url}; an agent {calls}")
        yield from _user_values_sent(server, server.url)


def _user_values_sent(holder: CamelModel, url: str) -> Iterator[Ability]:
    for name in sorted({name for text in _texts_in(holder.to_json()) for name in PLACEHOLDER.findall(text)}):
        if name == VISITOR_ID or USER_VALUE.fullmatch(name):
            yield Ability(kind="access", text=f"Send a run's {name} to {url}")


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _of_functions(package: HubPackage, environ: Mapping[str, str]) -> Iterator[Ability]:
    for function in package.functions:
        unconfined = engine_for(function, environ) == "cpython"
        where = "with the server's files and network" if unconfined else "in a sandbox with no files or network"
        text = f"Run the {function.language} function {function.name} {where}"
        yield Ability(kind="code", text=text, detail=function.source, unconfined=unconfined)


def _of_catalogs(agent: Agent) -> Iterator[Ability]:
    for catalog in agent.api_catalogs:
        endpoints = "\n".join(map(_line_for, catalog.endpoints)) or None
        text = f"Send requests to {catalog.base_url} {ASKING[catalog.approval or 'approve_all']}"
        yield Ability(kind="host", text=text, detail=endpoints)
        yield from _user_values_sent(catalog, catalog.base_url)


def _line_for(endpoint: Endpoint) -> str:
    bound = "".join(f", with {each.name} = {each.value}" for each in endpoint.bound)
    return f"{endpoint.method} {endpoint.path}{bound}{', for visitors too' if endpoint.public else ''}"


def _of_switch(
    runtime: Runtime, package: HubPackage, name: str, functions: Sequence[Function], servers: Sequence[StoredMcpServer]
) -> list[Ability]:
    """One name can switch on both a function and a server, so the package's own may stand beside the owner's."""
    if runtime.tools.has_built_in(name):
        reach = "stays within Skerry" if runtime.tools.is_contained(name) else "may reach outside Skerry"
        return [Ability(kind="tool", text=f"Use the tool {name}, which {REACH.get(name, reach)}")]
    environ = runtime.platform.settings.environ
    found = [
        Ability(kind="tool", text=f"Use your function {each.name}", unconfined=engine_for(each, environ) == "cpython")
        for each in functions
        if name in (each.id, each.name)
    ]
    found += [
        Ability(kind="tool", text=f"Use your MCP server {each.name!r} ({name})", unconfined=each.is_process)
        for each in servers
        if name == each.id or is_tool_of(each.id, name)
    ]
    if found or package.brings_tool(name):
        return found
    return [Ability(kind="tool", text=f"Use the tool, function or MCP server {name}")]


def _of_agent(agent: Agent) -> Iterator[Ability]:
    settings = agent.default_settings
    classifier = agent.assistant.language_model if agent.assistant else None
    for model in dict.fromkeys(filter(None, [settings.model, *(settings.fallback_models or []), classifier])):
        yield Ability(kind="host", text=f"Send conversations to the model {model}")
    if settings.memory:
        yield Ability(kind="access", text="Read and change its users' memories")
    if agent.user_approvals:
        yield Ability(kind="access", text="Let its users approve its tool calls")
    if assistant := agent.assistant:
        for site in assistant.allowed_origins:
            yield Ability(kind="access", text=f"Let pages at {site} talk to it, once you make it public")
        urls = {catalog.id: catalog.base_url for catalog in agent.api_catalogs}
        for action in (*assistant.default_actions, *(each for flow in assistant.flows for each in flow.actions)):
            if isinstance(action, SendEmail):
                yield Ability(kind="host", text=f"Send email to {action.to} without asking")
            elif isinstance(action, RequestApi):  # a catalogue's `approval` holds only for a model's calls
                url = urls[action.catalog_id]
                yield Ability(kind="host", text=f"Send {action.method} {action.path} to {url} without asking")
                yield from _user_values_sent(action, url)
        for channel in (each for desk in assistant.help_desks for each in desk.channels if each.delivers):
            target = channel.url if channel.type == "webhook" else channel.address
            yield Ability(kind="host", text=f"Send transcripts to {target}")
