"""An API catalogue from an OpenAPI document."""

import asyncio
import re

from pydantic import Field
from pydantic_core import to_json

from chalicelib.platform.errors import Invalid
from chalicelib.resources.api_catalogs import BODY_TYPE, ApiCatalog, Approval, Headers, Serialization, Url, allows_type
from chalicelib.resources.base import CamelModel, Id, JsonObject, parse_input
from chalicelib.tools.catalogs.paths import VARIABLE, template_problem
from chalicelib.tools.openapi import Operation, Parameter, read_openapi

LONGEST_DESCRIPTION = 1000


class CatalogImport(CamelModel):
    document: JsonObject | str = Field(description="OpenAPI 3 or Swagger 2: an object, or JSON or YAML text.")
    id: Id | None = Field(None, description="From the document's title if unset. It replaces a catalogue with this id.")
    base_url: Url | None = Field(None, description="The document's first server if unset.")
    headers: Headers | None = None
    approval: Approval | None = None


class Imported(CamelModel):
    catalog: ApiCatalog
    warnings: list[str]


async def import_catalog(given: CatalogImport) -> Imported:
    """No endpoint is public until its owner says so."""
    document = await asyncio.to_thread(read_openapi, given.document, "document")
    base_url = given.base_url or document.server_url or ""
    if "://" not in base_url:
        raise Invalid.field("baseUrl", "the document names no absolute server URL, so give one")
    endpoints, warnings = [], []
    for operation in document.operations:
        if template_problem(operation.path):
            warnings.append(f"{operation.method} {operation.path} was left out: its path is not a plain one.")
        elif not re.match(BODY_TYPE, operation.body_type):
            warnings.append(f"{operation.method} {operation.path} was left out: it takes {operation.body_type}.")
        else:
            endpoints.append(_endpoint(operation))
    if not endpoints:
        raise Invalid.field("document", "it has no operation that a catalogue can call")
    fields = {
        "id": given.id or "-".join(re.findall(r"[a-z0-9]+", document.title.lower()))[:64] or "api",
        "baseUrl": base_url,
        "description": document.title,
        "headers": given.headers,
        "approval": given.approval,
        "endpoints": endpoints,
    }
    return Imported(catalog=parse_input(ApiCatalog, to_json(fields)), warnings=warnings)


def merged_into(catalogs: list[ApiCatalog], new: ApiCatalog) -> list[ApiCatalog]:
    """Importing again keeps what only the owner can say: credentials, approval, and what is public or bound."""
    old = next((catalog for catalog in catalogs if catalog.id == new.id), None)
    if old is None:
        return [*catalogs, new]
    known = {(endpoint.method, endpoint.path): endpoint for endpoint in old.endpoints}
    kept = {"headers": new.headers or old.headers, "approval": new.approval or old.approval}
    merged = new.model_copy(deep=True, update=kept)
    for endpoint in merged.endpoints:
        if before := known.get((endpoint.method, endpoint.path)):
            bound = {parameter.name for parameter in before.bound}
            endpoint.public = before.public
            endpoint.parameters = [each for each in endpoint.parameters or [] if each.name not in bound] + before.bound
    return [merged if catalog is old else catalog for catalog in catalogs]


def _endpoint(operation: Operation) -> JsonObject:
    variables = VARIABLE.findall(operation.path)
    return {
        "method": operation.method,
        "path": operation.path,
        "description": f"{operation.summary}\n{operation.description}".strip()[:LONGEST_DESCRIPTION],
        "parameters": [
            _parameter(each)
            for each in operation.parameters
            if each.location == ("path" if each.name in variables else "query")
        ],
        "bodySchema": operation.body_schema,
        "bodyType": None if operation.body_type == "application/json" else operation.body_type,
        "bodyEncoding": {name: how.to_json() for name, how in operation.body_encoding.items()} or None,
    }


def _parameter(given: Parameter) -> JsonObject:
    how = given.narrow_to(Serialization)
    # In a catalogue, a parameter with no style is sent as the text that was given.
    if not how.style and any(allows_type(given.value_schema, kind) for kind in ("array", "object")):
        how.style = "simple" if given.location == "path" else "form"
    described: JsonObject = {"name": given.name, "in": given.location, "required": given.required}
    return described | {"schema": given.value_schema} | how.to_json()
