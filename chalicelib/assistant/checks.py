"""What must hold for an agent's catalogues and `assistant` block. Each check yields problems with their paths."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from chalicelib.platform.egress import check_url
from chalicelib.platform.errors import Invalid, Problem
from chalicelib.resources.actions import Action, Escalate, RequestApi, SendEmail, ShowButton
from chalicelib.resources.agents import Agent
from chalicelib.resources.api_catalogs import ApiCatalog
from chalicelib.resources.assistants import Assistant, Channel, HelpDesk, Topic
from chalicelib.resources.templates import PLACEHOLDER
from chalicelib.tools.catalogs.paths import VARIABLE, Match, NotInCatalog, match, template_problem

MOST_EXAMPLES = 3000
ADDRESS = re.compile(r"[^\s@,;<>{}]+@[^\s@,;<>{}]+")
LINK = re.compile(r"https?://[^\s/?#{}]+([/?#].*)?|(mailto|tel):.+", re.IGNORECASE)
ORIGIN = re.compile(r"\*|https?://[a-z0-9_.-]+(:[0-9]{1,5})?/?", re.ASCII | re.IGNORECASE)
"""What the chat page's `frame-ancestors` can say, which is no IPv6 address."""
Problems = Iterator[Problem]


def catalogs_by_path(agent: Agent) -> dict[str, ApiCatalog]:
    lists = {"defaultSettings": agent.default_settings, "assistant": agent.assistant}
    return {
        f"{name}.apiCatalogs.{index}": catalog
        for name, holder in lists.items()
        for index, catalog in enumerate((holder.api_catalogs if holder else None) or [])
    }


def endpoint_of(action: RequestApi, catalog: ApiCatalog) -> Match:
    """The endpoint that the owner meant, whatever the placeholders will hold."""
    return match(catalog, action.method, PLACEHOLDER.sub("~", action.path))


def problems_of(agent: Agent) -> Problems:
    catalogs = catalogs_by_path(agent)
    yield from _repeats({path: catalog.id for path, catalog in catalogs.items()})
    for path, catalog in catalogs.items():
        yield from _catalog(path, catalog)
    if agent.assistant:
        yield from _assistant(agent.assistant, agent.api_catalogs)


def _repeats(ids: dict[str, str]) -> Problems:
    seen: set[str] = set()
    for path, given in ids.items():
        if given in seen:
            yield Problem(f"{path}.id", f"the id {given!r} is used twice")
        seen.add(given)


def _url(path: str, url: str) -> Problems:
    try:
        check_url(url, path)
    except Invalid as error:
        yield from error.details or [Problem(path, str(error))]
    else:
        if "@" in urlsplit(url).netloc:
            yield Problem(path, "credentials belong in `headers`, where they are encrypted")


def _catalog(path: str, catalog: ApiCatalog) -> Problems:
    yield from _url(f"{path}.baseUrl", catalog.base_url)
    if re.search(r"[?#{}]", catalog.base_url):
        yield Problem(f"{path}.baseUrl", "a base URL takes no query, fragment or placeholder")
    for index, endpoint in enumerate(catalog.endpoints):
        if problem := template_problem(endpoint.path):
            yield Problem(f"{path}.endpoints.{index}.path", problem)
        variables = VARIABLE.findall(endpoint.path)
        for number, parameter in enumerate(endpoint.parameters or []):
            # A binding that missed the path's variable would leave it to the model.
            names = {each.name for each in endpoint.parameters or [] if each.place == "path"}
            at = f"{path}.endpoints.{index}.parameters.{number}"
            if parameter.place == "path" and parameter.name not in variables:
                yield Problem(f"{at}.name", f"the path has no {{{parameter.name}}}")
            elif parameter.name in variables and parameter.name not in names:
                yield Problem(f"{at}.in", f"{parameter.name!r} is in the path, so this must be `path`")


