"""A request's values in the styles that its endpoint declares.

`api_query` takes the path as text and no object in the query, so those values are read from text here.
"""

from contextlib import suppress

from pydantic import JsonValue
from pydantic_core import from_json

from chalicelib.resources.actions import Query
from chalicelib.resources.api_catalogs import ApiCatalog, Endpoint, Parameter
from chalicelib.tools.catalogs.paths import Match, NotInCatalog, match
from chalicelib.tools.openapi_request import Field, fields_of, path_text


def structured(given: JsonValue) -> JsonValue:
    """Returns the object or list that a text holds as JSON, and any other value as it is."""
    with suppress(ValueError):
        if isinstance(given, str) and isinstance(value := from_json(given, allow_inf_nan=False), dict | list):
            return value
    return given


def query_fields(endpoint: Endpoint | None, query: Query) -> list[Field]:
    styled = _styled(endpoint, "query") if endpoint else {}
    values: dict[str, JsonValue] = {
        name: [*value] if isinstance(value, list) else value for name, value in query.items()
    }
    for name in values.keys() & styled.keys():
        if styled[name].takes_json_text:
            values[name] = structured(values[name])
    return fields_of(values, styled)


def styled_path(catalog: ApiCatalog, found: Match) -> str:
    if not (styled := _styled(found.endpoint, "path")):
        return found.path
    path = found.filled({name: path_text(name, _in_path(how, found.values[name]), how) for name, how in styled.items()})
    # A matrix's leading `;` is the owner's choice. Whatever else the style has made must pass the check again.
    if match(catalog, found.endpoint.method, path.replace("/;", "/~;")).endpoint is not found.endpoint:
        raise NotInCatalog(f"These values turn {found.endpoint.path} into another endpoint, so nothing was sent.")
    return path


def _styled(endpoint: Endpoint, place: str) -> dict[str, Parameter]:
    return {each.name: each for each in endpoint.parameters or [] if each.place == place and each.is_stated}


def _in_path(parameter: Parameter, text: str) -> JsonValue:
    if parameter.takes_json_text:
        return structured(text)
    return [*text.split(",")] if parameter.may_be("array") else text
