"""`api_details` and `api_query`."""

import hashlib
import json
from typing import Annotated

from pydantic import Field, JsonValue, WithJsonSchema

from chalicelib.platform.table import Key
from chalicelib.resources.actions import Query
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.api_catalogs import Endpoint, Method, Serialization
from chalicelib.resources.base import JsonObject
from chalicelib.resources.threads import thread_partition
from chalicelib.tools.catalogs.kept import keep_reply
from chalicelib.tools.catalogs.requests import READS, ApiReply, ApiRequest, CatalogClient
from chalicelib.tools.tool import Tool, ToolContext, ToolError, schema_of, typed
from chalicelib.tools.windows import WindowInput, window

DETAILED_UP_TO = 15


class DetailsInput(WindowInput):
    catalog_id: str | None = Field(None, description="Only this catalogue.")
    search: str | None = Field(None, description="Only endpoints with this text in their path or description.")


class QueryInput(WindowInput):
    catalog_id: str
    method: Method = "GET"
    path: str = Field(description="An endpoint's path with its variables filled in, such as /orders/17.")
    query: Query | None = None
    body: Annotated[JsonValue, WithJsonSchema({"description": "Sent as JSON."})] = None

    @property
    def request(self) -> ApiRequest:
        return ApiRequest(self.method, self.path, self.query or {}, body=self.body)


async def catalog_clients(context: ToolContext) -> list[CatalogClient]:
    """The agent's catalogues. An owner who invokes a tool with no agent reaches all of the profile's."""
    agents = [context.agent] if context.agent else await AGENTS.all(context.scope)
    every = [
        CatalogClient(context.scope, agent.id, catalog, not context.principal.can("private_tools"), context.secrets)
        for agent in agents
        for catalog in agent.api_catalogs
    ]
    return [client for client in every if client.endpoints]


def _named(among: list[CatalogClient], catalog_id: str) -> CatalogClient:
    found = [client for client in among if catalog_id in (client.catalog.id, f"{client.agent_id}/{client.catalog.id}")]
    if len(found) > 1:
        raise ToolError(f"Several agents have that catalogue. Name one, as in {found[0].agent_id}/{catalog_id}.")
    if not found:
        known = ", ".join(client.catalog.id for client in among) or "none"
        raise ToolError(f"There is no API catalogue {catalog_id[:200]!r}. The catalogues are: {known}.")
    return found[0]


def _described(endpoint: Endpoint, in_detail: bool) -> JsonObject:
    shown = {"method", "path", "description", *(("parameters", "body_schema") if in_detail else ())}
    styles = {"parameters": {"__all__": set(Serialization.model_fields)}}  # code applies them, so the model must not
    described = endpoint.model_dump(mode="json", exclude_none=True, include=shown, exclude=styles)
    for parameter, told in zip(endpoint.parameters or [], described.get("parameters", ()), strict=False):
        if parameter.takes_json_text:
            told["giveAs"] = "JSON text"
        elif parameter.place == "path" and parameter.is_stated and parameter.may_be("array"):
            told["giveAs"] = "items joined by commas"
    return described


async def _details(context: ToolContext, given: DetailsInput) -> JsonValue:
    every, text = await catalog_clients(context), (given.search or "").casefold()
    chosen = [
        (client.catalog, [each for each in client.endpoints if text in f"{each.path} {each.description}".casefold()])
        for client in ([_named(every, given.catalog_id)] if given.catalog_id else every)
    ]
    in_detail = bool(text) or sum(len(endpoints) for _, endpoints in chosen) <= DETAILED_UP_TO
    listing = [
        {
            "catalogId": catalog.id,
            "description": catalog.description or "",
            "endpoints": [_described(endpoint, in_detail) for endpoint in endpoints],
        }
        for catalog, endpoints in chosen
    ]
    note: JsonObject = {} if in_detail else {"note": "Use `search` to see an endpoint's parameters."}
    return note | window(json.dumps(listing, ensure_ascii=False), given.offset, given.length)


async def _needs_approval(context: ToolContext, given: QueryInput) -> bool:
    client = _named(await catalog_clients(context), given.catalog_id)
    client.admit(given.request)
    if given.method in READS:
        return client.catalog.approval == "ask"
    return client.catalog.approval in ("ask", "ask_writes") and not given.offset  # reading on sends no write


async def _query(context: ToolContext, given: QueryInput) -> JsonValue:
    client = _named(await catalog_clients(context), given.catalog_id)
    key, table = _kept_key(context, client, client.admit(given.request)), context.scope.table
    if given.offset and (kept := await table.get(key)):
        reply = ApiReply.model_validate_json(kept.value)
    elif given.offset and given.method not in READS:
        raise ToolError("There is no reply to this request to read on in. It was not sent again.")
    else:
        reply = await client.send(given.request)
        # Later windows come from this reply: a second one might differ, and only a GET may be repeated.
        if window(reply.text, 0, given.length)["length"] != len(reply.text) or await table.get(key):
            await keep_reply(context.scope, key, reply)
    return {"status": reply.status, **window(reply.text, given.offset, given.length, context.anonymize)}


def _kept_key(context: ToolContext, client: CatalogClient, request: ApiRequest) -> Key:
    asked = json.dumps([client.agent_id, client.catalog.id, client.catalog.base_url, vars(request)], sort_keys=True)
    partition = thread_partition(context.thread_id) if context.thread_id else context.scope.partition("api-replies")
    return Key(partition, f"api-reply#{hashlib.sha256(context.secrets.hide_bytes(asked.encode())).hexdigest()}")


def catalog_tools() -> list[Tool]:
    return [
        Tool(
            name="api_details",
            display_name="API details",
            description="List the API endpoints that api_query can call, with their parameters. "
            "The server fills in a parameter that has a `value`.",
            category="knowledge",
            input_schema=schema_of(DetailsInput),
            run=typed(DetailsInput, _details),
            repeatable=True,
            contained=True,
        ),
        Tool(
            name="api_query",
            display_name="API query",
            description="Call an endpoint that api_details lists. Returns the status and a window of the reply. "
            "To read on, repeat the same call with an `offset`.",
            category="knowledge",
            input_schema=schema_of(QueryInput),
            run=typed(QueryInput, _query),
            approval_check=typed(QueryInput, _needs_approval),
            risk_tier="medium",
            risk_explanation="It calls the catalogue's endpoints, those that write included, with its credentials.",
        ),
    ]