def _assistant(assistant: Assistant, catalogs: list[ApiCatalog]) -> Problems:
    lists: dict[str, Sequence[Topic | HelpDesk]] = {
        "flows": assistant.flows,
        "faqs": assistant.faqs,
        "helpDesks": assistant.help_desks,
    }
    for name, listed in lists.items():
        yield from _repeats({f"assistant.{name}.{index}": each.id for index, each in enumerate(listed)})
    for index, flow in enumerate(assistant.flows):
        yield from _actions(f"assistant.flows.{index}.actions", flow.actions, assistant, catalogs)
    yield from _actions("assistant.defaultActions", assistant.default_actions, assistant, catalogs)
    for index, desk in enumerate(assistant.help_desks):
        for number, channel in enumerate(desk.channels):
            yield from _channel(f"assistant.helpDesks.{index}.channels.{number}", channel)
    for index, origin in enumerate(assistant.allowed_origins):
        if not ORIGIN.fullmatch(origin):
            wanted = "this must be * or an origin such as https://example.com, with an ASCII name or an IPv4 address"
            yield Problem(f"assistant.allowedOrigins.{index}", wanted)
    if sum(len(topic.examples) for topic in (*assistant.flows, *assistant.faqs)) > MOST_EXAMPLES:
        yield Problem("assistant.flows", f"flows and FAQs take at most {MOST_EXAMPLES} examples in all")


def _channel(path: str, channel: Channel) -> Problems:
    if channel.headers and channel.type != "webhook":
        yield Problem(f"{path}.headers", "only a webhook takes headers")
    if channel.wait_seconds and channel.type != "inbox":
        yield Problem(f"{path}.waitSeconds", "only an inbox takes this")
    match channel.type:
        case "email" if not ADDRESS.fullmatch(channel.address or ""):
            yield Problem(f"{path}.address", "this must be one email address")
        case "phone" if not channel.address:
            yield Problem(f"{path}.address", "this must be a phone number")
        case "link" if not LINK.fullmatch(channel.url or ""):
            yield Problem(f"{path}.url", "this must be an http, https, mailto or tel link")
        case "webhook":
            yield from _url(f"{path}.url", channel.url or "")


def _actions(path: str, actions: Sequence[Action], assistant: Assistant, catalogs: list[ApiCatalog]) -> Problems:
    earlier: set[str] = set()
    for index, action in enumerate(actions):
        at = f"{path}.{index}"
        for field, value in action.to_json().items():
            for name in PLACEHOLDER.findall(str(value)):
                if name.startswith("actions.") and name.split(".")[1] not in earlier:
                    yield Problem(f"{at}.{field}", f"{{{{{name}}}}} names no earlier api_request of this flow")
        match action:
            case RequestApi():
                yield from _request(at, action, catalogs)
                if action.id in earlier:
                    yield Problem(f"{at}.id", f"the id {action.id!r} is used twice")
                earlier.update([action.id] if action.id else [])
            case SendEmail() if not all(ADDRESS.fullmatch(one.strip()) for one in action.to.split(",")):
                yield Problem(f"{at}.to", "this must be email addresses, separated by commas, with no placeholder")
            case ShowButton(url=str(url)) if not LINK.fullmatch(url):
                yield Problem(f"{at}.url", "this must be an http, https, mailto or tel link, with a fixed host")
            case Escalate(help_desk_id=str(desk_id)) if not assistant.desk(desk_id):
                yield Problem(f"{at}.helpDeskId", f"there is no help desk with the id {desk_id[:200]!r}")
            case Escalate() if not assistant.help_desks:
                yield Problem(f"{at}.helpDeskId", "the assistant has no help desk")


def _request(path: str, action: RequestApi, catalogs: list[ApiCatalog]) -> Problems:
    catalog = next((each for each in catalogs if each.id == action.catalog_id), None)
    if catalog is None:
        yield Problem(f"{path}.catalogId", f"there is no API catalogue with the id {action.catalog_id[:200]!r}")
        return
    try:
        endpoint_of(action, catalog)
    except NotInCatalog:
        yield Problem(f"{path}.path", f"{action.method} {action.path[:200]} is not in the catalogue {catalog.id!r}")
    for name in action.headers or {}:
        if name.lower() in ("authorization", "cookie", "host", "content-length", "transfer-encoding"):
            yield Problem(f"{path}.headers.{name}", "an action cannot set this; credentials belong to the catalogue")
